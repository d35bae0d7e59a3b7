"""TensorFlow 1's tensor arrays at a lowered threshold, against the stock kernels."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import control_flow_util

from on_device import split_at

VALUES = np.random.default_rng(0).integers(-8, 9, (5, 33, 7))


@pytest.fixture(autouse=True)
def old_control_flow(monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False)


def run(call):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.float32, [None, None, 7])
        return session.run(call(x), {x: VALUES})


def array(size, **options):
    return tf.TensorArray(tf.float32, size, **options)


def unstacked_and_gathered(x):
    parts = array(0, dynamic_size=True).scatter([4, 0, 2, 1, 3], x)
    return parts.gather([3, 4, 0]) ** 2


def split_and_joined(x):
    parts = array(3, infer_shape=False).split(x, tf.constant([2, 0, 3], tf.int64))
    return parts.concat() ** 2


def with_unset_elements(x):
    return array(4, element_shape=VALUES.shape[1:]).write(2, x[1]).stack()


@pytest.mark.parametrize(
    ("call", "ops"),
    [
        (unstacked_and_gathered, ["Scatter", "Gather"] * 2),
        (split_and_joined, ["Split", "Concat"] * 2),
        (with_unset_elements, ["Gather", "Scatter"]),
    ],
)
def test_values_and_gradients(call, ops):
    def with_gradient(x):
        y = call(x)
        return y, tf.gradients(y, x, y + 1)[0]

    expected = run(with_gradient)
    with split_at(500) as events:
        got = run(with_gradient)
    np.testing.assert_equal(got, expected)
    planned = [event.op for event in events if event.op.startswith("TensorArray")]
    assert planned == [f"TensorArray{op}V3" for op in ops]


@pytest.mark.parametrize("threshold", [500, 100], ids=["many rows", "large rows"])
def test_a_scatter_of_int64(threshold):
    def call(x):
        parts = tf.TensorArray(tf.int64, 5).scatter([4, 0, 2, 1, 3], tf.cast(x, tf.int64) + 2**40)
        return [parts.read(i) for i in (4, 0, 2, 1, 3)]

    with split_at(threshold) as events:
        np.testing.assert_array_equal(run(call), VALUES + 2**40)
    assert "TensorArrayScatterV3" in {event.op for event in events}


@pytest.mark.parametrize(
    "call",
    [
        lambda x: array(2).scatter([0, 1, 2, 3, 4], x).flow,
        lambda x: array(5).scatter([0, 1, 2, 3, 3], x).flow,
        lambda x: array(3, infer_shape=False).split(x, [2, 3]).flow,
        lambda x: array(2, infer_shape=False).split(x, [2, 4]).flow,
        lambda x: array(2, infer_shape=False).split(x, [7, -2]).flow,
        lambda x: array(2, infer_shape=False).write(0, x).write(1, x[:, 1:]).concat(),
        lambda x: array(2, infer_shape=False).write(0, x).write(1, x[1:]).stack(),
        lambda x: array(1).write(0, x).gather([0, 1]),
    ],
)
def test_a_bad_call_raises(call):
    with split_at(500), pytest.raises(tf.errors.InvalidArgumentError):
        run(call)
