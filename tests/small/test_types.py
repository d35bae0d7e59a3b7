"""Each planned op in every type that its stock GPU kernel takes, against that kernel."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

from on_device import TOLERANCE, assert_close, split_at
from tf_int64 import _runtime
from tf_int64_verify import run_op
from tf_int64_verify.command import runnable_cases
from tf_int64_verify.data import Pattern
from tf_int64_verify.problem import SMALL_THRESHOLD

#: Their plans do arithmetic of their own, so CI runs them in every type.
IN_CI = {"Cumsum", "Mean", "Range", "ResourceScatterNdAdd", "UnsortedSegmentMax"}


def types_of(op):
    """The numeric types of the kernels that keep their data in device memory."""
    found = set()
    for kernel in kernels.get_registered_kernels_for_op(op).kernel:
        allowed = {c.name: c.allowed_values.list.type for c in kernel.constraint}
        codes = next(
            (allowed[n] for n in ("T", "Tparams", "dtype", "element_dtype") if n in allowed), []
        )
        codes = codes or allowed["Tidx"] if op == "Range" else codes
        found |= {tf.as_dtype(code) for code in codes if kernel.device_type == "GPU"}
    usual = "bool float16 bfloat16 float32 float64 complex64 complex128 int8 int64 uint8 uint32"
    return sorted(dtype.name for dtype in found if dtype.name in usual.split())


def combinations():
    kinds, first = _runtime.kinds(), {}
    for case in runnable_cases():
        if kinds[case.op] != "pass" and (case.variant != "formula" or case.op == "CheckNumerics"):
            first.setdefault(case.op, case)
    for case in first.values():
        for dtype in set(types_of(case.op)) - {case.dtype}:
            other = dataclasses.replace(case, dtype=dtype)
            marks = [] if case.op in IN_CI else [pytest.mark.long]
            yield pytest.param(other, id=other.name, marks=marks)


def upload(value, made, write):
    """Unlike `verify`, this leaves the choice of host or device memory to TensorFlow."""
    if isinstance(value, Pattern) and value not in made:
        values = value.at(*np.indices(value.shape, sparse=True))
        with np.errstate(invalid="ignore"):
            made[value] = tf.constant(values.astype(tf.as_dtype(value.dtype).as_numpy_dtype))
    return made[value] if isinstance(value, Pattern) else STOCK_UPLOAD(value, made, write)


STOCK_UPLOAD = run_op._upload


@pytest.mark.parametrize("case", sorted(combinations(), key=lambda param: param.id))
def test_the_plan_takes_the_type(case, monkeypatch):
    monkeypatch.setattr(run_op, "_upload", upload)
    problem = case.problem("small")

    def run(threshold):
        with tf.device("/GPU:0"):
            arguments = run_op.upload(problem, "eager")
        with split_at(threshold):
            return run_op.call(case.op, problem, arguments, "eager")

    try:
        expected = run(None)
    except (tf.errors.InvalidArgumentError, tf.errors.NotFoundError, TypeError) as error:
        pytest.skip(f"stock does not run this case in {case.dtype}: {str(error)[:200]}")
    got = run(SMALL_THRESHOLD)
    if problem.random or case.op == "ParameterizedTruncatedNormal":
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        assert np.std(got.numpy().astype(float)) == pytest.approx(
            np.std(expected.numpy().astype(float)), rel=0.1
        )
    else:
        assert_close(got, expected, TOLERANCE.get(expected.dtype.real_dtype.name, 0))
