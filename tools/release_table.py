"""The record of what has run on each release, and its table in docs/install.md."""

import json
import re
from typing import Any, NamedTuple

from . import ROOT, host
from .digests import of_files, sources_in

RECORD, PAGE = ROOT / "tools/release_results.jsonl", ROOT / "docs/install.md"
COLUMNS = {
    "small": "Small cases",
    "empty": "Empty cases",
    "xla": "XLA",
    "python": "Counts",
    "replicas": "Two GPUs",
    "demo": "Demo",
    "large": "Above 2^32",
    "libraries": "NVIDIA's libraries",
}
_TABLE = re.compile(r"^\| TensorFlow \| Python \| Keras \|.*\n(\|.*\n)*", re.MULTILINE)
_SOURCES = "tf_int64_ops", "python/tf_int64/_fixes"


class Row(NamedTuple):
    tensorflow: str
    python: str
    keras: str


def _sources() -> str:
    files = [path for name in _SOURCES for path in sources_in(ROOT / name)]
    return of_files([*files, ROOT / "python/tf_int64/_activation.py"])


def _read() -> dict[Row, dict[str, dict[str, Any]]]:
    """The latest result of each part of each row."""
    rows: dict[Row, dict[str, dict[str, Any]]] = {}
    for result in map(json.loads, RECORD.read_text().splitlines()):
        rows.setdefault(Row(*map(result.get, Row._fields)), {})[result["part"]] = result
    return rows


def record(row: Row, part: str, passed: bool, seconds: int) -> None:
    result = row._asdict() | {"part": part, "passed": passed, "seconds": seconds}
    result |= {"simulated": not host.has_gpu(), "sources": _sources()}
    with host.locked(host.cache() / "release-results"):
        rows = _read()
        rows.setdefault(row, {})[part] = result
        results = (found for _, parts in sorted(rows.items()) for found in parts.values())
        RECORD.write_text("".join(f"{json.dumps(found)}\n" for found in results))
        write()


def _cell(result: dict[str, Any] | None, sources: str) -> str:
    if result is None:
        return "not run"
    place = "" if result["simulated"] else " on a GPU"
    stale = "" if result["sources"] == sources else "†"
    return ("passes" if result["passed"] else "**fails**") + place + stale


def page() -> str:
    """As it should be."""
    sources = _sources()
    lines = [["TensorFlow", "Python", "Keras", *COLUMNS.values()]]
    for row, parts in sorted(_read().items(), reverse=True):
        lines.append([*row, *(_cell(parts.get(part), sources) for part in COLUMNS)])
    text = [f"| {' | '.join(cells)} |\n" for cells in lines]
    text.insert(1, "|" + "---|" * len(lines[0]) + "\n")
    return _TABLE.sub("".join(text), PAGE.read_text())


def write() -> None:
    PAGE.write_text(page())
