"""Runs a fixed case in TensorFlow, and compares its outputs."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import config

from tf_int64 import _activation

from . import run_op
from .comparison import Call
from .data import Array
from .job import Result
from .problem import Given
from .registry import FixedCase


def _upload(value: Any) -> Any:
    if isinstance(value, list):
        return [_upload(item) for item in value]
    if isinstance(value, Given):  # A type that NumPy lacks, of which a GPU has no constants.
        with tf.device("/CPU:0"):
            return tf.constant(value.values, value.dtype)
    return tf.constant(value) if isinstance(value, np.ndarray | np.generic) else value


@contextlib.contextmanager
def _settings(call: Call) -> Iterator[None]:
    """Without soft placement, so that the op runs on the device that is named."""
    was_soft = tf.config.get_soft_device_placement()
    tf.config.set_soft_device_placement(False)
    if call.deterministic:
        config.enable_op_determinism()
    try:
        yield
    finally:
        if call.deterministic:
            config.disable_op_determinism()
        tf.config.set_soft_device_placement(was_soft)


def outputs_on(device: str, op: str, call: Call) -> list[Array]:
    """The outputs of each time that the op is called, then the values of its variables."""
    apply: Any = partial(run_op.apply, op)
    if op.startswith("_"):  # A private op exists only in a graph.
        apply = tf.function(apply, autograph=False)
    with _settings(call), tf.device(device):
        given = {name: _upload(value) for name, value in call.arguments.items()}
        variables = {name: tf.Variable(given[name]) for name in call.variables}
        given |= {name: variable.handle for name, variable in variables.items()}
        outputs = [output for _ in range(call.times) for output in apply(given)]
        return [np.asarray(x.numpy()) for x in [*outputs, *variables.values()]][: call.outputs]


def _find_wrong_value(got: Array, expected: Array, tolerance: float) -> str | None:
    if tolerance or got.dtype.kind not in "biu":  # float64 would round the largest integers.
        got, expected = (
            x.astype(complex if x.dtype.kind == "c" else float) for x in (got, expected)
        )
        right = np.isclose(got, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
    else:
        right = got == expected
    if not (wrong := np.flatnonzero(~right)).size:
        return None
    first = wrong[0]
    return (
        f"{wrong.size} of {got.size} values wrong; element {first:,} is {got.flat[first]}, "
        f"not {expected.flat[first]}"
    )


def _find_error(call: Call, outputs: list[Array], right: Sequence[Array]) -> str | None:
    if len(outputs) != len(right):
        return f"{len(outputs)} outputs in place of {len(right)}"
    for index, (output, expected) in enumerate(zip(outputs, right, strict=True)):
        got = call.summary(output) if call.summary else output
        if got.shape != expected.shape:
            return f"output {index} has shape {list(got.shape)}, not {list(expected.shape)}"
        if call.expected is None and got.dtype != expected.dtype:
            return f"output {index} is {got.dtype}, not {expected.dtype}"
        if fault := _find_wrong_value(got, expected, call.tolerance):
            return f"output {index} has {fault}"
    return None


def run(case: FixedCase) -> Result:
    call, hook = case.call(), _activation.hook()
    expected = outputs_on("/CPU:0", case.op, call) if call.expected is None else call.expected
    if hook:
        hook.start_trace()
    try:
        outputs = outputs_on("/GPU:0", case.op, call)
    except tf.errors.OpError as error:
        return run_op.failure(error)
    events = hook.take_trace() if hook else []
    return run_op.verdict(case.op, _find_error(call, outputs, expected), events)
