"""Widening only the launch config is worse than nothing, and the series can't end up that way."""

import pytest

from commands import verify
from tools.overlay import build, toolchain
from tools.overlay.compiler import Compiler
from tools.overlay.units import Units
from tools.patches import series, trees

CASE = "ResizeNearestNeighbor/float16"
OP = "tensorflow/core/kernels/image/resize_nearest_neighbor_op"
HEADER, NARROWING = (patch.name for patch in series.read()[:2])


def compiler_through(patch):
    return Compiler(trees.patched(through=patch), toolchain.find())


@pytest.fixture
def library(tmp_path):
    """The op, with only the first patch."""
    units = Units([f"{OP}.cc", f"{OP}_gpu.cu.cc"], [], [])
    build.run(compiler_through(HEADER), units, tmp_path / "header_only.so", jobs=2)
    return tmp_path / "header_only.so"


def test_the_header_alone_is_right_on_small_tensors(library):
    [result] = verify(CASE, "small", "--mode=eager", TF_INT64_OVERLAY=str(library))
    assert result["status"] == "right" and result["overlay_launches"] != 0


def test_the_header_alone_turns_the_abort_into_a_wrong_value(library):
    [stock] = verify(CASE, "2^31", "--mode=eager", "--stock")
    assert stock["status"] == "crashed" and "work_element_count" in stock["detail"]
    [header] = verify(CASE, "2^32", "--mode=eager", TF_INT64_OVERLAY=str(library))
    assert header["status"] == "wrong" and header["overlay_launches"] != 0
    [whole] = verify(CASE, "2^32", "--mode=eager")
    assert whole["status"] == "right" and not whole["stock_launches"]


@pytest.mark.sample
def test_a_kernel_that_was_not_widened_does_not_compile():
    with pytest.raises(toolchain.BuildError, match="argument is wider than its parameter"):
        compiler_through(NARROWING).compile(f"{OP}_gpu.cu.cc")
