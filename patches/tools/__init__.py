"""Keeps the series, audits TensorFlow trees and builds the patched wheel. Standard library only."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATCHES = ROOT / "patches"


class ToolError(Exception):
    """A problem that the user can act on. The command line prints it without a traceback."""


def cache() -> Path:
    """Returns the project's cache folder, which it creates."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tf-int64"
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()
