"""The patched convolutions, pooling, normalization and dilation against the CPU's."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context

from compare import run_on, same_as_cpu

BFLOAT16 = tf.bfloat16.as_numpy_dtype


def values(*shape, dtype=np.float32, seed=0):
    """Small whole numbers, so that short sums of their products are exact in every type."""
    return np.random.default_rng(seed).integers(-2, 3, shape).astype(dtype)


def on_cpu(op, **arguments):
    return run_on("/CPU:0", op, arguments)[0]


def convolution_calls(op, x, f, **settings):
    """The arguments of a convolution and its two gradients, by op."""
    dy = values(*on_cpu(op, input=x, filter=f, **settings).shape, dtype=x.dtype, seed=2)
    version, settings = "V2" * (op == "Conv3D"), {"out_backprop": dy, **settings}
    return {
        op: {"input": x, "filter": f} | {k: v for k, v in settings.items() if v is not dy},
        f"{op}BackpropInput{version}": {"input_sizes": list(x.shape), "filter": f, **settings},
        f"{op}BackpropFilter{version}": {"input": x, "filter_sizes": list(f.shape), **settings},
    }


# Samples of 3x3x3 are cut into pieces that are not aligned, and those of 4x4x2 into views.
@pytest.mark.parametrize(
    ("op", "sample", "kernel", "stride", "padding", "dtype"),
    [
        ("Conv2D", (4, 4, 2), (3, 3, 2, 2), 1, "SAME", np.float32),
        ("Conv2D", (3, 3, 3), (2, 2, 3, 2), 1, "SAME", np.float16),
        ("Conv2D", (3, 3, 3), (2, 2, 3, 2), 2, "SAME", BFLOAT16),
        ("Conv2D", (9, 9, 3), (1, 1, 3, 2), 1, "VALID", np.float32),
        ("Conv2D", (3, 3, 3), (3, 3, 3, 2), 1, "VALID", np.float32),
        ("Conv3D", (3, 2, 3, 2), (2, 2, 2, 2, 3), 1, "SAME", np.float32),
        ("Conv3D", (4, 4, 4, 2), (1, 1, 1, 2, 3), 1, "VALID", np.float32),
        ("DepthwiseConv2dNative", (3, 3, 3), (2, 2, 3, 2), 1, "SAME", np.float32),
        ("DepthwiseConv2dNative", (4, 4, 1), (3, 3, 1, 2), 1, "SAME", np.float32),
    ],
)
def test_convolution_and_gradients(op, sample, kernel, stride, padding, dtype):
    x, f = values(7, *sample, dtype=dtype), values(*kernel, dtype=dtype, seed=1)
    strides = [1, *[stride] * (len(sample) - 1), 1]
    for name, arguments in convolution_calls(op, x, f, strides=strides, padding=padding).items():
        same_as_cpu(name, **arguments)


def test_convolution_in_nchw():
    x, f = values(7, 3, 3, 3), values(2, 2, 3, 2, seed=1)
    calls = convolution_calls("Conv2D", x, f, strides=[1, 1, 1, 1], padding="SAME")
    for op, arguments in calls.items():
        expected = on_cpu(op, **arguments)
        for name in {"input", "out_backprop"} & set(arguments):
            arguments[name] = arguments[name].transpose(0, 3, 1, 2)
        (got,) = run_on("/GPU:0", op, {**arguments, "data_format": "NCHW"})
        got = got if op == "Conv2DBackpropFilter" else got.transpose(0, 2, 3, 1)
        np.testing.assert_array_equal(got, expected)


def test_generic_convolution_with_a_pointwise_filter():
    x, f = values(7, 4, 4, 3), values(1, 1, 3, 5, seed=1)
    same_as_cpu("Conv", input=x, filter=f, strides=[1, 1, 1, 1], padding="VALID")


def test_filter_gradient_adds_its_pieces_in_float32():
    # In float16, 2048 + 1 is 2048.
    x = np.zeros((9, 8, 8, 1), np.float16)
    x[:, 0, 0, 0] = [2048, *[1] * 8]
    dy = np.ones((9, 7, 7, 1), np.float16)
    arguments = {"input": x, "filter_sizes": [2, 2, 1, 1], "out_backprop": dy}
    arguments |= {"strides": [1, 1, 1, 1], "padding": "VALID"}
    assert run_on("/GPU:0", "Conv2DBackpropFilter", arguments)[0][0, 0, 0, 0] == 2056


def test_fused_convolution():
    x, f, bias = values(7, 3, 3, 3), values(2, 2, 3, 4, seed=1), values(4, seed=2)

    @tf.function(input_signature=[tf.TensorSpec(x.shape)])
    def layer(images):
        return tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(images, f, 1, "SAME"), bias))

    tf.config.set_soft_device_placement(True)
    with tf.device("/GPU:0"), context.collect_graphs() as graphs:
        got = layer(x)
    assert "_FusedConv2D" in {node.op for graph in graphs for node in graph.node}
    plain = on_cpu("Conv2D", input=x, filter=f, strides=[1, 1, 1, 1], padding="SAME")
    np.testing.assert_array_equal(got, np.maximum(plain + bias, 0))


@pytest.mark.parametrize(
    ("op", "x", "f", "dy"),
    [
        ("Conv2DBackpropFilter", (2, 2, 2, 3), (3, 3, 3, 2), (2, 0, 0, 2)),
        ("Conv3DBackpropFilterV2", (0, 3, 3, 3, 2), (2, 2, 2, 2, 2), (0, 2, 2, 2, 2)),
        ("DepthwiseConv2dNativeBackpropFilter", (0, 3, 3, 2), (2, 2, 2, 1), (0, 2, 2, 2)),
    ],
)
def test_filter_gradient_of_nothing_is_zero(op, x, f, dy):
    arguments = {"input": values(*x), "filter_sizes": list(f), "out_backprop": values(*dy)}
    (got,) = run_on("/GPU:0", op, {**arguments, "strides": [1] * len(x), "padding": "VALID"})
    np.testing.assert_array_equal(got, np.zeros(f))


def test_input_gradient_of_an_empty_pooling_is_zero():
    arguments = {"orig_input_shape": [2, 2, 2, 3], "grad": values(2, 0, 0, 3)}
    arguments |= {"ksize": [1, 3, 3, 1], "strides": [1, 1, 1, 1], "padding": "VALID"}
    np.testing.assert_array_equal(
        run_on("/GPU:0", "AvgPoolGrad", arguments)[0], values(2, 2, 2, 3) * 0
    )


@pytest.mark.parametrize("rank", [2, 3])
def test_max_pooling_and_gradients(rank):
    shape = (7, *[3] * rank, 3)
    x = np.random.default_rng(0).permutation(np.prod(shape)).reshape(shape).astype(np.float32)
    op = "MaxPool" + "3D" * (rank == 3)
    settings = {"ksize": [1, *[2] * rank, 1], "strides": [1] * (rank + 2), "padding": "VALID"}
    same_as_cpu(op, input=x, **settings)
    y = on_cpu(op, input=x, **settings)
    same_as_cpu(f"{op}Grad", orig_input=x, orig_output=y, grad=values(*y.shape), **settings)
    same_as_cpu(f"{op}GradGrad", orig_input=x, orig_output=y, grad=values(*shape), **settings)


@pytest.mark.parametrize("whole", [False, True])
def test_max_pooling_with_argmax(whole):
    x = np.random.default_rng(0).random((4, 5, 5, 3), np.float32)
    settings = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
    settings["include_batch_in_index"] = whole
    same_as_cpu("MaxPoolWithArgmax", input=x, **settings)
    y, argmax = run_on("/CPU:0", "MaxPoolWithArgmax", {"input": x, **settings})
    same_as_cpu("MaxPoolGradWithArgmax", input=x, grad=y, argmax=argmax, **settings)


def test_average_pooling_of_a_batch_of_65536():
    settings = {"ksize": [1, 2, 1, 1], "strides": [1, 1, 1, 1], "padding": "VALID"}
    same_as_cpu("AvgPool", value=values(65536, 2, 1, 1), **settings)


@pytest.mark.parametrize("op", ["MaxPool", "MaxPool3D"])
def test_max_pooling_of_a_batch_of_65536(op):
    ones = [1] * (op == "MaxPool3D")
    x = values(65536, 2, 1, *ones, 2) + np.float32([[0], [0.5]]).reshape(2, 1, *ones, 1)
    settings = {"ksize": [1, 2, 1, *ones, 1], "strides": [1, 1, 1, *ones, 1], "padding": "VALID"}
    y = on_cpu(op, input=x, **settings)
    same_as_cpu(f"{op}Grad", orig_input=x, orig_output=y, grad=values(*y.shape), **settings)
    settings["ksize"] = [1, 1, 2, 1, *ones]
    settings["data_format"] = "NCDHW" if ones else "NCHW"
    (got,) = run_on("/GPU:0", op, {"input": np.moveaxis(x, -1, 1), **settings})
    np.testing.assert_array_equal(np.moveaxis(got, 1, -1), y)


def test_lrn_of_a_batch_of_65536():
    x = values(65536, 1, 1, 6)
    same_as_cpu("LRN", 1e-5, input=x, depth_radius=2)
    arguments = {"input_image": x, "output_image": on_cpu("LRN", input=x, depth_radius=2)}
    same_as_cpu("LRNGrad", 1e-5, input_grads=values(*x.shape, seed=1), depth_radius=2, **arguments)


def test_pooling_refuses_a_dimension_above_int32():
    arguments = {"input": values(0, 1, 1, 1).reshape(0, 2**32 + 4, 1, 1), "padding": "VALID"}
    arguments |= {"ksize": [1, 1, 1, 1], "strides": [1, 1, 1, 1]}
    with pytest.raises(tf.errors.InvalidArgumentError, match="MaxPool: dimension 1 of input"):
        run_on("/GPU:0", "MaxPool", arguments)


def statistics(depth):
    names = "scale", "offset", "mean", "variance"
    return {name: np.abs(values(depth, seed=i)) + 1 for i, name in enumerate(names)}


@pytest.mark.parametrize(
    ("shape", "layout"),
    [((5, 4, 4, 3), "NHWC"), ((5, 3, 4, 4), "NCHW"), ((65536, 1, 1, 3), "NHWC")],
)
def test_batch_norm_inference(shape, layout):
    arguments = {"x": values(*shape), **statistics(3), "data_format": layout, "is_training": False}
    expected = on_cpu("FusedBatchNormV3", **arguments)
    got = run_on("/GPU:0", "FusedBatchNormV3", arguments)[0]
    np.testing.assert_allclose(got, expected, 1e-5, 1e-5)


def test_batch_norm_refuses_to_train_on_a_batch_that_cudnn_cannot_take():
    with pytest.raises(tf.errors.ResourceExhaustedError, match=r"\[880802,1,1,1\].*880801"):
        run_on("/GPU:0", "FusedBatchNormV3", {"x": values(880802, 1, 1, 1), **statistics(1)})


def test_lrn_of_nothing():
    x = values(0, 3, 3, 4)
    assert run_on("/GPU:0", "LRN", {"input": x})[0].shape == x.shape
    arguments = {"input_grads": x, "input_image": x, "output_image": x}
    assert run_on("/GPU:0", "LRNGrad", arguments)[0].shape == x.shape


def test_dilation_and_gradients():
    random = np.random.default_rng(0)
    x, f = random.random((3, 7, 6, 2), np.float32), random.random((2, 3, 2), np.float32)
    arguments = {"input": x, "filter": f, "padding": "SAME"}
    arguments |= {"strides": [1, 2, 1, 1], "rates": [1, 1, 2, 1]}
    same_as_cpu("Dilation2D", **arguments)
    for op in ("Dilation2DBackpropInput", "Dilation2DBackpropFilter"):
        same_as_cpu(op, out_backprop=values(3, 4, 6, 2), **arguments)


def test_rnn_refuses_an_empty_state():
    state = values(1, 2, 0)
    arguments = {"input": values(3, 2, 4), "input_h": state, "input_c": state, "params": values(0)}
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"input_h \[1,2,0\] must not be"):
        run_on("/GPU:0", "CudnnRNN", arguments)


def test_ctc_refuses_empty_inputs():
    arguments = {
        "inputs": values(0, 2, 4),
        "labels_indices": np.zeros((0, 2), np.int64),
        "labels_values": np.zeros(0, np.int32),
        "sequence_length": np.zeros(2, np.int32),
    }
    with pytest.raises(tf.errors.InvalidArgumentError, match="max_time and num_classes"):
        run_on("/GPU:0", "CTCLossV2", arguments)
