"""Convolution and pooling cut into samples or tiles, against the stock kernel on the whole call."""

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from on_device import FLOATS, TOLERANCE, assert_close, check_plan, split_at, tensor


@st.composite
def convolutions(draw):
    batch, height, width = (
        draw(st.integers(1, 5)),
        draw(st.integers(5, 19)),
        draw(st.integers(5, 8)),
    )
    channels, filters, taps = (draw(st.sampled_from(s)) for s in [(1, 3, 8), (1, 5, 8), (1, 2, 3)])
    stride, dilation = draw(st.sampled_from([(1, 1), (2, 1), (1, 2)]))
    layout = draw(st.sampled_from(["NHWC", "NCHW"]))

    def order(n, h, w, c):
        return [n, h, w, c] if layout == "NHWC" else [n, c, h, w]

    options = {
        "strides": order(1, stride, stride, 1),
        "dilations": order(1, dilation, dilation, 1),
        "padding": draw(st.sampled_from(["SAME", "VALID", "EXPLICIT"])),
        "data_format": layout,
    }
    if options["padding"] == "EXPLICIT":
        options["explicit_paddings"] = tf.nest.flatten(order([0, 0], [2, 3], [0, 1], [0, 0]))
    return order(batch, height, width, channels), [taps, taps, channels, filters], options


@settings(max_examples=15)
@given(convolutions(), st.integers(150, 1500), st.sampled_from(FLOATS))
def test_convolution_and_both_gradients(problem, threshold, dtype):
    shape, filter_shape, options = problem
    x, f = tensor(shape, dtype), tensor(filter_shape, dtype, 1)
    dy = tensor(tf.raw_ops.Conv2D(input=x, filter=f, **options).shape, dtype, 2)
    options["rounds"] = True
    check_plan("Conv2D", threshold, input=x, filter=f, **options)
    check_plan(
        "Conv2DBackpropInput", threshold, input_sizes=shape, filter=f, out_backprop=dy, **options
    )
    check_plan(
        "Conv2DBackpropFilter",
        threshold,
        input=x,
        filter_sizes=filter_shape,
        out_backprop=dy,
        **options,
    )


SAME = {"strides": [1, 1, 1, 1], "padding": "SAME"}


def test_a_padded_copy_that_alone_is_large():
    x, f = tensor([8, 6, 6, 2]), tensor([2, 2, 2, 1])
    expected = tf.nn.conv2d(x, f, **SAME)
    with split_at(8 * 6 * 6 * 2) as events:
        got = tf.nn.conv2d(x, f, **SAME)
    assert_close(got, expected, TOLERANCE["float32"])
    assert [event.kind for event in events] == ["halo"]


@pytest.mark.parametrize("layout", ["NDHWC", "NCDHW"])
def test_a_volume_whose_rows_alone_are_dilated(layout):
    """The op's shape function takes that for the columns' dilation."""
    order = lambda n, sides, c: [n, *sides, c] if layout == "NDHWC" else [n, c, *sides]  # noqa: E731
    options = {"strides": [1] * 5, "dilations": order(1, [1, 2, 1], 1), "padding": "VALID"}
    x, f = tensor(order(3, [4, 6, 3], 2)), tensor([2, 2, 2, 2, 1])
    check_plan("Conv3D", 200, rounds=True, input=x, filter=f, data_format=layout, **options)


def test_grouped_convolution():
    check_plan(
        "Conv2D", 500, rounds=True, input=tensor([7, 5, 5, 6]), filter=tensor([3, 3, 2, 9]), **SAME
    )


def test_input_gradient_given_only_height_and_width():
    arguments = {"filter": tensor([3, 3, 4, 2]), "out_backprop": tensor([7, 5, 5, 2])}
    check_plan("Conv2DBackpropInput", 300, rounds=True, input_sizes=[5, 5], **arguments, **SAME)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_convolution_that_grappler_fuses(dtype):
    arguments = tensor([9, 6, 6, 8], dtype), tensor([3, 3, 8, 8], dtype, 1), tensor([8], dtype, 2)

    def layer(x, f, bias):
        return tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, f, **SAME), bias))

    with split_at(1000) as events:
        got = tf.function(layer)(*arguments)
    assert_close(got, layer(*arguments), TOLERANCE[dtype])
    assert "_FusedConv2D" in [event.op for event in events]


def test_batches_that_differ_raise():
    arguments = {"input": tensor([9, 5, 5, 4]), "out_backprop": tensor([8, 5, 5, 2])}
    with split_at(300), pytest.raises(tf.errors.InvalidArgumentError, match=r"\[9,5,5,2\]"):
        tf.raw_ops.Conv2DBackpropFilter(filter_sizes=[3, 3, 4, 2], **arguments, **SAME)


@st.composite
def windows(draw, rank):
    """One or two large samples, a window, and the options that place it."""
    first = draw(st.booleans())
    sides = [draw(st.integers(5, 24 if rank == 2 else 10)) for _ in range(rank)]
    taps, stride = [draw(st.integers(1, 4)) for _ in sides], draw(st.integers(1, 3))

    def order(n, spatial, c):
        return [n, c, *spatial] if first else [n, *spatial, c]

    options = {
        "strides": order(1, [stride] * rank, 1),
        "padding": draw(st.sampled_from(["SAME", "VALID"])),
        "data_format": "".join(order("N", "DHW"[-rank:], "C")),
    }
    return order(draw(st.integers(1, 2)), sides, 2), taps, order(1, taps, 1), options


@pytest.mark.parametrize(
    ("op", "rank", "version"),
    [pytest.param("Conv3D", 3, "V2", marks=pytest.mark.long), ("DepthwiseConv2dNative", 2, "")],
)
@settings(max_examples=8)
@given(st.data(), st.integers(200, 900))
def test_tiles_of_a_convolution(op, rank, version, data, threshold):
    shape, taps, _, options = data.draw(windows(rank))
    x, f = tensor(shape), tensor([*taps, 2, 3], seed=1)
    dy = tensor(getattr(tf.raw_ops, op)(input=x, filter=f, **options).shape, seed=2)
    check_plan(op, threshold, rounds=True, input=x, filter=f, **options)
    options |= {"out_backprop": dy, "rounds": True}
    check_plan(f"{op}BackpropInput{version}", threshold, input_sizes=shape, filter=f, **options)
    check_plan(f"{op}BackpropFilter{version}", threshold, input=x, filter_sizes=f.shape, **options)


@pytest.mark.parametrize("rank", [2, 3])
@settings(max_examples=20)
@given(st.data(), st.integers(200, 900))
def test_tiles_of_pooling(rank, data, threshold):
    shape, _, window, options = data.draw(windows(rank))
    name, x = "3D" * (rank == 3), tensor(shape)
    options["ksize"] = window
    y = getattr(tf.raw_ops, f"MaxPool{name}")(input=x, **options)
    dy = tensor(y.shape, seed=1)
    check_plan(f"MaxPool{name}", threshold, input=x, **options)
    check_plan(f"MaxPool{name}Grad", threshold, orig_input=x, orig_output=y, grad=dy, **options)
    options["rounds"] = True
    check_plan(f"AvgPool{name}", threshold, **{"input" if name else "value": x}, **options)
    check_plan(f"AvgPool{name}Grad", threshold, orig_input_shape=shape, grad=dy, **options)


def test_average_pooling_of_more_samples_than_cudnn_takes():
    x = tensor([65536 + 9, 2, 2, 1])
    with split_at(None) as events:
        got = tf.nn.avg_pool2d(x, 2, 2, "VALID")
    assert_close(got, tf.reduce_mean(x, [1, 2], keepdims=True))
    assert [event.op for event in events] == ["AvgPool"]


@pytest.mark.parametrize("in_index", [False, True])
def test_pooling_with_indices(in_index):
    x = tensor([9, 6, 6, 3])
    options = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "VALID"}
    options["include_batch_in_index"] = in_index
    check_plan("MaxPoolWithArgmax", 900, input=x, **options)
    y, chosen = tf.raw_ops.MaxPoolWithArgmax(input=x, **options)
    check_plan("MaxPoolGradWithArgmax", 900, input=x, grad=y, argmax=chosen, **options)
