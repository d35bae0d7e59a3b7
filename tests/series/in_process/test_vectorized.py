"""The kernel of the cheap elementwise ops: whole vectors, the rest, scalars and special values."""

import numpy as np
import pytest
import tensorflow as tf

VALUES = [np.nan, np.inf, -np.inf, 0, 1, -1, 2**-20, -(2**-20), 65504]
LENGTHS = 1, 3, 8, 9, 2048, 2055
BINARY = [
    "less",
    "less_equal",
    "greater",
    "greater_equal",
    "equal",
    "not_equal",
    "maximum",
    "minimum",
]
UNARY = {
    tf.math.is_nan: np.isnan,
    tf.math.is_inf: np.isinf,
    tf.math.is_finite: np.isfinite,
    tf.nn.relu: lambda x: np.maximum(x, 0),
}
pytestmark = pytest.mark.parametrize("dtype", ["float16", "float32"])


def on_gpu(op, *operands):
    with tf.device("/GPU:0"):
        return op(*map(tf.constant, operands)).numpy()


@pytest.mark.parametrize("name", BINARY)
def test_binary(name, dtype):
    for length in LENGTHS:
        x, y = np.random.default_rng(length).choice(VALUES, (2, length)).astype(dtype)
        for operands in (x, y), (x[0], y), (x, y[-1]):
            expected = getattr(np, name)(*operands)
            np.testing.assert_array_equal(on_gpu(getattr(tf, name), *operands), expected)


@pytest.mark.parametrize("op", UNARY)
def test_unary(op, dtype):
    for length in LENGTHS:
        x = np.random.default_rng(length).choice(VALUES, length).astype(dtype)
        np.testing.assert_array_equal(on_gpu(op, x), UNARY[op](x))
