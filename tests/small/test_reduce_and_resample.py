"""Our sum and resize kernels at a lowered threshold."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from on_device import FLOATS, TOLERANCE, assert_close, check_plan, shapes, split_at, tensor

thresholds = st.integers(40, 20_000)
reals = st.sampled_from([*FLOATS, "float64"])
samplings = st.sampled_from([{}, {"align_corners": True}, {"half_pixel_centers": True}])


@given(st.data(), shapes(max_rank=5), thresholds, st.sampled_from(["Sum", "Mean"]), st.booleans())
def test_sum_and_mean_as_stock(data, shape, threshold, op, keep):
    axes = list(data.draw(st.sets(st.integers(-len(shape), -1))))
    check_plan(op, threshold, rounds=op == "Mean", input=tensor(shape), axis=axes, keep_dims=keep)


@given(st.data(), shapes(max_rank=5, sides=(1, 3, 8, 16, 600)), thresholds, reals)
def test_sum_is_rounded_once(data, shape, threshold, dtype):
    axes = tuple(data.draw(st.sets(st.integers(0, len(shape) - 1), min_size=1)))
    x = tensor(shape, dtype)
    with split_at(max(min(threshold, np.prod(shape) - 1), 1)):
        got = tf.raw_ops.Sum(input=x, axis=axes)
    exact = x.numpy().astype(np.float64).sum(axes)
    assert_close(got, tf.constant(np.asarray(exact).astype(x.numpy().dtype)))


@given(shapes(min_rank=3), thresholds, st.sampled_from(["NHWC", "NCHW"]))
def test_bias_gradient(shape, threshold, layout):
    check_plan("BiasAddGrad", threshold, out_backprop=tensor(shape), data_format=layout)


@st.composite
def images(draw):
    sides = st.integers(1, 23)
    shape = [
        draw(st.integers(2, 3)),
        draw(sides),
        draw(sides),
        draw(st.sampled_from([1, 3, 4, 16])),
    ]
    return shape, [draw(sides), draw(sides)]


@given(images(), samplings, thresholds, reals)
def test_resize(problem, sampling, threshold, dtype):
    shape, size = problem
    check_plan(
        "ResizeNearestNeighbor", threshold, images=tensor(shape, dtype), size=size, **sampling
    )


@given(images(), samplings, thresholds)
def test_resize_gradient_as_stock(problem, sampling, threshold):
    shape, size = problem
    check_plan("ResizeNearestNeighborGrad", threshold, grads=tensor(shape), size=size, **sampling)


@given(images(), samplings, reals)
def test_resize_gradient_in_every_type(problem, sampling, dtype):
    shape, size = problem
    # Stock's 16-bit kernels round after every term, so float32 is the oracle.
    expected = tf.raw_ops.ResizeNearestNeighborGrad(grads=tensor(shape), size=size, **sampling)
    grads = tensor(shape, dtype)
    with split_at(max(np.prod(shape) // 2, 1)):
        got = tf.raw_ops.ResizeNearestNeighborGrad(grads=grads, size=size, **sampling)
    assert_close(got, tf.cast(expected, dtype), TOLERANCE[dtype])


@pytest.mark.parametrize("op", ["ResizeNearestNeighbor", "ResizeNearestNeighborGrad"])
def test_contradictory_sampling_raises(op):
    name = "images" if op == "ResizeNearestNeighbor" else "grads"
    arguments = {name: tensor([2, 9, 9, 4]), "align_corners": True, "half_pixel_centers": True}
    with split_at(100), pytest.raises(tf.errors.InvalidArgumentError, match="align_corners"):
        getattr(tf.raw_ops, op)(size=[3, 3], **arguments)
