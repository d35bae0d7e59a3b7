"""The compiler and the packages that the simulator needs on its host."""

import importlib.util
import os
import shlex
from pathlib import Path

from . import Unavailable


def compiler() -> list[str]:
    """The command in CXX, or the system's if that is unset or blank."""
    command = os.environ.get("CXX", "")
    try:
        return shlex.split(command) or ["c++"]
    except ValueError as error:
        raise Unavailable(f"CXX must be a command, not {command!r}: {error}") from None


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
