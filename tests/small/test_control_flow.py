"""Gradients of any order through control flow, whose tensors travel in lists and optionals."""

import numpy as np
import pytest
import tensorflow as tf

from on_device import soft_placement, split_at


def _while_loop(x):
    return tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, y * x), (0, x))[1]


def _tensor_array(x):
    array = tf.TensorArray(x.dtype, 2).unstack(x * x)
    return array.write(1, array.read(1) * x[1]).write(0, array.read(0) * x[0]).stack()


def _cond_in_a_loop(x):
    def step(i, y):
        return i + 1, tf.cond(i > 0, lambda: y * x, lambda: x * x)

    return tf.while_loop(lambda i, y: i < 2, step, (0, x))[1]


#: Each is x**3.
CUBES = {
    "cond": lambda x: tf.cond(x[0, 0] > 0, lambda: x * x * x, lambda: -x),
    "while_loop": _while_loop,
    "map_fn": lambda x: tf.map_fn(lambda row: tf.square(row) * row, x),
    "scan": lambda x: tf.scan(lambda last, row: 0 * last + row * row * row, x, tf.ones_like(x[0])),
    "tensor array": _tensor_array,
    "cond in a loop": _cond_in_a_loop,
}


def derivative(function):
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, x)

    return slope


@pytest.mark.parametrize("tape", ["inside", "outside"])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("name", CUBES)
def test_a_gradient(name, order, tape):
    function = CUBES[name] if tape == "inside" else tf.function(CUBES[name], autograph=False)
    for _ in range(order):
        function = derivative(function)
    x = np.arange(1, 601, dtype="float32").reshape(2, 300) / 64
    with soft_placement(), split_at(200) as events:
        got = (tf.function(function, autograph=False) if tape == "inside" else function)(
            tf.constant(x)
        )
    np.testing.assert_allclose(got, 3 * x**2 if order == 1 else 6 * x, rtol=1e-6)
    assert events and "guard" not in {event.kind for event in events}


@pytest.mark.parametrize("element_shape", [None, [100], [None]], ids=str)
@pytest.mark.parametrize("join", ["concat", "stack", "gather"])
def test_an_element_that_was_never_set_is_zeros(join, element_shape):
    @tf.function(autograph=False)
    def joined(x):
        array = tf.TensorArray(x.dtype, 3, element_shape=element_shape, infer_shape=False)
        array = array.write(0, x).write(2, -x)
        return array.gather([0, 1, 2]) if join == "gather" else getattr(array, join)()

    x = np.arange(100, dtype="float32")
    with soft_placement(), split_at(200) as events:
        got = joined(tf.constant(x))
    np.testing.assert_array_equal(np.reshape(got, [3, 100]), [x, 0 * x, -x])
    assert [event.kind for event in events] == ["strided copy"]


def test_a_list_says_how_long_its_unset_elements_are():
    with tf.device("/GPU:0"):
        empty = tf.raw_ops.TensorListReserve(
            element_shape=[-1, 50], num_elements=3, element_dtype=tf.float32
        )
        one_set = tf.raw_ops.TensorListSetItem(input_handle=empty, index=1, item=tf.ones([2, 50]))
    with split_at(200):
        got, lengths = tf.raw_ops.TensorListConcatV2(
            input_handle=one_set, element_shape=-1, leading_dims=[4], element_dtype=tf.float32
        )
        zeros = tf.raw_ops.TensorListStack(
            input_handle=empty, element_shape=[3, -1], element_dtype=tf.float32
        )
    np.testing.assert_array_equal(lengths, [4, 2, 2])
    np.testing.assert_array_equal(got, np.repeat([0, 1, 0], [200, 100, 100]).reshape(8, 50))
    np.testing.assert_array_equal(zeros, np.zeros([3, 3, 50]))
