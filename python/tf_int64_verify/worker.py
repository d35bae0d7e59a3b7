"""The child process that runs jobs: a line of JSON in, a line of JSON out."""

import dataclasses
import gc
import json
import os
import sys
from typing import get_args

from tf_int64 import _host
from tf_int64_sim import launcher

from . import device
from .cases import CASES
from .data import item_bytes
from .job import Job, Mode, Result
from .problem import EMPTY, Problem
from .registry import FixedCase

# For TensorFlow itself, single pieces and the oracle.
_HEADROOM = int(2.5 * 2**30)
_ALWAYS_FITS = 2**24


def _too_large(needed: int, room: float, job: Job) -> str:
    needs, has = ((size + _HEADROOM) / 2**30 for size in (needed, room))
    smaller = "2^31" if job.size == "2^32" and needed / 2 <= room else "small"
    return f"needs {needs:.1f} GiB, but has {has:.1f}; --size {smaller} runs the same code"


def _copies_of_int32(problem: Problem) -> int:
    """Bytes. A function takes int32 arguments in host memory, and sends them to the device again.

    The simulator's device and the host share their memory.
    """
    once = sum(x.size * item_bytes(x.dtype) for x in problem.patterns() if x.dtype == "int32")
    return once * (2 if _host.is_simulated() else 1)


def run_job(job: Job, room: float = float("inf")) -> Result:
    """Runs `job` if its tensors fit into `room` bytes."""
    case = CASES[job.case]
    if job.mode != "kernel":
        from . import availability

        if obstacle := availability.obstacle(case):
            return Result("skipped", obstacle)
    if isinstance(case, FixedCase):
        from . import run_fixed

        return run_fixed.run(case)
    if job.size == EMPTY:
        from .empty import judge

        return judge.run(case, job.mode)
    problem = case.problem(job.size, run=get_args(Mode).index(job.mode))
    if job.mode == "xla":
        problem = dataclasses.replace(problem, **problem.under_xla)
    needed = problem.bytes(case.dtype, _host.is_simulated())
    if job.mode == "function":
        needed += _copies_of_int32(problem)
    if needed > max(room, _ALWAYS_FITS):
        return Result("skipped", _too_large(needed, room, job))
    if job.mode == "kernel":
        from . import run_kernel

        return run_kernel.run(case, problem)
    from . import run_op

    return run_op.run(case, problem, job.mode)


def main() -> None:
    results = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    room = device.total_memory()
    if _host.is_simulated():
        room = min(room, launcher.capacity())
    for line in sys.stdin:
        result = run_job(Job(**json.loads(line)), room - _HEADROOM)
        gc.collect()  # A traced function can hold its tensors in a cycle.
        print(json.dumps(dataclasses.asdict(result)), file=results, flush=True)


if __name__ == "__main__":
    main()
