"""For tests that run TensorFlow's GPU ops in this process."""

import contextlib

import numpy as np
import tensorflow as tf
from hypothesis import strategies as st

from tf_int64 import _runtime
from tf_int64_verify import schedule

FLOATS = ["float16", "bfloat16", "float32"]
#: A few units in the last place. float32's allows for TF32.
TOLERANCE = {"float16": 2**-8, "bfloat16": 2**-5, "float32": 2**-9, "float64": 2**-40}

tf.config.set_soft_device_placement(False)


def shapes(min_rank=1, max_rank=4, sides=(1, 2, 3, 5, 8, 16, 33)):
    lists = st.lists(st.sampled_from(sides), min_size=min_rank, max_size=max_rank)
    return lists.filter(lambda shape: 1 < np.prod(shape) <= 40_000)


def tensor(shape, dtype="float32", seed=0, device="/GPU:0"):
    """Random whole numbers, which every type holds exactly."""
    values = np.random.default_rng(seed).integers(-8, 9, shape)
    values = values > 0 if dtype == "bool" else values
    with tf.device(device):
        return tf.constant(np.asarray(values).astype(tf.as_dtype(dtype).as_numpy_dtype))


@contextlib.contextmanager
def split_at(elements):
    """Lowers the threshold. The list that it gives is filled with the large calls at the end."""
    events = []
    _runtime.start_trace()
    _runtime.split_at(elements)
    try:
        with tf.device("/GPU:0"):
            yield events
    finally:
        _runtime.split_at(None)
        events += _runtime.take_trace()


@contextlib.contextmanager
def soft_placement():
    """As programs have it: an op without a GPU kernel runs on the CPU."""
    tf.config.set_soft_device_placement(True)
    try:
        yield
    finally:
        tf.config.set_soft_device_placement(False)


def planned_kind(case):
    """The kind of plan that runs a case of `verify`, or None if the stock kernel runs it whole."""
    op = case.partition("/")[0]
    kind = _runtime.kinds()[op]
    if tf.__version__ < "2.22" and ("Gather" in op or op == "UnsortedSegmentSum"):
        return kind  # Their stock kernels launch in 32 bits.
    return None if kind == "pass" or case in schedule.PASSING_FORMS else kind


def assert_close(got, expected, tolerance=0):
    """Each value may be off by `tolerance` times its own size plus the median size.

    The median allows for a sum whose terms cancel, and a few large values don't move it.
    """
    assert got.dtype == expected.dtype
    assert got.shape == expected.shape
    got, expected = (np.asarray(x.numpy() if tf.is_tensor(x) else x) for x in (got, expected))
    if expected.dtype.kind in "biu":  # float64 would round the largest.
        return np.testing.assert_array_equal(got, expected)
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    got, expected = got.astype(wide), expected.astype(wide)
    sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
    median = np.quantile(sizes, 0.5, method="lower") if sizes.size else 0
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance * median)


def check_plan(op, threshold, *, rounds=False, in_function=False, variables=(), **arguments):
    """Runs `op` through its plan, and compares that with the stock kernel on the whole call.

    The arguments named in `variables` become variables, and are compared too.
    """

    def call(given, held):
        outputs = getattr(tf.raw_ops, op)(**given | {name: x.handle for name, x in held.items()})
        tensors = [output for output in tf.nest.flatten(outputs) if tf.is_tensor(output)]
        return tensors + [x.read_value() for x in held.values()]

    def hold():
        with tf.device("/GPU:0"):
            return {name: tf.Variable(tf.raw_ops.DeepCopy(x=arguments[name])) for name in variables}

    with tf.device("/GPU:0"):
        expected = call(arguments, hold())
    inputs, held = [x for x in tf.nest.flatten(arguments) if tf.is_tensor(x)], hold()
    largest = max(x.shape.num_elements() for x in [*expected, *inputs])
    with split_at(max(min(threshold, largest - 1), 1)) as events:
        got = (tf.function(call, autograph=False) if in_function else call)(arguments, held)
    for ours, stock in zip(got, expected, strict=True):
        assert_close(ours, stock, TOLERANCE.get(stock.dtype.real_dtype.name, 0) if rounds else 0)
    if not in_function:  # Grappler may replace the op.
        assert [(event.op, event.kind) for event in events] == [(op, _runtime.kinds()[op])]
    return events
