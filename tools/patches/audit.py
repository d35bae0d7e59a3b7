"""Lists the 32-bit launch sites of a TensorFlow tree, and matches them with recorded reasons."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import tomllib

from .. import ToolError
from . import sites
from .sites import Helpers, Site

_SUFFIXES = (".cc", ".h", ".cu", ".cuh", ".inc")
# These are in no library that users load, and choose their own sizes.
_NOT_SHIPPED = re.compile(r"_test\.|(^|/)(examples|experiments|ci_build)/")


def read_reasons(notes: Path) -> dict[str, str]:
    reasons: dict[str, str] = {}
    for path in sorted(notes.glob("*.toml")):
        try:
            table = tomllib.loads(path.read_text()).get("reasons", {})
        except tomllib.TOMLDecodeError as error:
            raise ToolError(f"{path}: {error}") from None
        for key, reason in table.items():
            if not isinstance(reason, str) or not reason.strip():
                raise ToolError(f'{path}: "{key}" needs a sentence as its reason')
            if key in reasons:
                raise ToolError(f'{path}: "{key}" has a reason in another file too')
            reasons[key] = reason
    return reasons


def _read_helpers(tree: Path) -> Helpers:
    util = tree / "tensorflow/core/util"
    try:
        texts = [
            (util / f"gpu_{name}.h").read_text() for name in ("launch_config", "kernel_helper")
        ]
    except OSError as error:
        raise ToolError(f"{tree} is not a TensorFlow tree: it lacks {error.filename}") from None
    return Helpers.read(*texts)


def _source_files(tree: Path) -> Iterator[str]:
    # From release 2.15 on, XLA's kernels are under third_party.
    for top in ("tensorflow", "third_party/xla"):
        for folder, _, names in os.walk(tree / top):
            relative = os.path.relpath(folder, tree)
            yield from (f"{relative}/{name}" for name in names if name.endswith(_SUFFIXES))


def scan(tree: Path, substrings: Sequence[str] = ()) -> list[Site]:
    """Returns all sites, 32-bit or not, of the files whose path has one of the substrings."""
    helpers = _read_helpers(tree)
    paths = sorted(_source_files(tree))
    for substring in substrings:
        if not any(substring in path for path in paths):
            raise ToolError(f"no source file in {tree} has '{substring}' in its path")
    found: list[Site] = []
    for path in paths:
        if (substrings and not any(s in path for s in substrings)) or not (tree / path).exists():
            continue
        data = (tree / path).read_bytes()
        if any(marker in data for marker in sites.MARKERS):
            found += sites.find(path, data.decode(errors="replace"), helpers)
    return found


def _print_sites(title: str, listed: list[Site], reasons: dict[str, str]) -> None:
    by_key: dict[str, list[Site]] = {}
    for site in sorted(listed, key=lambda site: (site.path, site.line)):
        by_key.setdefault(site.key, []).append(site)
    if by_key:
        print(f"{title}:")
    for key, group in by_key.items():
        print(f'"{key}"' + (f": {reasons[key]}" if key in reasons else ""))
        print(*dict.fromkeys(f"    line {s.line}, {s.kind}: {s.cause}" for s in group), sep="\n")
    if by_key:
        print()


def run(tree: Path, substrings: Sequence[str], notes: Path, list_all: bool = False) -> bool:
    """Prints the report. Returns whether each 32-bit site has a reason, and each reason a site."""
    reasons = read_reasons(notes)
    found = scan(tree, substrings)
    shipped = [site for site in found if not _NOT_SHIPPED.search(site.path)]
    others = [site for site in found if _NOT_SHIPPED.search(site.path) and site.cause]
    narrow = [site for site in shipped if site.cause]
    explained = [site for site in narrow if site.key in reasons]
    unexplained = [site for site in narrow if site.key not in reasons]
    stale = [] if substrings else sorted(reasons.keys() - {site.key for site in narrow})

    if list_all:
        _print_sites("Explained", explained, reasons)
        _print_sites("In tests and examples", others, {})
    _print_sites("Unexplained", unexplained, {})
    if stale:
        print(
            "Stale reasons, which match no 32-bit site:", *(f'"{k}"' for k in stale), "", sep="\n"
        )
    print(f"{'kind':18}{'sites':>6}{'32-bit':>8}{'explained':>11}")
    for kind in sites.KINDS:
        counts = [sum(s.kind == kind for s in group) for group in (shipped, narrow, explained)]
        print(f"{kind:18}{counts[0]:6}{counts[1]:8}{counts[2]:11}")
    print(f"Not counted: {len(others)} 32-bit sites in tests and examples (--all lists them).")
    print(f"{len(unexplained)} unexplained" + ("." if substrings else f", {len(stale)} stale."))
    return not unexplained and not stale
