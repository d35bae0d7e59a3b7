"""Calls that users reported as failing, at their own shapes. Each checks its result.

Most inputs are 0 but at some marks, because zeros cost the simulator's host no memory.
"""

import math

import keras
import numpy as np
import pytest
import tensorflow as tf

from large_calls import agrees, gradient, holds_only, marked, patterned, read
from tf_int64 import _dlpack


def broadcast_add():
    (x, of_x), (y, of_y) = patterned((65536, 1), "float16"), patterned((1, 32769), "float16", 2)
    agrees(x + y, (65536, 32769), lambda i, j: of_x.at(i, 0) + of_y.at(0, j))


def broadcast_multiply():
    x, at, values = marked((524288, 16, 9, 32), "float32")
    factors = np.arange(524288, dtype=np.float32) % 7 + 1
    holds_only(x * factors.reshape(-1, 1, 1, 1), at, values * factors[at[0]])


def softmax():
    x, pattern = patterned((2**28, 9), "float16")

    def oracle(i, j):
        return np.exp(pattern.at(i, j)) / np.exp(pattern.at(i[:, None], np.arange(9))).sum(1)

    agrees(tf.nn.softmax(x), x.shape, oracle, inexact=True)


def uniform_initializer():
    for rows in 13417677, 13421773:
        last = tf.random.uniform([rows, 160], seed=1)[:, -3:].numpy()
        assert last.min() >= 0 and last.max() < 1
        bits = (last * 2**23).astype(np.uint64)
        assert np.diff(np.sort(bits[:, 0] << 41 ^ bits[:, 1] << 20 ^ bits[:, 2])).all()


def reduce_max():
    x, *_ = marked((2048, 2048, 1024), "float32", [2**32 - 9], [3])
    assert tf.reduce_max(x) == 3


def categorical():
    logits = np.where(np.arange(32768) < 16384, 0, math.log(3))[None]
    drawn = tf.random.categorical(logits, 70000, seed=1).numpy()[0]
    assert drawn.size == 70000 and drawn.min() >= 0 and drawn.max() < 32768
    for part in drawn, drawn[-4000:]:
        assert np.mean(part >= 16384) == pytest.approx(0.75, abs=3 / math.sqrt(part.size))
    assert np.unique(drawn).size > 25000  # 26,700 are expected.


def scatter_nd_update():
    variable = tf.Variable(marked((512, 512, 2048, 7), "float32", [], [])[0])
    variable.scatter_nd_update([[511, 500, 2000, 3]], [5.0])
    holds_only(variable.read_value(), ([511], [500], [2000], [3]), [5])


def sparse_cross_entropy():
    """Each row is certain of one class, and every other row's label is the class before that."""
    shape, rows = (39, 128, 600000), np.arange(39 * 128)
    certain, is_wrong = 1 + rows * 120, rows % 2
    logits, at, _ = marked(shape, "float16", rows * 600000 + certain, 0 * rows + 200)
    labels = (certain - is_wrong).reshape(shape[:2])
    loss, slope = gradient(
        lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(labels, x), logits
    )
    np.testing.assert_array_equal(loss.numpy().ravel(), 200 * is_wrong)
    np.testing.assert_array_equal(read(slope, at), is_wrong)
    np.testing.assert_array_equal(read(slope, (*at[:2], at[2] - 1)), -is_wrong)


def _bias_gradient(shape, dtype):
    x, at, values = marked(shape, dtype)
    got = tf.raw_ops.BiasAddGrad(out_backprop=x)
    np.testing.assert_array_equal(got, np.bincount(at[-1], values, shape[-1]))


def bias_gradient_of_a_volume():
    _bias_gradient((2, 512, 512, 256, 32), "float16")


def bias_gradient_near_the_limit():
    _bias_gradient((2097151, 1024), "float32")


def convolution_and_pooling_of_one_volume():
    x, pattern = patterned((1, 44, 1280, 1280, 32), "float16")
    taps = tf.sign(patterned((3, 3, 3, 32, 1), "float16", 2)[0])
    calls = (
        lambda x: tf.nn.conv3d(x, taps, [1] * 5, "VALID"),
        lambda x: tf.nn.max_pool3d(x, 3, 2, "VALID"),
    )
    for stride, call in enumerate(calls, 1):
        whole = call(x)
        for along in range(3):  # A rod through the volume crosses every seam on its axis.
            first = [0 if axis == along else start for axis, start in enumerate([40, 1270, 636])]
            sides = [x.shape[axis + 1] if axis == along else 3 for axis in range(3)]
            index = np.ix_([0], *map(np.arange, first, np.add(first, sides)), range(32))
            expected = call(tf.constant(pattern.at(*index), tf.float16))
            got = tf.slice(whole, [0, *(start // stride for start in first), 0], expected.shape)
            np.testing.assert_array_equal(got, expected)


def sparse_times_dense():
    random, count = np.random.default_rng(0), 2**21 + 8
    at = np.unravel_index(np.sort(random.choice(4096**2, count, replace=False)), (4096, 4096))
    values, b, dy = (
        random.integers(-1, 2, shape).astype(np.float32)
        for shape in (count, (4096, 1024), (4096, 1024))
    )
    a = np.zeros((4096, 4096), np.float32)
    a[at] = values
    inputs = [tf.constant(x, tf.float16) for x in (values, b)]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        sparse = tf.SparseTensor(np.stack(at, 1), inputs[0], a.shape)
        y = tf.sparse.sparse_dense_matmul(sparse, inputs[1])
    of_values, of_b = tape.gradient(y, inputs, tf.constant(dy, tf.float16))
    np.testing.assert_array_equal(y, a @ b)
    np.testing.assert_array_equal(of_b, a.T @ dy)
    np.testing.assert_array_equal(of_values, (dy @ b.T)[at])


def to_dense():
    at, values = ([0, 65533, 65535], [1, 32768, 32768]), [1.0, 2.0, 4.0]
    dense = tf.sparse.to_dense(tf.SparseTensor(np.transpose(at), values, [65536, 32769]))
    holds_only(dense, at, values)


def gradient_of_a_mean():
    x, *_ = marked((1040, 128, 128, 128, 1), "float32")
    slope = gradient(tf.reduce_mean, x, dynamic=True)[1]
    agrees(slope, x.shape, lambda i, *_: np.full(i.shape, 1 / (1040 * 128**3)), inexact=True)


def boolean_mask():
    x, at, values = marked((8, 2700, 100000), "float16")
    chosen, slope = gradient(lambda x: tf.boolean_mask(x, x > 0), x, dynamic=True)
    np.testing.assert_array_equal(chosen, values)
    holds_only(slope, at, np.ones(values.size))


def size():
    x = _dlpack.tensorflow_empty((1024, 250, 250, 64), tf.float16)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"out_type=tf\.int64"):
        tf.size(x)
    assert tf.size(x, out_type=tf.int64) == 4_096_000_000


def mean_squared_error():
    x, at, values = marked((2049, 1024, 1024, 1), "float32")
    count = 2049 * 1024**2
    loss, slope = gradient(lambda x: keras.losses.MeanSquaredError()(tf.zeros_like(x), x), x)
    np.testing.assert_allclose(loss, np.sum(values**2) / count, rtol=1e-5)
    np.testing.assert_allclose(read(slope, at), 2 * values / count, rtol=1e-5)


def gradient_of_a_batched_gather():
    x, *_ = marked((64, 1024, 50257), "float16", [], [])
    picks = np.random.default_rng(0).integers(50257, size=(64, 1024), dtype=np.int32)
    slope = gradient(lambda x: tf.gather(x, picks[..., None], batch_dims=2), x, dynamic=True)[1]
    np.testing.assert_array_equal(
        read(slope, (*np.indices(picks.shape).reshape(2, -1), picks.ravel())), 1
    )
    np.testing.assert_array_equal(tf.reduce_sum(slope, 2), 1)
