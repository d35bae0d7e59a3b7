"""Plain source trees in the cache: the stock one, and patched ones that share its files."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from .. import ToolError, host
from . import series, source
from .series import Patch


def _protect(paths: Iterable[Path]) -> None:
    """The trees are hard links of each other, so an edit in place would change them all."""
    for path in paths:
        if not path.is_symlink() and path.exists():
            path.chmod(path.stat().st_mode & ~0o222)


def _stock(archive: source.Archive) -> Path:
    tree = host.cache() / "source" / f"stock-{archive.sha256[:12]}"
    with host.producing(tree) as partial:
        if partial:
            host.say(f"Unpacking {archive.path}")
            source.unpack(archive, partial)
            _protect(Path(top, name) for top, _, names in os.walk(partial) for name in names)
    return tree


def apply(patch: Patch, tree: Path) -> None:
    """Applies a patch exactly where it says. GNU patch replaces a file, and so breaks its link."""
    options = ["-p1", "--fuzz=0", "--forward", "--batch", "--binary", "--read-only=ignore"]
    options += ["--no-backup-if-mismatch", "--reject-file=-"]
    with tempfile.NamedTemporaryFile() as file:
        file.write(patch.data)
        file.flush()
        try:
            printed = host.output("patch", *options, "--input", file.name, cwd=tree)
        except host.CommandError as error:
            raise ToolError(f"{patch.name} does not apply:\n{error.output}") from None
    if re.search(r"^Hunk #\d+ succeeded", printed, re.M):
        raise ToolError(f"{patch.name} applies only with an offset:\n{printed.strip()}")


def copy_files(tree: Path, names: Iterable[str], target: Path) -> None:
    """Copies those of the files that exist, as writable files."""
    target.mkdir(parents=True, exist_ok=True)
    for name in names:
        if (tree / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(tree / name, target / name)
            (target / name).chmod((tree / name).stat().st_mode | 0o200)


def stock(archive: Path | None = None) -> Path:
    """Returns the pinned source. Its files are read-only."""
    return _stock(source.find(archive))


def patched(archive: Path | None = None, through: str | None = None) -> Path:
    """Returns the pinned source with the series applied, or its start. Its files are read-only."""
    patches = series.read() if through is None else series.through(series.read(), through)
    base = stock(archive)
    key = hashlib.sha256(b"\0".join([base.name.encode(), *(patch.data for patch in patches)]))
    tree = base.with_name(f"patched-{key.hexdigest()[:12]}")
    with host.producing(tree) as partial:
        if partial:
            host.output("cp", "--archive", "--link", base, partial)
            for patch in patches:
                apply(patch, partial)
            _protect(partial / name for patch in patches for name in patch.files)
    return tree
