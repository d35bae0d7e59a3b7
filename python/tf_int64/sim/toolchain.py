"""The compiler and the packages that the simulator needs on its host."""

import importlib.util
import os
import shlex
from pathlib import Path

from . import Unavailable


def compiler() -> list[str]:
    return shlex.split(os.environ.get("CXX") or "c++")


def package(name: str) -> Path:
    """A package's folder. It is not imported."""
    try:
        spec = importlib.util.find_spec(name)
    except ModuleNotFoundError:  # Its parent is missing.
        spec = None
    if spec is None or not spec.submodule_search_locations:
        raise Unavailable(
            f'the simulator needs {name}, from the `sim` extra: pip install ".[sim]" in a clone'
        )
    return Path(spec.submodule_search_locations[0])
