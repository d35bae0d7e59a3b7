"""Chooses the jobs, shows their progress and reports."""

import contextlib
import difflib
import json
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TextIO, get_args

from tf_int64 import _host, _overlay, _release

from . import records
from .cases import CASES
from .job import Job, Mode, Result
from .problem import EMPTY, FIXED, SIZES
from .registry import Case, FixedCase
from .supervisor import run_jobs


def _is_named(case: Case | FixedCase, name: str) -> bool:
    return f"{case.name}/".lower().startswith(f"{name}/".lower())


def _cases_of_this_copy() -> list[Case | FixedCase]:
    """Those for the TensorFlow that this copy is built for."""
    patched = _overlay.uses_patches()
    return [case for case in CASES.values() if patched or not case.needs_patches]


def runnable_cases() -> list[Case]:
    """The cases that this copy can run at any size."""
    return [x for x in _cases_of_this_copy() if isinstance(x, Case) and set(SIZES) <= set(x.sizes)]


def has_form(name: str, size: str, mode: Mode) -> bool:
    case = CASES[name]
    if size not in case.sizes:
        return False
    if size == FIXED:
        return mode == "eager"
    return not (case.is_program and (size == EMPTY or mode == "xla"))


def _why_none(name: str, cases: Sequence[Case | FixedCase], sizes: list[str], kernels: bool) -> str:
    """For a name that none of `cases`, which are those of these sizes, has."""
    named = [] if kernels else [case for case in CASES.values() if _is_named(case, name)]
    if any(set(sizes) & set(case.sizes) for case in named):
        return (
            f"{name} is checked only on the patched kernels, which are for TensorFlow "
            f"{_release.OF_PATCHES}; this is TensorFlow {_release.installed()}"
        )
    if named:
        others = dict.fromkeys(size for case in named for size in case.sizes)
        return f"{name} has no case of that size, but has one for --size {', '.join(others)}"
    ops = sorted({case.op for case in cases})
    close = difflib.get_close_matches(name, [*ops, *(case.name for case in cases)], 1)
    hint = f"Did you mean {close[0]}?" if close else f"There are cases for {', '.join(ops)}."
    return f"no case for {name!r}. {hint}"


def select(
    names: list[str],
    sizes: list[str],
    stock: bool,
    kernels: bool,
    modes: Sequence[Mode] | None = None,
) -> list[Job]:
    """The jobs that a command line asks for. Raises ValueError for a name that means nothing."""
    if stock and kernels:
        raise ValueError("--kernels checks our own kernels, so it can't go with --stock")
    if modes and kernels:
        raise ValueError("--kernels runs no TensorFlow op, so it can't go with --mode or --xla")
    known = [EMPTY, *SIZES, FIXED]
    for size in sizes:
        if size not in [*known, "all"]:
            raise ValueError(f"unknown size {size!r}: choose from {', '.join(known)} and all")
        if kernels and size in (EMPTY, FIXED):
            raise ValueError(
                f"--size {size} checks TensorFlow's ops, so it can't go with --kernels"
            )
    wanted = [size for size in known if size in sizes or (size in SIZES and "all" in sizes)]
    cases = [case for case in _cases_of_this_copy() if set(wanted) & set(case.sizes)]
    if kernels:
        cases = [case for case in runnable_cases() if case.problem("small").kernel]
    chosen = {} if names else {case.name: None for case in cases}
    for name in names:
        found = [case.name for case in cases if _is_named(case, name)]
        if not found:
            raise ValueError(_why_none(name, cases, wanted, kernels))
        chosen |= dict.fromkeys(found)
    usual: list[Mode] = ["kernel"] if kernels else ["eager", "function"]
    modes = [mode for mode in get_args(Mode) if mode in (modes or usual)]
    jobs = [
        Job(name, size, mode, stock)
        for size in wanted
        for name in chosen
        for mode in modes
        if has_form(name, size, mode)
    ]
    if not jobs:
        subject = f"{names[0]} has" if names else "there is"
        raise ValueError(f"{subject} no case of that size and mode")
    return jobs


def _remark(job: Job, result: Result) -> str:
    if result.overlay_launches is None or job.stock or not _overlay.uses_patches():
        return result.detail
    launches = f"launches: {result.overlay_launches} overlay, {result.stock_launches} stock"
    return f"{result.detail} ({launches})".lstrip()


@contextlib.contextmanager
def _running(label: str, file: TextIO, job: Job, done: int, count: int) -> Iterator[None]:
    """Leaves the label at the start of a line. The kernels' check needs no other package."""
    if file.isatty() and job.mode != "kernel":
        from tf_int64 import _display

        with _display.showing_progress(file, count, done) as show:
            show(label)
            yield
        print(label, end="  ", file=file)
    else:
        print(label, end="  ", file=file, flush=True)
        yield


def run(
    jobs: list[Job],
    as_json: bool,
    record: Path | None = None,
    sources: Callable[[Job], str] | None = None,
) -> int:
    """Succeeds if something ran, and all that ran was right.

    Each result is added to the file `record`, and a job that it holds already is not run again.
    `sources` names the version of the code that a job depends on, and one of another version is.
    """
    progress = sys.stderr if as_json else sys.stdout
    known = records.read(record) if record else {}
    if sources:
        known = {job: row for job, row in known.items() if row.get("sources") == sources(job)}
    left = [job for job in jobs if job not in known or known[job]["status"] == "skipped"]
    subject = "stock TensorFlow" if jobs[0].stock else "tf_int64"
    earlier = f", after {len(jobs) - len(left)} in {record}" if len(left) < len(jobs) else ""
    target = _host.describe_target()
    print(f"Checking {subject} on {target}: {len(left)} runs{earlier}.", file=progress)
    width = max(len(job.case) for job in jobs)
    results = run_jobs(left)
    for number, job in enumerate(left, 1):
        count = f"[{number:{len(str(len(left)))}}/{len(left)}]"
        label = f"{count} {job.case:{width}}  {job.size}  {job.mode:8}"
        started = time.monotonic()
        with _running(label, progress, job, number - 1, len(left)):
            result = next(results)
        seconds = round(time.monotonic() - started, 1)
        print(
            f"{result.status:7} {seconds:5.1f} s  {_remark(job, result)}".rstrip(),
            file=progress,
            flush=True,
        )
        known[job] = records.row(job, result, seconds) | (
            {"sources": sources(job)} if sources else {}
        )
        if record:
            records.append(record, known[job])
    rows = [known[job] for job in jobs]
    counts = Counter(row["status"] for row in rows)
    print(", ".join(f"{count} {status}" for status, count in counts.items()), file=progress)
    if as_json:
        print(json.dumps({"simulated": _host.is_simulated(), "results": rows}, indent=1))
    return 0 if set(counts) - {"skipped"} == {"right"} else 1
