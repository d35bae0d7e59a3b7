"""The patch files and their order file."""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .. import ToolError
from . import PATCHES

_HEADING = "# The order in which the patches apply. Written by `./build.sh patches export`.\n"
_FORMAT = re.compile(
    r"From: [^\n]+\nSubject: (?P<subject>[^\n]+)\n\n(?P<reason>.*?)^---\ndiff --git ", re.S | re.M
)
# git am, patch and Bazel would each take such a line for the start of the diff.
_LOOKS_LIKE_A_DIFF = re.compile(r"^(---|\+\+\+ |\*\*\* |@@ |diff -|Index: ).*", re.M)


@dataclass(frozen=True)
class Patch:
    name: str
    text: str

    @staticmethod
    def compose(author: str, subject: str, reason: str, diff: str) -> "Patch":
        """Leaves out the commit's hash and dates, so that an export changes only what changed."""
        slug = "-".join(re.findall(r"[a-z0-9_]+", subject.lower().replace("'", "")))
        if subject.startswith(("fixup! ", "squash! ", "amend! ")):
            raise ToolError(f'"{subject}" is not squashed: run git rebase -i --autosquash stock')
        if not slug:
            raise ToolError(f'"{subject}" has no word to name its patch after')
        if not reason.strip():
            raise ToolError(f'"{subject}" has no body: a patch must give its reason')
        if line := _LOOKS_LIKE_A_DIFF.search(reason):
            raise ToolError(f'"{subject}" has a line that would be read as a diff: {line[0]}')
        if not diff:
            raise ToolError(f'"{subject}" changes nothing')
        if re.search(r"^Binary files ", diff, re.M):
            raise ToolError(f'"{subject}" changes a binary file, which Bazel cannot patch')
        text = f"From: {author}\nSubject: {subject}\n\n{reason.strip()}\n---\n{diff}"
        return Patch(f"{slug}.patch", text)

    @property
    def data(self) -> bytes:
        return self.text.encode(errors="surrogateescape")

    @property
    def files(self) -> list[str]:
        return re.findall(r"^diff --git a/(.+) b/\1$", self.text, re.M)


def _names(folder: Path) -> list[str]:
    try:
        lines = (folder / "series").read_text().splitlines()
    except FileNotFoundError:
        raise ToolError(f"the order file {folder / 'series'} is missing") from None
    return [name for line in lines if (name := line.strip()) and not name.startswith("#")]


def read(folder: Path = PATCHES) -> list[Patch]:
    """Returns the patches in order."""
    patches = []
    for name in _names(folder):
        if not (folder / name).is_file():
            raise ToolError(f"{folder / 'series'} lists {name}, which does not exist")
        patches.append(Patch(name, (folder / name).read_bytes().decode(errors="surrogateescape")))
    return patches


def changed_files(folder: Path = PATCHES) -> list[str]:
    """Returns the files that the series changes, sorted, relative to the root of the tree."""
    return sorted({file for patch in read(folder) for file in patch.files})


def through(patches: list[Patch], last: str) -> list[Patch]:
    """Returns the patches up to and including the named one."""
    names = [patch.name for patch in patches]
    name = Path(last).name.removesuffix(".patch") + ".patch"
    if name not in names:
        raise ToolError(f"the series has no {name}; it has:\n  " + "\n  ".join(names))
    return patches[: names.index(name) + 1]


def problems(folder: Path = PATCHES) -> list[str]:
    """Returns what is wrong with the order file and the patches' headings."""
    names, present = _names(folder), {path.name for path in folder.glob("*.patch")}
    found = [f"{name} is listed twice" for name in sorted(set(names)) if names.count(name) > 1]
    found += [f"{name} is listed, but does not exist" for name in names if name not in present]
    found += [f"{name} is not in the order file" for name in sorted(present - set(names))]
    if not names:
        found.append("the order file lists no patch")
    for name in sorted(present):
        heading = _FORMAT.match((folder / name).read_text(errors="replace"))
        if not heading:
            found.append(f"{name} is not in the format that export writes")
        elif not heading["reason"].strip():
            found.append(f"{name} gives no reason")
    return found


def write(patches: list[Patch], folder: Path = PATCHES) -> None:
    """Replaces the series. Nothing is touched until all of the new one is on the disk."""
    names = [patch.name for patch in patches]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise ToolError(f"two commits would both be {twice}: reword one of them")
    files = {patch.name: patch.data for patch in patches}
    files["series"] = (_HEADING + "".join(f"{name}\n" for name in names)).encode()
    with tempfile.TemporaryDirectory(dir=folder, prefix=".export-") as staging:
        for name, data in files.items():
            (Path(staging) / name).write_bytes(data)
        for name in files:
            os.replace(Path(staging) / name, folder / name)
    for path in folder.glob("*.patch"):
        if path.name not in files:
            path.unlink()
