"""The child process that runs jobs: a line of JSON in, a line of JSON out."""

import dataclasses
import gc
import json
import os
import sys
from typing import get_args

from .. import _host
from ..sim import launcher
from . import device
from .cases import CASES
from .job import Job, Mode, Result
from .problem import EMPTY

# For TensorFlow itself, single pieces and the oracle.
_HEADROOM = int(2.5 * 2**30)


def run_job(job: Job, room: float = float("inf")) -> Result:
    """Runs `job` if its tensors fit into `room` bytes."""
    if job.size == EMPTY:
        from .empty import calls, judge

        return judge.run((CASES | calls.CALLS)[job.case], job.mode)
    case = CASES[job.case]
    problem = case.problem(job.size, run=get_args(Mode).index(job.mode))
    if job.mode == "xla":
        problem = dataclasses.replace(problem, **problem.under_xla)
    if (needed := problem.bytes(case.dtype, _host.is_simulated())) > room:
        return Result("skipped", f"needs {(needed + _HEADROOM) / 2**30:.1f} GiB")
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
        result = run_job(Job(**json.loads(line)), max(room - _HEADROOM, 2**24))
        gc.collect()  # A traced function can hold its tensors in a cycle.
        print(json.dumps(dataclasses.asdict(result)), file=results, flush=True)


if __name__ == "__main__":
    main()
