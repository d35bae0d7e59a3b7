"""Calls on which stock TensorFlow fails although every tensor is well under 2^31 elements."""

import numpy as np
import tensorflow as tf

from large_calls import agrees, patterned

ROWS = 2**26 + 2**10
BINS = 2**23


def roll_of_a_long_axis():
    length = 2**30 + 2**28
    x, pattern = patterned((length,), "float16")
    for shift in 1, length - 1:
        agrees(tf.roll(x, shift, 0), x.shape, lambda i, by=shift: pattern.at((i - by) % length))


def _reversal(call):
    x, pattern = patterned((64, 2**18 + 2**12, 64), "float16")
    agrees(call(x), x.shape, lambda i, j, k: pattern.at(k, j, i))


def transpose_of_three_axes():
    _reversal(tf.transpose)


def einsum_that_reverses_its_input():
    _reversal(lambda x: tf.einsum("abc->cba", x))


def einsum_that_reverses_its_result():
    shape = (64, 2**18 + 2**12, 64)
    (x, of_x), (y, of_y) = patterned((64, shape[1]), "float16"), patterned((64, 64), "float16", 2)
    agrees(tf.einsum("ba,bc->cab", x, y), shape, lambda c, a, b: of_x.at(b, a) * of_y.at(b, c))


def softmax_of_one_class():
    x, _ = patterned((ROWS, 1), "float16")
    agrees(tf.nn.softmax(x), x.shape, lambda i, _: 0 * i + 1)


def cross_entropy_of_one_class():
    x, _ = patterned((ROWS, 1), "float32")
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.zeros([ROWS], tf.int64), x)
    agrees(loss, (ROWS,), lambda i: 0 * i)


def top_k_of_one_class():
    x, _ = patterned((ROWS, 1), "float32")
    agrees(tf.math.in_top_k(tf.zeros([ROWS], tf.int64), x, 1), (ROWS,), lambda i: 0 * i + 1)


def categorical_of_one_class():
    agrees(tf.random.categorical([[1.0]], ROWS), (1, ROWS), lambda i, _: 0 * i)


def bias_gradient_of_single_pixels():
    x, pattern = patterned((ROWS // 1024, 1024, 1, 1), "float32")
    samples = np.arange(x.shape[0])[:, None]
    got = tf.raw_ops.BiasAddGrad(out_backprop=x, data_format="NCHW")[::99]
    np.testing.assert_array_equal(got, pattern.at(samples, np.arange(0, 1024, 99), 0, 0).sum(0))


def _values():
    return np.random.default_rng(0).integers(BINS, size=2**21, dtype=np.int32)


def count_of_many_bins():
    got = tf.raw_ops.Bincount(arr=_values(), size=BINS, weights=tf.zeros([0], tf.int32))
    np.testing.assert_array_equal(got, np.bincount(_values(), minlength=BINS))


def histogram_of_many_bins():
    got = tf.histogram_fixed_width(_values() + np.float32(0.5), [0.0, float(BINS)], BINS)
    np.testing.assert_array_equal(got, np.bincount(_values(), minlength=BINS))


def zeros_in_a_function():
    x, pattern = patterned((2**29 + 8,), "float32")
    got = tf.function(lambda x: tf.maximum(x, tf.zeros_like(x)), autograph=False)(x)
    agrees(got, x.shape, lambda i: np.maximum(pattern.at(i), 0))
