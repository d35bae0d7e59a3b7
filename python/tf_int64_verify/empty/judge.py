"""Runs a case's empty variants on the GPU, and says whether each is right."""

import re
import sys

import numpy as np

from ..job import NO_XLA_KERNEL, Mode, Result, Status
from ..problem import Problem
from ..registry import Case
from ..run_op import is_beyond_xla
from .outcome import Cpu, Outcome, observe
from .variants import variants

#: With an empty input each output is a sum of no terms. The CPU leaves some of these unwritten.
_SUMS = r"(Conv[23]D|DepthwiseConv2dNative|Dilation2D)Backprop\w+|\w+Pool(3D)?Grad(V2)?"
_SUMS += r"|_?FusedBatchNormGrad\w*|I?R?FFT\w*|SparseSegment\w+Grad(V2)?"
#: The CPU's complaints of an index. At any size, TensorFlow's GPU kernels ignore one.
_BAD_INDEX = r"out of (range|bounds)|(not|must be) in \[|seq_lens\(|dense_shape\[0\] = 0"
#: Its complaints of an index into nothing.
_EMPTY_TABLE = "params is empty|list with 0 elements|from tensor with length 0"

_cpu = Cpu()


def _find_wrong_value(op: str, problem: Problem, got: Outcome, cpu: Outcome | None) -> str | None:
    for index, values in enumerate(got.outputs):
        expected = cpu.outputs[index] if cpu else None
        if expected is not None and expected.shape != values.shape:
            return f"shape {list(values.shape)} in place of {list(expected.shape)}"
        if not values.size or problem.random or values.dtype == object:
            continue
        is_index, values = values.dtype.kind == "i", values.astype(np.complex128)
        if re.fullmatch(_SUMS, op) and not is_index:
            expected = np.zeros_like(values)
        elif op.startswith("FusedBatchNorm") and problem.arguments["mean"].values.size:
            expected = problem.arguments["mean" if index == 1 else "variance"].values
        elif expected is None or op == "_FusedMatMul":  # The CPU leaves out that one's bias.
            # All that is known is that memory is poisoned with NaNs.
            expected = np.nan_to_num(values, posinf=np.inf, neginf=-np.inf)
        wrong = ~np.isclose(values, expected.astype(np.complex128), 2**-5, 2**-5, equal_nan=True)
        if wrong.any():
            return f"output {index} has {values[wrong][0].real:g}, not {expected[wrong][0].real}"
    return None


def _is_ill_formed(op: str, problem: Problem) -> bool:
    """Where the CPU may not notice: a filter without taps, or a gradient unlike its images."""
    given = problem.arguments
    if op.startswith("AvgPool") and op.endswith("Grad"):
        images = np.array(getattr(given["orig_input_shape"], "values", given["orig_input_shape"]))
        return not np.array_equal(images == 0, np.equal(given["grad"].values.shape, 0))
    if "filter" in given:
        return 0 in given["filter"].values.shape[:-2]
    return "filter_sizes" in given and 0 in given["filter_sizes"][:-2]


def _judge(op: str, problem: Problem, got: Outcome, cpu: Outcome | None) -> tuple[Status, str]:
    if got.error and cpu and got.error == cpu.error:
        return "right", ""
    if got.error in ("InternalError", "UnknownError"):
        return "crashed", got.message
    if got.error:
        may_refuse = got.error == "InvalidArgumentError" and _is_ill_formed(op, problem)
        return ("refused", got.message) if cpu and not may_refuse else ("right", "")
    if cpu and cpu.error:
        is_unused = "doesn't match computed" in cpu.message and not got.outputs[0].size
        if not (is_unused or re.search(_BAD_INDEX, cpu.message)):
            return "wrong", f"a result where the CPU raises {cpu.message}"
        cpu = None
    fault = _find_wrong_value(op, problem, got, cpu)
    return "wrong" if fault else "right", fault or ""


def _xla_lacks(op: str, whole: Problem, got: Outcome) -> bool:
    return is_beyond_xla(got.message) and is_beyond_xla(observe(op, whole, "/GPU:0", "xla").message)


def _may_compile(got: Outcome, cpu: Outcome) -> bool:
    """XLA also compiles what never runs, so it must take a bad call that makes no value up."""
    if got.error or not cpu.error:
        return False
    is_index = re.search(_EMPTY_TABLE, cpu.message)
    return not any(values.any() if is_index else values.size for values in got.outputs)


def run(case: Case, mode: Mode) -> Result:
    (_, whole), *empty = variants(case).items()
    if not empty:
        return Result("skipped", "it has no size that can be 0")
    on_cpu: Mode = "function" if mode == "xla" else mode
    # The CPU lacks some ops, types and layouts.
    cpu_knows = (usual := _cpu.observe(case.op, whole, on_cpu)) and not usual.error
    for label, problem in empty:
        print(f"Running {case.op} with {label}", file=sys.stderr, flush=True)
        got = observe(case.op, problem, "/GPU:0", mode)
        if mode == "xla" and _xla_lacks(case.op, whole, got):
            return Result("skipped", NO_XLA_KERNEL)
        cpu = _cpu.observe(case.op, problem, on_cpu) if cpu_knows else None
        if mode == "xla" and cpu and _may_compile(got, cpu):
            cpu = None
        status, detail = _judge(case.op, problem, got, cpu)
        if status != "right":
            return Result(status, f"with {label}: {detail}")
    return Result("right", f"{len(empty)} variants")
