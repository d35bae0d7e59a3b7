"""A real Bazel 6."""

import os
import sys
from pathlib import Path

from .. import ROOT, host


def find() -> Path:
    """The one that BAZEL names, or else conda-forge's, in the cache."""
    if named := os.environ.get("BAZEL"):
        return Path(named)
    prefix = host.cache() / "bazel-6"
    host.run(sys.executable, ROOT / "tools/conda_package.py", prefix, "bazel=6")
    return prefix / "bin/bazel"
