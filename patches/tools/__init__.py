"""Keeps the series, audits TensorFlow trees and builds the patched wheel. Standard library only."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATCHES = ROOT / "patches"


class ToolError(Exception):
    """A problem that the user can act on. The command line prints it without a traceback."""
