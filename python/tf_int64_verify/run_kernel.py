"""Runs a problem on one of our kernels, without TensorFlow."""

from tf_int64 import _dlpack, _kernels

from . import check, device
from .job import Result
from .problem import Problem
from .registry import Case


def run(case: Case, problem: Problem) -> Result:
    name, pattern, *settings = problem.kernel
    x, out = device.Buffer(pattern.shape, case.dtype), device.Buffer(problem.shape, case.dtype)
    device.write(x, pattern, case.dtype)
    cuts = getattr(_kernels, name)(_dlpack.view(x), _dlpack.view(out), *settings)
    fault = check.find_error(problem, out, cuts, case.dtype)
    return Result("wrong" if fault else "right", fault or "", "kernel", len(set(cuts)))
