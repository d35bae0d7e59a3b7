"""Map plans at a lowered threshold, against the stock kernel on the whole call."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import elementwise_calls
from on_device import FLOATS, assert_close, check_plan, shapes, split_at, tensor

thresholds = st.integers(40, 3000)


@pytest.mark.parametrize("op", elementwise_calls.OPS)
def test_every_map_op(op):
    # Where the op broadcasts, only its output is above the threshold.
    sizes = [(41, 1), (1, 23)] if elementwise_calls.broadcasts(op) else [(41, 23)]
    arguments = {k: tf.constant(v) for k, v in elementwise_calls.arguments(op, sizes).items()}
    (event,) = check_plan(op, 300, **arguments)
    assert len(event.cuts) > 2


@given(st.data(), shapes(), thresholds, st.sampled_from(FLOATS))
def test_any_broadcast(data, shape, threshold, dtype):
    def operand(seed):
        kept = [side if data.draw(st.booleans()) else 1 for side in shape]
        return tensor(kept[data.draw(st.integers(0, len(shape))) :], dtype, seed)

    x, y = operand(1), operand(2)
    if x.shape.num_elements() * y.shape.num_elements() == 1:
        x = tensor(shape, dtype)
    check_plan("Sub", threshold, x=x, y=y)


@given(shapes(), thresholds, st.sampled_from(["float16", "bool", "int64", "complex64"]))
def test_cast_and_fill(shape, threshold, dtype):
    check_plan("Cast", threshold, x=tensor(shape), DstT=dtype)
    check_plan("Fill", threshold, dims=shape, value=tensor([], dtype))


@given(shapes(min_rank=3), thresholds, st.sampled_from(["NHWC", "NCHW"]), st.sampled_from(FLOATS))
def test_bias(shape, threshold, layout, dtype):
    bias = tensor([shape[1 if layout == "NCHW" else -1]], dtype, 1)
    check_plan("BiasAdd", threshold, value=tensor(shape, dtype), bias=bias, data_format=layout)


@given(shapes(), thresholds, st.integers(0, 2))
def test_select(shape, threshold, form):
    condition = tensor([[], shape[:1], shape][form], "bool")
    check_plan(
        "Select", threshold, condition=condition, x=tensor(shape, seed=1), y=tensor(shape, seed=2)
    )


@pytest.mark.parametrize("count", [1, 2, 11])
def test_add_n(count):
    check_plan("AddN", 200, inputs=[tensor([999], seed=seed) for seed in range(count)])


@pytest.mark.parametrize("fresh", [0, 10])
def test_add_n_does_not_overwrite_an_input_that_it_has_yet_to_read(fresh):
    inputs = [tensor([999], seed=seed) for seed in range(11)]

    def add(terms):
        return tf.add_n([tf.abs(x) if i == fresh else x for i, x in enumerate(terms)])

    with split_at(200):
        got = tf.function(add)(inputs)
    assert_close(got, add(inputs))


def test_a_live_input_is_never_overwritten():
    x = tensor([999])
    before = x.numpy().copy()
    with split_at(200):
        tf.function(lambda x: tf.nn.relu(x) + 1)(x), tf.nn.relu(x)
    np.testing.assert_array_equal(x + 0, before)


def test_the_equality_operator_broadcasts_through_its_plan():
    check_plan("Equal", 200, x=tensor([41, 1]), y=tensor([23]), incompatible_shape_error=False)
