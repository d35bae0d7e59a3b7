"""Gives the assembled TensorFlow its stock Python, which TF_INT64_DISABLE alone does not."""

import importlib.machinery
import importlib.util
import sys
from pathlib import Path

from tools.patches import series

from . import TESTS_IN_TREE


class _StockFinder:
    def __init__(self, tree: Path) -> None:
        self._tree = tree
        self._patched = {x for x in series.changed_files() if x.startswith(TESTS_IN_TREE)}

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        file = f"{name.replace('.', '/')}.py"
        if file not in self._patched:
            return None
        return importlib.util.spec_from_file_location(name, self._tree / file)


def restore(tree: Path) -> None:
    """`tree` is the stock source."""
    if "tensorflow" in sys.modules:
        raise RuntimeError("TensorFlow has been imported, with its patched modules")
    sys.meta_path.insert(0, _StockFinder(tree))
