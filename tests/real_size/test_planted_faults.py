"""A fault that is planted in a copy of the source fails a check that CI runs."""

import json
import shutil
import sys

import pytest

from children import COMMAND, TESTS, run
from tf_int64_sim import launcher
from tf_int64_verify.schedule import PLANS_AND_KERNELS

#: The file, its text without and with the fault, and the case that must notice.
FAULTS = {
    "a 32-bit index": (
        "kernels/device/indexing.h",
        "at.out += coordinate * stride[axis].out;",
        "at.out += coordinate * static_cast<Index>(stride[axis].out);",
        PLANS_AND_KERNELS["copy kernel"],
    ),
    "a 32-bit tile offset": (
        "kernels/device/transpose.cu",
        "corner.a * a.out_stride_a + first_b",
        "static_cast<Index>(corner.a * a.out_stride_a) + first_b",
        PLANS_AND_KERNELS["transpose kernel"],
    ),
    "a dropped last piece": (
        "kernels/boxes.h",
        "    visit(box);\n  }",
        "    if (box.first + box.shape[cut] * inner < size) visit(box);\n  }",
        PLANS_AND_KERNELS["transpose kernel"],
    ),
}


@pytest.mark.long
@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_noticed(name, tmp_path):
    file, right, wrong, case = FAULTS[name]
    copy = tmp_path / "copy"
    shutil.copytree(TESTS.parent, copy, ignore=shutil.ignore_patterns(".*", "dist"))
    source = copy / "tf_int64_ops" / file
    assert source.read_text().count(right) == 1
    source.write_text(source.read_text().replace(right, wrong))

    simulator = [COMMAND, "sim", "--"] if launcher.is_active() else []
    check = copy / "build.sh", "kernels", case, "--size=2^32", "--json"
    child = run(*simulator, *check, check=False, PYTHON=sys.executable, XDG_CACHE_HOME=tmp_path)
    (result,) = json.loads(child.stdout)["results"]
    assert child.returncode == 1 and result["status"] in ("wrong", "crashed"), result
