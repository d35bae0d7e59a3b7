"""Moves the series between patch files and the commits after a git checkout's tag `stock`."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .. import ToolError, host
from . import PATCHES, series, source, trees
from .series import Patch

_TAG = "refs/tags/stock"
# Whatever the user's git configuration says, these give the same commits and the same diffs.
_SETTINGS = (
    "core.attributesFile=/dev/null",
    "core.autocrlf=false",
    "core.hooksPath=/dev/null",
    "commit.gpgSign=false",
    "tag.gpgSign=false",
    "diff.suppressBlankEmpty=false",
    "log.showSignature=false",
    "gc.auto=0",
)
_DIFF = (
    "-p",
    "-U3",
    "--full-index",
    "--no-renames",
    "--diff-algorithm=myers",
    "--indent-heuristic",
)


class _Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._settings = [word for setting in _SETTINGS for word in ("-c", setting)]

    def git(self, *arguments: str | Path) -> str:
        return host.output("git", *self._settings, *arguments, cwd=self.folder)

    def succeeds(self, *arguments: str) -> bool:
        try:
            self.git(*arguments)
        except host.CommandError:
            return False
        return True

    def _ensure_identity(self) -> None:
        if not self.succeeds("var", "GIT_COMMITTER_IDENT"):
            self._settings += ["-c", "user.name=tf-int64", "-c", "user.email=tf-int64@localhost"]

    def create(self) -> None:
        """Commits all that the folder holds, ignored files too."""
        self.git("init", "--quiet")
        self._ensure_identity()
        self.git("add", "--all", "--force")
        self.git("commit", "--quiet", "--allow-empty", "--message", "Stock TensorFlow")

    def in_progress(self) -> bool:
        states = (self.git("rev-parse", "--git-path", f"rebase-{x}") for x in ("apply", "merge"))
        return any((self.folder / state.strip()).exists() for state in states)

    def require_clean(self) -> None:
        if self.in_progress():
            raise ToolError(
                f"{self.folder} is in the middle of git am or git rebase: finish it first"
            )
        if changes := self.git("status", "--porcelain", "--untracked-files=normal").splitlines():
            listed = "\n".join(changes[:20])
            raise ToolError(f"{self.folder} has changes that are not committed:\n{listed}")

    def commit_patches(self, patches: list[Patch]) -> None:
        self._ensure_identity()
        self.git("tag", "--force", "stock")
        options = ("--3way", "--keep", "--keep-cr", "--no-scissors", "--whitespace=nowarn")
        if patches:
            self.git("am", *options, *(PATCHES / patch.name for patch in patches))

    def patches(self) -> list[Patch]:
        """Returns stock..HEAD as patches, or reports all the commits that can't become one."""
        patches, refusals = [], []
        fields = "--format=%H%x00%P%x00%an <%ae>%x00%s%x00%b%x01"
        log = self.git("log", "--reverse", "--encoding=UTF-8", fields, f"{_TAG}..HEAD", "--")
        for record in log.split("\x01\n")[:-1]:
            commit, parents, author, subject, body = record.split("\0")
            try:
                if " " in parents:
                    raise ToolError(f'"{subject}" is a merge: run git rebase stock')
                diff = self.git("diff-tree", *_DIFF, parents, commit)
                patches.append(Patch.compose(author, subject, body, diff))
            except ToolError as error:
                refusals.append(str(error))
        if refusals:
            raise ToolError("these commits can't be exported:\n  " + "\n  ".join(refusals))
        return patches


@contextlib.contextmanager
def _miniature(stock: Path) -> Iterator[_Repository]:
    """Yields a checkout of only the files that the series changes, with the series imported."""
    with tempfile.TemporaryDirectory() as folder:
        trees.copy_files(stock, series.changed_files(), Path(folder))
        repository = _Repository(Path(folder))
        repository.create()
        repository.commit_patches(series.read())
        yield repository


def _lend_merge_bases(repository: _Repository, archive: Path | None) -> None:
    """A three-way merge needs the pinned release's files, and a checkout may have no history."""
    try:
        with _miniature(trees.stock(archive)) as miniature:
            repository.git("fetch", "--quiet", "--no-tags", miniature.folder, "HEAD")
    except ToolError as error:
        host.say(f"Patches may fail without conflict markers, for want of their base: {error}")


def _open_for_import(folder: Path) -> _Repository:
    repository = _Repository(folder)
    if not (folder / "tensorflow/core").is_dir():
        raise ToolError(f"{folder} is neither empty nor the root of a TensorFlow tree")
    if not (folder / ".git").exists():
        host.say(f"Making {folder} a git repository")
        repository.create()
    repository.require_clean()
    tagged = repository.succeeds("rev-parse", "--verify", _TAG)
    if tagged and repository.git("rev-list", "-1", f"{_TAG}...HEAD", "--"):
        raise ToolError(
            f"{folder} has a tag `stock` that is not at HEAD, so it may hold the series already. "
            "Check out `stock`, or remove the tag with git tag -d stock."
        )
    return repository


def _conflict(repository: _Repository, patches: list[Patch], printed: str) -> str:
    number = repository.git("rev-parse", "--git-path", "rebase-apply/next").strip()
    done = int((repository.folder / number).read_text()) - 1
    files = repository.git("diff", "--name-only", "--diff-filter=U").splitlines()
    cause = "conflicts in\n  " + "\n  ".join(files) if files else f"does not apply:\n{printed}"
    return (
        f"{patches[done].name} (patch {done + 1} of {len(patches)}) {cause}\n"
        f"In {repository.folder}:\n"
        "  git am --show-current-patch=diff   shows the patch\n"
        "  git add FILE; git am --continue    goes on, once you have edited the files\n"
        "  git am --skip                      drops a patch that this release doesn't need\n"
        "  git am --abort                     undoes the import"
    )


def import_series(folder: Path, archive: Path | None) -> None:
    patches = series.read()
    if folder.exists() and not folder.is_dir():
        raise ToolError(f"{folder} is not a folder")
    is_new = not folder.exists() or not any(folder.iterdir())
    if is_new:
        source.unpack(source.find(archive), folder)
    repository = _open_for_import(folder)
    if not is_new:
        _lend_merge_bases(repository, archive)
    try:
        repository.commit_patches(patches)
    except host.CommandError as error:
        if not repository.in_progress():
            raise
        raise ToolError(_conflict(repository, patches, error.output)) from None
    print(f"{folder} has the series as the commits after its tag `stock`.")


def export_series(folder: Path) -> None:
    repository = _Repository(folder)
    if not (folder / ".git").exists():
        raise ToolError(f"{folder} is not the root of a git checkout")
    if not repository.succeeds("merge-base", "--is-ancestor", _TAG, "HEAD"):
        raise ToolError(f"{folder} needs a tag `stock` on the commit that the series starts from")
    repository.require_clean()
    if not (patches := repository.patches()):
        raise ToolError(f"{folder} has no commits after its tag `stock`")
    stale = {path.name for path in PATCHES.glob("*.patch")} - {patch.name for patch in patches}
    series.write(patches)
    for name in sorted(stale):
        print(f"Removed {name}")
    print(f"Wrote {len(patches)} patches to {PATCHES}.")


def check_series(archive: Path | None) -> None:
    if problems := series.problems():
        raise ToolError("the series is not in order:\n  " + "\n  ".join(problems))
    patches, stock = series.read(), trees.stock(archive)
    with tempfile.TemporaryDirectory() as folder:
        trees.copy_files(stock, series.changed_files(), Path(folder))
        for patch in patches:
            trees.apply(patch, Path(folder))
    with _miniature(stock) as repository:
        exported = repository.patches()
    if differing := [patch.name for patch in patches if patch not in exported]:
        raise ToolError(
            "export would rewrite or rename these; import the series and export it again:\n  "
            + "\n  ".join(differing)
        )
    print(
        f"{len(patches)} patches change {len(series.changed_files())} files, and apply to "
        f"TensorFlow {source.release()} with no fuzz and no offset."
    )
