"""Runs jobs in a child process, and starts another when one dies."""

import contextlib
import dataclasses
import itertools
import json
import re
import select
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

from tf_int64 import _host
from tf_int64_sim import launcher

from .job import Job, Result
from .problem import EMPTY, FIXED, FIXED_THRESHOLD, SMALL_THRESHOLD

_PATIENCE_SECONDS, _PATIENCE_IF_EMPTY = 1800, 120
#: The sizes that need little memory, and the threshold that each runs at.
_THRESHOLDS = {"small": SMALL_THRESHOLD, FIXED: FIXED_THRESHOLD, EMPTY: None}
_HOST_IS_FULL = re.compile("tf-int64 sim: (out of memory: .*|unsupported: a host .*)")
_GRAPPLERS_TRANSPOSE = "-LayoutOptimizer"


def _environment(job: Job) -> dict[str, str]:
    small = job.size in _THRESHOLDS
    return _host.child_environment(
        launcher.Machine(gpus=2, memory_gib=4 if small else 80, poison=small),
        stock=job.stock or job.mode == "kernel",
        threshold=_THRESHOLDS.get(job.size),
    )


def _failure(job: Job, child: subprocess.Popen[bytes], log: IO[str], told: Result | None) -> Result:
    """Ends the child of a job that went wrong. `told` is the child's result, if it gave one.

    A case's size leaves out stock's temporaries and the copies that Grappler transposes, which the
    simulator's host may lack room for. It includes the package's temporaries, which are bounded.
    So a lack of room for those stays a failure.
    """
    if told:
        child.kill()
    status = child.wait()
    log.seek(0)
    said = log.read()
    is_uncounted = job.stock or (told and _GRAPPLERS_TRANSPOSE in told.detail)
    if is_uncounted and (full := _HOST_IS_FULL.search(said)):
        return Result("skipped", full[1])
    return told or Result("crashed", _host.describe_death(status, said))


def _run_until_trouble(jobs: list[Job]) -> Iterator[Result]:
    """The results of the first jobs, up to one after which the process can't be trusted."""
    command = _host.module_command(f"{__package__}.worker")
    pipe, environment = subprocess.PIPE, _environment(jobs[0])
    with (
        tempfile.TemporaryFile("a+", errors="replace") as log,
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=log, env=environment, bufsize=0
        ) as child,
    ):
        assert child.stdin and child.stdout
        try:
            for job in jobs:
                log.seek(0)
                log.truncate()
                with contextlib.suppress(BrokenPipeError):
                    child.stdin.write(json.dumps(dataclasses.asdict(job)).encode() + b"\n")
                patience = _PATIENCE_IF_EMPTY if job.size == EMPTY else _PATIENCE_SECONDS
                if not select.select([child.stdout], [], [], patience)[0]:
                    yield Result("crashed", f"no answer in {patience} s")
                    return
                line = child.stdout.readline()
                result = Result(**json.loads(line)) if line else None
                if not result or result.status not in ("right", "skipped"):
                    yield _failure(job, child, log, result)
                    return
                yield result
        finally:
            child.kill()


def _kind_of_child(job: Job) -> tuple[str, bool, bool]:
    """Jobs of one kind can share a process."""
    return job.size if job.size in _THRESHOLDS else "real", job.stock, job.mode == "kernel"


def run_jobs(jobs: Iterable[Job]) -> Iterator[Result]:
    """A result for each job, in order."""
    for _, group in itertools.groupby(jobs, _kind_of_child):
        left = list(group)
        while left:
            for result in _run_until_trouble(left.copy()):
                del left[0]
                yield result
