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


def _folder(name: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(name)
    except ModuleNotFoundError:  # Its parent is missing.
        return None
    folders = spec and spec.submodule_search_locations
    return Path(folders[0]) if folders else None


def has(name: str) -> bool:
    return _folder(name) is not None


def package(name: str) -> Path:
    """A package's folder. It is not imported."""
    if not (folder := _folder(name)):
        raise Unavailable(
            f'the simulator needs {name}, from the `sim` extra: pip install ".[sim]" in a clone'
        )
    return folder
