"""Which of a tree's files a file includes. Conditionals are ignored, so it errs towards more."""

import re
from pathlib import Path

from .toolchain import digest

_INCLUDE = re.compile(rb'^\s*#\s*include\s+"([^"]+)"', re.M)


class Includes:
    """Files are named by their path from the tree's root, and read once."""

    def __init__(self, tree: Path) -> None:
        self.tree = tree
        self._files: dict[str, tuple[str, list[str]]] = {}

    def _read(self, name: str) -> tuple[str, list[str]]:
        if name not in self._files:
            text = (self.tree / name).read_bytes()
            self._files[name] = digest(name, text), self.named_in(text)
        return self._files[name]

    def named_in(self, text: bytes) -> list[str]:
        names = (name.decode() for name in _INCLUDE.findall(text))
        return [name for name in names if name in self._files or (self.tree / name).is_file()]

    def closure(self, *names: str) -> set[str]:
        """These files, and all that they include."""
        found, waiting = set(names), list(names)
        while waiting:
            new = set(self._read(waiting.pop())[1]) - found
            found |= new
            waiting += new
        return found

    def digest(self, *names: str) -> str:
        """Changes with any file in their closure."""
        return digest(*(self._read(name)[0] for name in sorted(self.closure(*names))))
