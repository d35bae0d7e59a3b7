"""Writes results as the manual's tables and plot."""

from collections import Counter
from pathlib import Path
from typing import get_args

from benchmarks import report as tables
from benchmarks.kernel_cases import CASES
from benchmarks.parts import CUT_TARGET, PEERS, kernel_figures
from benchmarks.report import Figure, Section
from benchmarks.timing import Ratio

from .bundle import OTHER_TILES, ROOT
from .results import FAILURES, SECONDS, Outcome, Results, Status, Unusable

_HEADING = "## Results\n"


def _cell(text: str) -> str:
    """A library's message stays text in a table."""
    return f"`{' '.join(text.replace('`', ' ').replace('|', '/').split())}`" if text else ""


def _ratio(outcome: Outcome | None) -> Ratio | tables.Missing:
    if outcome and outcome.ratio:
        return Ratio(*outcome.ratio)
    return _cell(outcome.detail) if outcome else "not run"


def _with_prefix(results: Results, part: str, prefix: str) -> dict[str, Outcome | None]:
    items = results.parts.get(part, {}).items()
    return {name.partition(": ")[2]: x for name, x in items if name.startswith(f"{prefix}: ")}


def _checks(results: Results) -> list[Section]:
    statuses = [*get_args(Status), "not run"]
    counts = {
        part: Counter(x.status if x else "not run" for x in items.values())
        for part, items in results.parts.items()
    }
    rows = [
        [part, *(counts[part][x] if part in counts else "-" for x in statuses)] for part in SECONDS
    ]
    sections = [Section("Items", tables.table(["Part", *map(str.capitalize, statuses)], rows))]
    every = [(part, *item) for part, items in results.parts.items() for item in items.items()]
    failed = [
        [part, _cell(name), x.status, _cell(x.detail)]
        for part, name, x in every
        if x and x.status in FAILURES
    ]
    if failed:
        text = tables.table(["Part", "Item", "Outcome", "Detail"], failed)
        sections.append(Section("Failures", text, has_miss=True))
    for prefix, title in ("limit", "The libraries' limits"), ("workspace", "Their workspaces"):
        found = sorted(_with_prefix(results, "libraries", prefix).items())
        if rows := [[name, _cell(x.detail) or x.status if x else "not run"] for name, x in found]:
            sections.append(Section(title, tables.table(["Call", "Outcome"], rows)))
    return sections


def _speeds(results: Results, has_targets: bool) -> list[Section]:
    def ratios(part: str, prefix: str) -> dict[str, Ratio | tables.Missing]:
        return {name: _ratio(x) for name, x in _with_prefix(results, part, prefix).items()}

    sections = []
    if ours := ratios("speed", "ops"):
        peers = {peer: found for peer in PEERS.values() if (found := ratios("speed", peer))}
        figures = [
            x if has_targets else Figure(x.name, x.ratio)
            for x in kernel_figures(ours, peers, False)
        ]
        target = CUT_TARGET if has_targets else None
        cuts = [Figure(name, ratio, target) for name, ratio in ratios("speed", "cut").items()]
        rows = [Figure(*pair) for pair in ratios("speed", "replayed").items()]
        sections += [
            tables.of_ratios("Our kernels: bandwidth over a device-to-device copy's", figures),
            tables.of_ratios(
                "Cut ops: the rate per element over stock's at a quarter of the size", cuts
            ),
            tables.of_ratios("The counted calls: bandwidth over a device-to-device copy's", rows),
        ]
    if results.parts.get("tiles"):
        smaller, larger = (ratios("tiles", build) for build in OTHER_TILES)
        swept = [[name, smaller[name], ours.get(name, "not run"), larger[name]] for name in CASES]
        text = tables.table(["Work", "Smaller", "Shipped", "Larger"], swept)
        sections.append(Section("Tile sizes: bandwidth over a device-to-device copy's", text))
    return sections


def report(paths: list[Path], out: Path | None) -> int:
    results = Results()
    for path in paths:
        results.read(path)
    if not (setting := results.setting):
        raise Unusable(f"{paths[0]} holds no results")
    is_rehearsal = setting.is_simulated or setting.is_small
    if is_rehearsal and not out:
        raise Unusable("a rehearsal's results don't go into the manual: name a folder with --out")
    sections = _checks(results) + _speeds(results, not is_rehearsal)
    heading = f"{setting}." + " This is a rehearsal, which says nothing of speed." * is_rehearsal
    parts = [
        heading,
        "![The speeds below](gpu.svg)",
        *(f"### {x.title}\n\n{x.text}" for x in sections),
    ]
    folder = out or ROOT / "docs"
    folder.mkdir(parents=True, exist_ok=True)
    method = "" if out else (folder / "gpu.md").read_text().partition(_HEADING)[0]
    (folder / "gpu.md").write_text(method + "\n".join([_HEADING, "\n\n".join(parts), ""]))
    (folder / "gpu.svg").write_text(tables.plot(heading, sections))
    print(f"Wrote gpu.md and gpu.svg in {folder}.")
    return int(any(section.has_miss for section in sections))
