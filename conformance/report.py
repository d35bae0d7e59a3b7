"""Prints the faults and the counts."""

from collections import Counter
from collections.abc import Mapping, Sequence

from .run import Outcome
from .suite import Suite
from .verdict import Verdict

Chosen = Mapping[Suite, Sequence[str]]


def count(suite: Suite, names: Sequence[str]) -> Counter[Verdict]:
    return Counter(map(suite.verdict, names))


def print_faults(chosen: Chosen) -> None:
    for suite, names in chosen.items():
        for name in names:
            if suite.verdict(name) == Verdict.FAULT and (run := suite.suspect(name)):
                print(f"FAULT {suite.file}::{name} {run.outcome} at a threshold of {run.threshold}")
                print(run.detail, end="\n\n")


def print_counts(chosen: Chosen) -> None:
    """As a table in Markdown."""
    rows = {suite.file: count(suite, names) for suite, names in chosen.items() if names}
    rows["all"] = sum(rows.values(), Counter())
    width = max(map(len, rows))
    columns = ["tests", *Verdict]
    print(f"| {'file':{width}} |", " | ".join(columns), "|")
    print(f"|{'-' * (width + 2)}|" + "".join(f"{'-' * (len(name) + 1)}:|" for name in columns))
    for file, counts in rows.items():
        numbers = [counts.total(), *(counts[kind] for kind in Verdict)]
        cells = [f"{number:{len(name)}}" for number, name in zip(numbers, columns, strict=True)]
        print(f"| {file:{width}} |", " | ".join(cells), "|")


def print_ops(chosen: Chosen) -> None:
    planned: set[str] = set()
    refused: Counter[str] = Counter()
    for suite, names in chosen.items():
        for name in names:
            runs = suite.runs[name]
            planned.update(*(run.planned for run in runs if run.outcome == Outcome.PASSED))
            if suite.verdict(name) == Verdict.REFUSED:
                refused.update({op for run in runs for op in run.declined + run.guarded})
    print(f"\n{len(planned)} op types took a plan in a run that passed.")
    if refused:
        print("Refused:", ", ".join(f"{op} ({tests})" for op, tests in refused.most_common()))
