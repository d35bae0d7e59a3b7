"""The cases of `tf-int64 verify`, above 2^31 and above 2^32 elements."""

import json
import subprocess

import pytest

from children import host_environment, python
from on_device import planned_kind
from tf_int64_verify import schedule
from tf_int64_verify.command import runnable_cases
from tf_int64_verify.job import Job, Result

# These need less of the simulator's time or memory than the op table's cases for the same plans.
CHEAPER = {
    "map": "Tanh/formula/float16",
    "rows": "UpperBound/int8",
    "scan": "Cumsum/by-row/float16",
    "transpose kernel": "Transpose/odd-matrix/int8",
}
IN_CI, OF_TABLE = (
    [Job(name, "2^32", "eager", stock=False) for name in cases.values()]
    for cases in (schedule.PLANS_AND_KERNELS | CHEAPER, schedule.PLANS_AND_KERNELS)
)
# `./build.sh ops` runs each case eagerly. In a function, Grappler adds its transposes.
IN_FUNCTION = [Job(case.name, "2^31", "function", stock=False) for case in runnable_cases()]
JOBS = list(dict.fromkeys([*IN_CI, *OF_TABLE, *IN_FUNCTION]))


# These take minutes, and more memory than CI has.
TOO_COSTLY = [schedule.PLANS_AND_KERNELS[kind] for kind in ("merge", "host")]


def marks(job):
    return [] if job in IN_CI and job.case not in TOO_COSTLY else [pytest.mark.long]


@pytest.fixture(scope="module")
def results(request):
    """One child runs the selected jobs, and each test takes the next result."""
    selected = [
        item.callspec.params["job"]
        for item in request.session.items
        if item.module is request.module
    ]
    script = f"""
    import json
    from tf_int64_verify.job import Job
    from tf_int64_verify.supervisor import run_jobs
    for result in run_jobs({selected}):
        print(json.dumps(vars(result)), flush=True)
    """
    environment = host_environment() | {"TF_INT64_DISABLE": "1"}
    with subprocess.Popen(python(script), env=environment, stdout=subprocess.PIPE) as child:
        yield (Result(**json.loads(line)) for line in child.stdout)


@pytest.mark.parametrize(
    "job", [pytest.param(job, id=f"{job.case}-{job.size}", marks=marks(job)) for job in JOBS]
)
def test_case(job, results):
    result = next(results)
    if result.status == "skipped":
        pytest.skip(result.detail)
    assert result.status == "right", result.detail
    if job.mode == "eager":
        assert result.plan == planned_kind(job.case)
