"""Cutting a call changes neither its arithmetic nor its inputs."""

import numpy as np
import pytest
import tensorflow as tf

from on_device import split_at, tensor

#: A number that hides a 1 beside it in this type, and one that overflows when it is doubled.
HIDES_ONE = {"bfloat16": 256, "float16": 2048}
HALF_OF_TOO_MUCH = 40_000


def _matmul(terms):
    return tf.matmul(terms[None], tf.ones([len(terms), 1], terms.dtype))


def _batch_matmul(terms):
    return tf.matmul(terms[None, None], tf.ones([1, len(terms), 1], terms.dtype))


def _einsum(terms):
    return tf.einsum("ik,kj->ij", terms[None], tf.ones([len(terms), 1], terms.dtype))


def _filter_gradient(op, rank, shape):
    def call(terms):
        images = tf.reshape(terms, shape)
        return op(
            input=images,
            filter_sizes=[1] * rank,
            out_backprop=tf.ones_like(images),
            strides=[1] * rank,
            padding="SAME",
        )

    return call


def _sparse_product(terms):
    indices = tf.zeros([len(terms), 2], tf.int64)
    ones = tf.ones([1, 1], terms.dtype)
    return tf.raw_ops.SparseTensorDenseMatMul(
        a_indices=indices, a_values=terms, a_shape=[1, 1], b=ones
    )


SUMS = {
    "matmul": _matmul,
    "batch matmul": _batch_matmul,
    "einsum": _einsum,
    "filter gradient": _filter_gradient(tf.raw_ops.Conv2DBackpropFilter, 4, [-1, 1, 1, 1]),
    "filter gradient of one image": _filter_gradient(
        tf.raw_ops.Conv2DBackpropFilter, 4, [1, -1, 1, 1]
    ),
    "3D filter gradient": _filter_gradient(tf.raw_ops.Conv3DBackpropFilterV2, 5, [-1, 1, 1, 1, 1]),
    "sparse product": _sparse_product,
}


@pytest.mark.parametrize("dtype", HIDES_ONE)
@pytest.mark.parametrize("name", SUMS)
def test_the_parts_of_a_16_bit_sum_are_not_rounded(name, dtype):
    if (name, dtype) == ("sparse product", "bfloat16"):
        pytest.skip("it has no GPU kernel")
    terms = np.zeros(64)
    terms[[0, 1, -1]] = HIDES_ONE[dtype], 1, -HIDES_ONE[dtype]
    terms = tf.constant(terms, dtype)
    with split_at(32) as events:
        total = SUMS[name](terms)
    assert events and total.dtype == dtype
    assert float(np.asarray(total).item()) == 1


@pytest.mark.parametrize("name", SUMS)
def test_the_parts_of_a_float16_sum_do_not_overflow(name):
    terms = np.zeros(64)
    terms[[0, 1, 30, -2, -1]] = [HALF_OF_TOO_MUCH] * 2 + [3] + [-HALF_OF_TOO_MUCH] * 2
    terms = tf.constant(terms, "float16")
    with split_at(32):
        assert np.asarray(SUMS[name](terms)).item() == 3


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("op", [tf.nn.softmax, tf.nn.log_softmax])
def test_a_piece_of_one_element_is_not_written_to(op, dtype):
    values = np.arange(12, dtype=dtype)
    with tf.device("/GPU:0"):
        x = tf.identity(tf.constant(values.copy()))
        expected = op(x)
    with split_at(8):
        got = op(x)
    np.testing.assert_array_equal(x, values)
    np.testing.assert_allclose(got, expected, rtol=8 * np.finfo(dtype).eps, atol=1e-7)


@pytest.mark.parametrize("means", [0.0, [0.0] * 5], ids=["one mean", "a mean for each row"])
def test_truncated_normal_pieces_and_calls_do_not_overlap(means):
    parameters = {"means": means, "stdevs": 1.0, "minvals": -2.0, "maxvals": 2.0}
    parameters = {name: tf.constant(x, tf.float64) for name, x in parameters.items()}

    def two_calls():
        tf.random.set_seed(1)  # This makes the kernel anew.
        draw = tf.raw_ops.ParameterizedTruncatedNormal
        with split_at(200):
            return np.array([draw(shape=[5, 1000], seed=3, **parameters) for _ in range(2)])

    samples = two_calls()
    assert len(np.unique(samples)) == samples.size
    assert samples.std() == pytest.approx(0.88, abs=0.03)
    np.testing.assert_array_equal(two_calls(), samples)


@pytest.mark.parametrize("threshold", [3, 200])
@pytest.mark.parametrize("row", [1, 3, 1001])
def test_an_optimizer_allocates_nothing_once_it_has_written(row, threshold):
    """The runtime raises if a plan does. These pieces would not be aligned by themselves."""
    gradient, rate = tensor([7, row]), tf.constant(1.0)
    with tf.device("/GPU:0"):
        variable, slot = (tf.Variable(tf.zeros([7, row])) for _ in range(2))
    common = {"var": variable.handle, "accum": slot.handle, "lr": rate, "momentum": 0.0}
    with split_at(threshold):
        tf.raw_ops.ResourceSparseApplyKerasMomentum(grad=gradient, indices=tf.range(7), **common)
        tf.raw_ops.ResourceApplyKerasMomentum(grad=gradient, **common)
    np.testing.assert_array_equal(variable.numpy(), -2 * gradient)
