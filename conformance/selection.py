"""Which files and tests a command line asks for, and their order."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from pathlib import Path

from tools import ToolError

from . import TESTS_IN_TREE, thresholds

_DEFAULT = Path(__file__).with_name("files.txt")
_OF_PATCHES = Path(__file__).with_name("files_of_patches.txt")
# A class and a method's name, without the parameters that generated tests have after it.
_FAMILY = re.compile(r"[^.]+\.test_*[A-Za-z]*")


def _lines(path: Path) -> list[str]:
    lines = (line.partition("#")[0].strip() for line in path.read_text().splitlines())
    return [line for line in lines if line]


def by_file(tree: Path, arguments: Sequence[str]) -> dict[str, list[str]]:
    """For each file, the classes and tests that are named. An empty name stands for all."""
    wanted = defaultdict(list)
    more = _lines(_OF_PATCHES) if thresholds.are_for_patches() else []
    for argument in arguments or [*_lines(_DEFAULT), *more]:
        file, _, name = argument.partition("::")
        if not (tree / TESTS_IN_TREE / file).is_file():
            raise ToolError(f"there is no file {file!r} in {tree / TESTS_IN_TREE}")
        wanted[file].append(name)
    return wanted


def matching(file: str, names: Iterable[str], wanted: Sequence[str]) -> list[str]:
    found = {name: {"", name, name.partition(".")[0]} for name in names}
    if unknown := set(wanted).difference([""], *found.values()):
        raise ToolError(f"{file} has no class or test named {min(unknown)!r}")
    return [name for name, selectors in found.items() if selectors.intersection(wanted)]


def interleaved(names: Iterable[str]) -> list[str]:
    """A fixed order of which each start is a fair sample: the families of tests take turns."""
    families = defaultdict(list)
    for name in sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest()):
        family = _FAMILY.match(name)
        families[family[0] if family else name].append(name)
    return [name for name in chain(*zip_longest(*families.values())) if name]
