"""The fixed cases on the patched kernels. TF_GPU_MAX_32BIT_COUNT decides which paths they take."""

import pytest

from tf_int64_verify import command, worker
from tf_int64_verify.problem import FIXED
from unhooked import unhooked  # noqa: F401


@pytest.mark.parametrize(
    "job", command.select([], [FIXED], stock=False, kernels=False), ids=lambda job: job.case
)
def test_case(job):
    result = worker.run_job(job)
    assert result.status == "right", result.detail
