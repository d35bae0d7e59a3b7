"""The folder that holds what the simulator compiles."""

import hashlib
import os
from pathlib import Path

from . import Unavailable


def root() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tf-int64" / "sim"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        advice = "set XDG_CACHE_HOME"
        raise Unavailable(f"can't create the cache {folder}; {advice}: {error}") from error
    return folder.absolute()


def entry(kind: str, *inputs: bytes) -> Path:
    """The place for what is made from these inputs. It may not exist yet."""
    return root() / f"{kind}-{hashlib.sha256(b''.join(inputs)).hexdigest()[:16]}"
