"""Patched kernels that only a graph reaches, or that it calls in another way."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context

from tf_int64_verify.comparison import Arrays, on_the_cpu
from unhooked import unhooked  # noqa: F401


@pytest.fixture
def draw():
    return Arrays(op="", dtype="float32")


@pytest.fixture
def no_soft_placement():
    tf.config.set_soft_device_placement(False)
    yield
    tf.config.set_soft_device_placement(True)


def test_grappler_fuses_a_convolution(draw):
    x, f, bias = draw.integers(7, 3, 3, 3), draw.integers(2, 2, 3, 4), draw.integers(4)

    @tf.function(input_signature=[tf.TensorSpec(x.shape)])
    def layer(images):
        return tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(images, f, 1, "SAME"), bias))

    with tf.device("/GPU:0"), context.collect_graphs() as graphs:
        got = layer(x)
    assert "_FusedConv2D" in {node.op for graph in graphs for node in graph.node}
    (plain,) = on_the_cpu("Conv2D", input=x, filter=f, strides=[1, 1, 1, 1], padding="SAME")
    np.testing.assert_array_equal(got, np.maximum(plain + bias, 0))


def test_set_diag_in_place(draw, no_soft_placement):
    @tf.function(autograph=False)
    def on_a_temporary(matrices, diagonal):
        return tf.linalg.set_diag(tf.linalg.band_part(matrices, 0, -1), diagonal)

    matrices, diagonal = draw.normal(5, 7, 7), draw.normal(5, 7)
    with tf.device("/GPU:0"):
        result = on_a_temporary(matrices, diagonal).numpy()
    np.testing.assert_array_equal(result, np.triu(matrices, 1) + diagonal[..., None] * np.eye(7))


def test_scatter_into_a_reference_variable(draw):
    initial, updates = draw.normal(30, 20), draw.normal(9, 20)
    rows = draw.distinct(9, among=30, dtype="int32")
    with tf.Graph().as_default(), tf.device("/GPU:0"), tf.compat.v1.Session() as session:
        table = tf.compat.v1.Variable(initial, use_resource=False)
        added = tf.compat.v1.scatter_add(table, rows, updates)
        session.run(table.initializer)
        got = session.run(added)
    expected = initial.copy()
    expected[rows] += updates
    np.testing.assert_array_equal(got, expected)


def test_parallel_stack(draw, no_soft_placement):
    x = draw.normal(20, 10)
    with tf.device("/GPU:0"):
        got = tf.function(lambda x: tf.parallel_stack([x, x]))(tf.constant(x))
    np.testing.assert_array_equal(got, [x, x])
