"""Bazel reads the patched tree's BUILD files, and compiles its kernels."""

import contextlib

import pytest

from tools.host import CommandError
from tools.offline_bazel import build

KERNELS = "tensorflow/core/kernels"
TARGET, SOURCE = f"//{KERNELS}:roll_op_gpu", f"{KERNELS}/roll_op_gpu.cu.cc"


@pytest.fixture(scope="module")
def bazel():
    with build.started() as started:
        yield started


@contextlib.contextmanager
def edited(bazel, name, old, new):
    before = (bazel.tree / name).read_text()
    assert old in before
    bazel.write(name, before.replace(old, new))
    try:
        yield
    finally:
        bazel.write(name, before)


@pytest.mark.sample
def test_all_kernels_are_analysed(bazel):
    bazel.build("--nobuild", build.ALL_KERNELS)


@pytest.mark.sample
def test_a_patched_cuda_target_compiles(bazel):
    assert TARGET in bazel.patched_targets()
    bazel.build(TARGET)
    (made,) = bazel.tree.glob(f"bazel-bin/{KERNELS}/_objs/roll_op_gpu/*.o")
    assert b"RollKernel" in made.read_bytes()


@pytest.mark.sample
def test_an_undeclared_include_fails(bazel):
    own = f'#include "{KERNELS}/roll_op.h"\n'
    planted = edited(bazel, SOURCE, own, f'{own}#include "{KERNELS}/linalg/gpu_library_limits.h"\n')
    with planted, pytest.raises(CommandError, match=r"(?s)undeclared inclusion.*library_limits"):
        bazel.build(*build.ONLY_INCLUDES, TARGET)


@pytest.mark.sample
def test_a_broken_build_file_fails(bazel):
    planted = edited(bazel, f"{KERNELS}/linalg/BUILD", 'name = "gpu_library_limits"', 'name = "x"')
    with planted, pytest.raises(CommandError, match=r"ERROR: .*linalg:gpu_library_limits"):
        bazel.build("--nobuild", f"//{KERNELS}/linalg:lu_op")


@pytest.mark.long
@pytest.mark.parametrize("options", [build.ONLY_INCLUDES, ()], ids=["includes", "compiles"])
def test_every_patched_target(bazel, options):
    targets = bazel.patched_targets()
    assert targets > build.OUT_OF_REACH
    bazel.build("--keep_going", *options, *targets - build.OUT_OF_REACH)
