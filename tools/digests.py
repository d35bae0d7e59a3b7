"""Names a version of some source files, for a recorded result that depends on them."""

import functools
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

_COMMENT_OR_SPACE = re.compile(r"//.*|\s+")


@functools.cache
def _digest_of(path: Path) -> bytes:
    """A change to a comment or to the layout of C++ changes no result."""
    text = path.read_text()
    code = text if path.suffix == ".py" else _COMMENT_OR_SPACE.sub("", text)
    return hashlib.sha256(code.encode()).digest()


@functools.cache
def sources_in(folder: Path) -> list[Path]:
    return sorted(x for x in folder.rglob("*") if x.suffix in (".cc", ".h", ".cu", ".cuh", ".py"))


def of_files(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(map(_digest_of, files))).hexdigest()[:12]
