"""Writes the results as Markdown tables, and the timed ones as a plot."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .timing import Ratio

#: What a Figure has in place of a ratio: why there is none.
Missing = str


@dataclass(frozen=True)
class Figure:
    name: str
    ratio: Ratio | Missing
    #: None if it has no target, as with any speed on the simulator.
    target: float | None = None
    is_cost: bool = False

    @property
    def misses(self) -> bool:
        if self.target is None:
            return False
        if isinstance(self.ratio, str):
            return True
        return self.ratio.median > self.target if self.is_cost else self.ratio.median < self.target


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    figures: Sequence[Figure] = ()
    has_miss: bool = False


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def of_ratios(title: str, figures: Sequence[Figure]) -> Section:
    def verdict(x: Figure) -> str:
        if x.target is None:
            return "none"
        bound = "at most" if x.is_cost else "at least"
        return f"{bound} {x.target:.3g}: {'MISSED' if x.misses else 'met'}"

    rows = [(x.name, x.ratio, verdict(x)) for x in figures]
    text = table(["Work", "Median (quartiles)", "Target"], rows)
    return Section(title, text, figures, any(x.misses for x in figures))


def count_misses(found: dict[str, Any]) -> list[str]:
    """The targets that a case's kernels miss."""
    ours, stock = found["ours"], found["stock"]
    met = {"spills": not ours["spilled_bytes"], "divisions": not ours["wide_divisions"]}
    if stock and found["is_aligned"]:
        met["instructions"] = ours["instructions"] < stock["instructions"]
    elif stock:
        share = 0.5 if stock["instructions"] > 10 else 1
        met["instructions"] = ours["instructions"] <= share * stock["instructions"]
    if ours["traffic"] >= 0.01:  # Or else the driver's fill does the work.
        met["width"] = ours["width"] == (4 if ours["atomics"] else 16)  # The widest of each.
        met["sectors"] = ours["efficiency"] >= (0.95 if found["is_aligned"] else 0.9)
    return [name for name, is_met in met.items() if not is_met]


def of_counts(cases: dict[str, dict[str, Any]]) -> Section:
    columns = {
        "Instructions": "{instructions:.2f}",
        "32-bit divisions": "{divisions:.2g}",
        "64-bit divisions": "{wide_divisions:.2g}",
        "Atomics": "{atomics:.2g}",
        "Traffic": "{traffic:.2f}",
        "Width": "{width}",
        "Sectors per request": "{sectors_per_request:.1f}",
        "Efficiency": "{efficiency:.0%}",
        "Registers": "{registers}",
        "Spills": "{spilled_bytes}",
        "Occupancy": "{occupancy:.0%}",
    }

    def cell(form: str, *sides: dict[str, Any] | None) -> str:
        return " / ".join(form.format(**side) if side else "-" for side in sides)

    rows = [
        [name, *(cell(form, x["ours"], x["stock"]) for form in columns.values())]
        for name, x in cases.items()
    ]
    parts = ["Ours / stock's. A dash is cuDNN.", table(["Call", *columns], rows)]
    few = list(columns)[:3]
    if wide := [
        [name, *(cell(columns[key], x["ours"], x["wide"]) for key in few)]
        for name, x in cases.items()
        if x["wide"]
    ]:
        parts += ["Ours / stock's own 64-bit path, both at 2^32.", table(["Call", *few], wide)]
    for side, whose in ("ours", "our"), ("wide", "stock's 64-bit"):
        names = [name for name, x in cases.items() if x[side] and x[side]["holds_wide_division"]]
        listed = ", ".join(names) or "none"
        parts.append(f"A 64-bit division is on some path of {whose} machine code for: {listed}.")
    missed = [f"{name} ({', '.join(m)})" for name, x in cases.items() if (m := count_misses(x))]
    parts.append(f"MISSED: {'; '.join(missed)}." if missed else "Every target is met.")
    return Section("Counts on the simulator", "\n\n".join(parts), has_miss=bool(missed))


def plot(heading: str, sections: Sequence[Section]) -> str:
    """An SVG with a bar for each ratio, a whisker for its quartiles and a tick for its target."""
    left, width, step, y = 360, 400, 20, 20
    shapes = [f'<text x="10" y="{y}">{html.escape(heading)}</text>']
    for section in sections:
        drawn = [(x, x.ratio) for x in section.figures if isinstance(x.ratio, Ratio)]
        if not drawn:
            continue
        unit = width / max(max(ratio.high, x.target or 0) for x, ratio in drawn)
        y += 2 * step
        shapes.append(
            f'<text x="10" y="{y}" font-weight="bold">{html.escape(section.title)}</text>'
        )
        for x, ratio in drawn:
            y += step
            colour = "#999" if x.target is None else "#c44" if x.misses else "#48b"
            low, high = left + unit * ratio.low, left + unit * ratio.high
            shapes += [
                f'<text x="{left - 8}" y="{y}" text-anchor="end">{html.escape(x.name)}</text>',
                f'<rect x="{left}" y="{y - 11}" width="{unit * ratio.median:.1f}" height="14" '
                f'fill="{colour}"/>',
                f'<path d="M{low:.1f} {y - 4}H{high:.1f}" stroke="black"/>',
                f'<text x="{left + width + 8}" y="{y}">{ratio.median:.3f}</text>',
            ]
            if x.target is not None:
                at = left + unit * x.target
                shapes.append(f'<path d="M{at:.1f} {y - 14}v{step}" stroke="black"/>')
    size = f'width="{left + width + 60}" height="{y + step}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([start, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
