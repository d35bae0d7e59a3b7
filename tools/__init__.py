"""What `build.sh` runs: builds, tests, wheels, images and the patch series. It is not shipped."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


class ToolError(Exception):
    """A problem that the user can act on. The command line prints it without a traceback."""
