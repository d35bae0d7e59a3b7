"""Which of the patched tree's files are compiled, and which of those make up the overlay."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import tomllib

from ..patches import PATCHES
from .compiler import is_cuda
from .includes import Includes

_KERNELS = "tensorflow/core/kernels"
_HERE = Path(__file__).resolve().parent
_NOTES = PATCHES / "notes"
# The patched build leaves this undefined, which brings in the Eigen kernels.
_GENERATED_KERNELS = b"MLIR_GENERATED_GPU_KERNELS_ENABLED"
_FOR_GPU = re.compile(rb"DEVICE_GPU|GOOGLE_CUDA")
# Tests need GoogleTest, and these folders need MLIR's output or oneDNN.
_NOT_BUILT = re.compile(r"_test(\.cu)?\.cc$|testutil|/(mlir_generated|mkl)/")
# They launch kernels, but are not part of TensorFlow's library.
_OUTSIDE_LAUNCHERS = [
    "tensorflow/examples/adding_an_op/cuda_op_kernel.cu.cc",
    "tensorflow/python/framework/test_ops.cu.cc",
    "tensorflow/tools/ci_build/builds/user_ops/cuda_op_kernel.cu.cc",
]
_TESTS_THAT_LAUNCH = [
    "tensorflow/core/kernels/gpu_prim_helpers_test.cu.cc",
    "tensorflow/core/util/gpu_kernel_helper_test.cu.cc",
]
_GOOGLETEST = Path("/usr/include/gmock/gmock.h")


@dataclass(frozen=True)
class Units:
    linked: list[str]
    #: They can't outrank anything in the wheel, so compiling them is their whole proof.
    compiled_only: list[str]
    #: Changed files that nothing here compiles, such as Bazel's.
    applied_only: list[str]


def _callers() -> set[str]:
    notes = (tomllib.loads(path.read_text()) for path in _NOTES.glob("*.toml"))
    return {name for note in notes for name in note.get("callers", [])}


def sample() -> list[str]:
    lines = (_HERE / "sample.txt").read_text().splitlines()
    return [f"{_KERNELS}/{line}" for line in lines if line and line[0] != "#"]


def select(includes: Includes, changed_files: Iterable[str]) -> Units:
    """Every GPU source whose code the series changes, and the ops that call into one."""
    tree, changed = includes.tree, set(changed_files)
    linked = _callers()
    for path in (tree / _KERNELS).rglob("*.cc"):
        name, text = str(path.relative_to(tree)), path.read_bytes()
        if _NOT_BUILT.search(name) or not (
            name in changed or is_cuda(name) or _FOR_GPU.search(text)
        ):
            continue
        if _GENERATED_KERNELS in text or includes.closure(name) & changed:
            linked.add(name)
    outside = {name for name in changed if name.endswith(".cc") and not _NOT_BUILT.search(name)}
    tests = _TESTS_THAT_LAUNCH if _GOOGLETEST.exists() else []
    compiled_only = {*outside, *_OUTSIDE_LAUNCHERS, *tests} - linked
    applied_only = changed - includes.closure(*linked, *compiled_only)
    return Units(sorted(linked), sorted(compiled_only), sorted(applied_only))
