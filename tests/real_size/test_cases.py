"""The cases of `tf-int64 verify`, above 2^31 and above 2^32 elements."""

import json
import subprocess

import pytest

from children import host_environment, python
from tf_int64 import _runtime
from tf_int64.verify.cases import CASES
from tf_int64.verify.command import runnable_cases
from tf_int64.verify.job import Job, Result

# Every case runs at 2^31 in a function, where Grappler adds its transposes. At 2^32 it runs
# eagerly, in one type.
JOBS = [Job(case.name, "2^31", "function", stock=False) for case in runnable_cases()] + [
    Job(case.name, "2^32", "eager", stock=False)
    for case in runnable_cases()
    if case.dtype not in ("bfloat16", "float32")
]


def marks(job):
    """At 2^31 CI runs only the ops with cases in several types, the GAN's, and only in float16."""
    in_ci = job.size == "2^32" or (
        job.case.endswith("/float16") and job.case.replace("/float16", "/bfloat16") in CASES
    )
    return [] if in_ci else [pytest.mark.long]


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
    from tf_int64.verify.job import Job
    from tf_int64.verify.supervisor import run_jobs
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
    kind = _runtime.kinds()[CASES[job.case].op]
    if job.mode == "eager":
        assert result.plan == (None if kind == "pass" else kind)
