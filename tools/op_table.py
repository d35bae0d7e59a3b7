"""Writes the op table. `./build.sh ops` runs this module."""

import argparse
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from tf_int64_verify import command, coverage, records, schedule
from tf_int64_verify.cases import CASES
from tf_int64_verify.job import NO_XLA_KERNEL, Job, Mode
from tf_int64_verify.records import Row

from . import ROOT, op_sources, patched_runs

RECORD, PAGE = ROOT / "python/tf_int64_verify/results.jsonl", ROOT / "docs/ops.md"
_STALE = " †"
_ROUTES = "Stock", "With tf_int64", "With it, under XLA", "Patched 2.14.1"

_INTRODUCTION = """\
# Ops

Every op type that has a GPU kernel in TensorFlow {release}, and what it does above 2^31 elements.
`./build.sh ops` writes this page from the recorded results of `tf-int64 verify` on {target}.
[Testing](testing.md#the-op-table) has the method. [Usage](usage.md#what-a-large-op-does) has the
kinds of plan, and the forms of call that they refuse. "Stock" means without the package.

A result marked † is stale: its case, or code that it depends on, has changed since it was recorded.
{stale:,} of the {runs:,} recorded runs are.
"""
_MEANINGS = {
    "verified": "A case with a tensor of more than 2^31 elements gave the right values",
    "not run": "It has a plan and a case, but no result at real size",
    "failed": "A case was wrong, raised or crashed",
    "guarded": "From 2^31 elements on, it raises `ResourceExhaustedError`",
    "can't be large": "Its kernel does not index a large tensor's elements",
}


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:], ""])


def _outcome(row: Row | None) -> str:
    if row is None:
        return "not run"
    if row["detail"] == NO_XLA_KERNEL:
        return "no kernel"
    if row["detail"].startswith("ResourceExhaustedError: Out of memory"):
        return "too large for the card"
    if row["status"] == "skipped":
        return "too large for the host" if row["simulated"] else "too large for the card"
    if row["status"] == "crashed":
        faulted = re.search("(?i)illegal|fault|misaligned", row["detail"])
        return "illegal address" if faulted else "crashed"
    return {"wrong": "silently wrong"}.get(row["status"], str(row["status"]))


def _status_of_cases(rows: list[Row]) -> str:
    statuses = {row["status"] for row in rows} - {"skipped"}
    if statuses - {"right"}:
        return "failed"
    above = any(row["status"] == "right" and row["size"] in ("2^31", "2^32") for row in rows)
    return "verified" if above else "not run"


def _stale(known: dict[Job, Row], digest: Callable[[Job], str]) -> set[Job]:
    return {job for job, row in known.items() if row.get("sources") != digest(job)}


def _on_patched(jobs: list[Job], patched: dict[Job, Row]) -> str:
    """What these runs say together: the worst outcome, or whose kernels gave the right values."""
    rows = [patched.get(job) for job in jobs]
    stale = bool(_stale({x: patched[x] for x in jobs if x in patched}, patched_runs.digest))
    if others := {_outcome(row) for row in rows} - {"right"} if rows else {"not run"}:
        return ", ".join(sorted(others)) + _STALE * stale
    whole = {not row["plan"] for row in rows if row}
    how = "" if all(whole) else ", some by a plan" if any(whole) else ", by a plan"
    return f"right{how}{_STALE * stale}"


def _by_patch(patched: dict[Job, Row]) -> list[str]:
    rows = []
    for patch, cases in patched_runs.CASES_OF.items():
        outcomes = defaultdict(list)
        for case in cases:
            outcomes[_on_patched([Job(case, "2^32", "eager", False)], patched)].append(f"`{case}`")
        described = [f"{outcome}: {', '.join(names)}" for outcome, names in outcomes.items()]
        rows.append([patch, "<br>".join(described)])
    rows += [
        [", ".join(names), f"None. {why}"] for why, names in patched_runs.WITHOUT_CASES.items()
    ]
    return ["## The patches just over 2^32\n", _table(["Patch", "Cases"], rows)]


def _place(group: tuple[tuple[coverage.Status, str], list[str]]) -> tuple[int, str]:
    (status, reason), _ = group
    return list(_MEANINGS).index(status), reason


def render(known: dict[Job, Row], kinds: dict[str, str], patched: dict[Job, Row]) -> str:
    """Raises LookupError if the registry holds an op that nothing accounts for."""
    firsts, for_xla = schedule.first_cases(), schedule.xla_cases()
    ours: dict[str, list[Row]] = defaultdict(list)
    for job, row in known.items():
        if not job.stock and job.mode != "xla":
            ours[row["op"]].append(row)

    stale = _stale(known, op_sources.digest)
    with_stale_runs = {known[job]["op"] for job in stale if not job.stock and job.mode != "xla"}

    def outcome(case: str, size: str, stock: bool = False, mode: Mode = "eager") -> str:
        if not command.has_form(case, size, mode):
            return "no such form"
        job = Job(case, size, mode, stock)
        return _outcome(known.get(job)) + _STALE * (job in stale)

    at_2_31 = [job for job in patched_runs.jobs() if job.size == "2^31"]
    counts: Counter[str] = Counter()
    cased, others = [], defaultdict(list)
    for op, kernels in sorted(coverage.gpu_kernels().items()):
        if op in firsts:
            status, case = _status_of_cases(ours[op]), firsts[op]
            compiled = outcome(for_xla[op], "2^31", mode="xla")
            compiled += f" ({for_xla[op].partition('/')[2]})" if for_xla[op] != case else ""
            results = (
                outcome(case, "2^31", stock=True),
                status + _STALE * (op in with_stale_runs),
                compiled,
                _on_patched([job for job in at_2_31 if CASES[job.case].op == op], patched),
            )
            cased.append([f"`{op}`", kinds[op], case.partition("/")[2], *results])
        elif found := coverage.status(op, kernels, kinds.get(op)):
            status = found[0]
            others[found].append(f"`{op}`")
        else:
            raise LookupError(f"{op} has a GPU kernel, but neither a case nor a reason for none")
        counts[status] += 1

    purposes = {case: purpose for purpose, case in schedule.PLANS_AND_KERNELS.items()}
    purposes |= {case: kinds[CASES[case].op] for case in schedule.WITH_OWN_LIMITS}
    sizes = "under-2^31", "2^31", "2^32"
    across = [
        [purposes.get(case, "pass"), f"`{case}`", *(outcome(case, size) for size in sizes)]
        for case in schedule.at_every_size(kinds)
    ]
    sample = next(iter(known.values()))
    target = "the simulator" if sample["simulated"] else "a GPU"
    parts = [
        _INTRODUCTION.format(
            release=sample["tensorflow"],
            target=target,
            stale=len(stale) + len(_stale(patched, patched_runs.digest)),
            runs=len(known) + len(patched),
        ),
        _table(
            ["Status", "Op types", "Meaning"],
            [
                [status, counts[status], text]
                for status, text in _MEANINGS.items()
                if counts[status]
            ],
        ),
        "## Just over 2^31\n",
        "Stock's and XLA's results are for the named case alone: other shapes may differ.",
        "The last column is for [the patched TensorFlow](overlay.md#ops-at-real-size).\n",
        _table(["Op", "Kind", "Case", *_ROUTES], cased),
        "## Around 2^31 and 2^32\n",
        "With tf_int64: each kind of plan, each of our kernels, some ops whose pieces meet limits",
        "of their own, and each op that passes.\n",
        _table(["For", "Case", "Just under 2^31", "Just over 2^31", "Just over 2^32"], across),
        *_by_patch(patched),
        "## Ops without a case\n",
        _table(
            ["Status", "Reason", "Ops"],
            [[*group, ", ".join(ops)] for group, ops in sorted(others.items(), key=_place)],
        ),
    ]
    return "\n".join(parts)


def is_failure(job: Job, row: Row) -> bool:
    """Under XLA, an op that can't be corrected may raise the guard's error."""
    guarded = job.mode == "xla" and row["detail"].startswith("ResourceExhaustedError")
    return not (job.stock or guarded or row["status"] in ("right", "skipped"))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./build.sh ops")
    add = parser.add_argument
    add("ops", metavar="OP", nargs="*", help="make only the runs of these op types (default: all)")
    add("--no-run", action="store_true", help="use the results that there are")
    options = parser.parse_args()
    import tensorflow  # noqa: F401  The runtime links to it.

    from tf_int64 import _runtime

    try:
        chosen = op_sources.of_ops(schedule.jobs(_runtime.kinds()), options.ops)
        if not options.no_run:
            records.check(RECORD)
            command.run(chosen, False, RECORD, op_sources.digest)
        known = records.read(RECORD)
    except ValueError as error:
        parser.error(str(error))
    records.rewrite(RECORD, known.values())
    PAGE.write_text(render(known, _runtime.kinds(), records.read(patched_runs.RECORD)))
    return int(any(is_failure(job, row) for job, row in known.items()))


if __name__ == "__main__":
    sys.exit(main())
