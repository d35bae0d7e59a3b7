"""Each row of the manual's table: stock 2.14.1 fails the case, and the overlay gets it right."""

import re
import subprocess
import sys

import pytest

from commands import ROOT, verify
from tf_int64 import _host
from tf_int64_sim import launcher

SIZES = "2^31", "2^32"
ROWS = {
    case: outcomes
    for case, *outcomes in re.findall(
        r"(?m)^\| `(\w+/\S+)` \| (\w+) \| (\w+) \|$", (ROOT / "docs/overlay.md").read_text()
    )
}
# The sample's other ops are slow at real size, so CI runs them at the small one.
IN_SAMPLE = {"SparseToDense/int8"}


def outcome(case, size, *options):
    results = verify(case, size, "--mode=eager", *options)
    [result] = (row for row in results if row["case"] == case)
    if result["status"] == "skipped":
        pytest.skip(result["detail"])
    return result


@pytest.mark.sample
def test_the_table_has_40_op_types_that_fail_on_stock():
    failing = {case.split("/")[0] for case, stock in ROWS.items() if "right" not in stock}
    assert len(failing) >= 40 and set(ROWS) >= IN_SAMPLE


@pytest.mark.large
@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.sample] * (case in IN_SAMPLE)) for case in ROWS]
)
def test_case(case):
    for size, on_stock in zip(SIZES, ROWS[case], strict=True):
        patched = outcome(case, size)
        assert (patched["status"], patched["plan"]) == ("right", None), patched["detail"]
        # cuDNN does all of AvgPool's work.
        assert patched["overlay_launches"] != 0 or case.startswith("AvgPool/")
        # Whether a wrapped address faults or reads another tensor depends on the allocator.
        if on_stock != "hung":
            assert outcome(case, size, "--stock")["status"] != "right"


@pytest.mark.sample
def test_the_sample_on_its_64_bit_paths():
    for case in "ResizeNearestNeighbor/float16", "MatrixBandPart", "Roll", "SparseToDense":
        for result in verify(case, "small"):
            assert result["status"] == "right" and not result["stock_launches"], result


def test_every_case_on_its_64_bit_paths():
    rows = [row for row in verify(None, "small") if not row["detail"].startswith("this release")]
    assert len(rows) > 500 and [row for row in rows if row["status"] != "right"] == []


EXEMPTED = """
import sys, tf_int64
from tf_int64_verify import worker
from tf_int64_verify.job import Job
tf_int64.exempt(sys.argv[1].partition("/")[0])
result = worker.run_job(Job(sys.argv[1], "2^32", "eager", stock=False))
assert (result.status, result.plan) == ("right", None), result
assert result.overlay_launches != 0 or "FFT" in sys.argv[1]  # cuFFT and cuBLAS do all of that.
"""


@pytest.mark.long
@pytest.mark.parametrize(
    "case",
    [
        *("Bincount/int32", "DenseBincount/large-output/int32", "HistogramFixedWidth/float32"),
        *(
            "IRFFT/by-sample/complex64",
            "MatrixDeterminant/by-sample/float32",
            "Multinomial/float64",
        ),
    ],
)
def test_a_patched_kernel_that_a_plan_stands_in_front_of(case):
    """The last two write 32 GiB, and a whole FFT asks for a workspace of 64."""
    machine = launcher.Machine(memory_gib=160, disk_gib=100)
    variables = _host.child_environment(machine, stock=False)
    variables["TF_CUFFT_WORKSPACE_LIMIT_IN_MB"] = "80000"
    subprocess.run([sys.executable, "-c", EXEMPTED, case], env=variables, check=True)
