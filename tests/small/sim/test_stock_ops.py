"""Stock GPU ops on small tensors agree with the CPU: the simulator's test of itself."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

import elementwise_calls
from on_device import TOLERANCE, assert_close
from tf_int64_sim import library

_random = np.random.default_rng(0)


def real(*shape):
    return _random.normal(size=shape).astype(np.float32)


matrix, cube, images, volumes = real(37, 70), real(5, 33, 9), real(3, 8, 8, 4), real(2, 4, 5, 6, 3)
ids, rows = np.sort(_random.integers(9, size=37)), np.array([3, 0, 36, 7])
channels, ones = real(4), [1, 1, 1, 1]
pool = {"ksize": [1, 3, 3, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
pool_3d = {"ksize": [1, 2, 2, 2, 1], "strides": [1, 1, 2, 2, 1], "padding": "VALID"}
seed = {"shape": [1000], "seed": [1, 2]}

CALLS = {
    **{op: {"input": cube, "axis": 1} for op in ("Sum", "Mean", "Max", "Min", "Prod")},
    **{op: {"input": matrix > 2, "axis": 0} for op in ("All", "Any")},
    **{op: {"input": matrix, "dimension": 1} for op in ("ArgMax", "ArgMin")},
    **{op: {"x": matrix, "axis": 1} for op in ("Cumsum", "Cumprod")},
    **{op: {"logits": matrix} for op in ("Softmax", "LogSoftmax")},
    **{
        op: {"images": images, "size": [11, 5]}
        for op in ("ResizeBilinear", "ResizeNearestNeighbor")
    },
    "AddN": {"inputs": [matrix, 2 * matrix, -matrix]},
    "AvgPool": {"value": images, **pool},
    "LRN": {"input": images, "depth_radius": 1, "alpha": 0.5, "beta": 0.75},
    "LRNGrad": {
        "input_grads": -images,
        "input_image": images,
        "output_image": images[::-1],
        "depth_radius": 1,
    },
    "AvgPool3D": {"input": volumes, **pool_3d},
    "BiasAdd": {"value": images, "bias": channels},
    "BiasAddGrad": {"out_backprop": images},
    "BroadcastTo": {"input": channels, "shape": [9, 4]},
    "Cast": {"x": 100 * matrix, "DstT": tf.bfloat16},
    "ConcatV2": {"values": [matrix, matrix], "axis": 1},
    "DepthToSpace": {"input": images, "block_size": 2},
    "DepthwiseConv2dNative": {
        "input": images,
        "filter": real(3, 3, 4, 2),
        "strides": ones,
        "padding": "SAME",
    },
    "Dilation2D": {
        "input": images,
        "filter": real(3, 3, 4),
        "strides": ones,
        "rates": ones,
        "padding": "SAME",
    },
    "GatherNd": {"params": matrix, "indices": rows[:, None]},
    "GatherV2": {"params": matrix, "indices": rows, "axis": 1},
    "L2Loss": {"t": matrix},
    "MatrixBandPart": {"input": matrix, "num_lower": 2, "num_upper": 3},
    "MaxPool": {"input": images, **pool},
    "MaxPool3D": {"input": volumes, **pool_3d},
    "MirrorPad": {"input": matrix, "paddings": [[1, 2], [3, 0]], "mode": "REFLECT"},
    "OneHot": {"indices": rows, "depth": 40, "on_value": 2.0, "off_value": -1.0},
    "Pad": {"input": matrix, "paddings": [[1, 2], [3, 0]]},
    "ReverseV2": {"tensor": cube, "axis": [1]},
    "ScatterNd": {"indices": rows[:, None], "updates": matrix[:4], "shape": np.array([37, 70])},
    "SegmentSum": {"data": matrix, "segment_ids": ids},
    "Slice": {"input": cube, "begin": [1, 2, 3], "size": [2, 20, 4]},
    "SoftmaxCrossEntropyWithLogits": {"features": matrix, "labels": np.abs(matrix)},
    "SpaceToDepth": {"input": images, "block_size": 2},
    "SparseSoftmaxCrossEntropyWithLogits": {"features": matrix, "labels": ids},
    "Split": {"axis": 1, "value": matrix, "num_split": 7},
    "StatelessRandomNormal": seed,
    "StatelessRandomUniform": seed,
    "Tile": {"input": cube, "multiples": [2, 1, 3]},
    "TopKV2": {"input": matrix, "k": 5},
    "Transpose": {"x": cube, "perm": [2, 0, 1]},
    "Unique": {"x": _random.integers(50, size=3000)},
    "UnsortedSegmentSum": {"data": matrix, "segment_ids": ids, "num_segments": 9},
    "Where": {"condition": real(90, 200) > 0},
} | {op: elementwise_calls.arguments(op, [(41, 23)]) for op in elementwise_calls.OPS}


def assert_agree(call, arguments, tolerance, dtype=None):
    """With a `dtype`, the GPU computes in it, and the CPU in float64 or float32."""
    with tf.device("/CPU:0"):
        expected = tf.nest.flatten(call(*arguments))
    with tf.device("/GPU:0"):
        got = tf.nest.flatten(call(*(tf.cast(x, dtype) if dtype else x for x in arguments)))
    for one, other in zip(got, expected, strict=True):
        with tf.device("/CPU:0"):
            assert_close(tf.cast(one, other.dtype), other, tolerance)


@pytest.mark.parametrize("op", CALLS)
def test_op(op):
    assert_agree(lambda: getattr(tf.raw_ops, op)(**CALLS[op]), [], 2e-5)


def test_those_are_over_100_ops_with_a_gpu_kernel():
    registered = kernels.get_all_registered_kernels().kernel
    assert set(CALLS) <= {kernel.op for kernel in registered if kernel.device_type == "GPU"}
    assert len(CALLS) >= 100


def with_gradients(forward):
    def call(*inputs):
        inputs = [tf.convert_to_tensor(x) for x in inputs]
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            y = forward(*inputs)
        weights = np.random.default_rng(1).integers(-2, 3, y.shape)
        return y, tape.gradient(y, inputs, tf.constant(weights, y.dtype))

    return call


def grid(*shape):
    """Distinct values that every floating-point type holds exactly, or as many as there are."""
    return (
        ((_random.permutation(np.prod(shape)) % 251 - 125) / 64).astype(np.float32).reshape(shape)
    )


def batch_norm(x, scale, offset, **options):
    statistics = tf.cast(scale, tf.float32), tf.cast(offset, tf.float32)
    if not options.get("is_training", True):
        statistics += statistics[1], tf.abs(statistics[0]) + 1
    return tf.compat.v1.nn.fused_batch_norm(x, *statistics, **options)[0]


image, small_image, vector = grid(3, 9, 8, 4), grid(2, 5, 6, 4), grid(4)
LIBRARY_CALLS = {
    "matmul": (tf.matmul, grid(9, 1100), grid(1100, 7)),
    "matmul transposed": (lambda a, b: tf.matmul(a, b, True, True), grid(5, 1030), grid(6, 5)),
    "matrix times vector": (tf.matmul, grid(9, 12), grid(12, 1)),
    "batched matmul": (tf.matmul, grid(3, 4, 5), grid(3, 5, 6)),
    "broadcast matmul": (tf.matmul, grid(2, 1, 4, 5), grid(1, 3, 5, 6)),
    "convolution": (lambda x, f: tf.nn.conv2d(x, f, 1, "SAME"), image, grid(3, 3, 4, 6)),
    "narrowing convolution": (lambda x, f: tf.nn.conv2d(x, f, 1, "VALID"), image, grid(3, 2, 4, 2)),
    "strided convolution": (lambda x, f: tf.nn.conv2d(x, f, 2, "SAME"), image, grid(3, 3, 4, 2)),
    "3D convolution": (
        lambda x, f: tf.nn.conv3d(x, f, [1] * 5, "SAME"),
        grid(2, 3, 4, 5, 3),
        grid(3, 3, 3, 3, 2),
    ),
    "max pooling": (lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME"), small_image),
    "average pooling": (lambda x: tf.nn.avg_pool2d(x, 3, 2, "SAME"), small_image),
    "batch norm": (batch_norm, image, vector, vector),
    "batch norm, NCHW": (
        lambda *x: batch_norm(*x, data_format="NCHW"),
        grid(3, 4, 5, 6),
        vector,
        vector,
    ),
    "batch norm, inference": (lambda *x: batch_norm(*x, is_training=False), image, vector, vector),
}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("name", LIBRARY_CALLS)
def test_cublas_and_cudnn_with_gradients(name, dtype):
    forward, *inputs = LIBRARY_CALLS[name]
    assert_agree(with_gradients(forward), inputs, TOLERANCE[dtype], dtype)


@pytest.mark.parametrize("dtype", [np.float64, np.complex64, np.complex128])
def test_wide_and_complex_products(dtype):
    a, b = (
        x + 1j * x[::-1] if np.dtype(dtype).kind == "c" else x for x in (real(5, 9), real(5, 7))
    )
    product = with_gradients(lambda a, b: tf.matmul(a, b, adjoint_a=True))
    assert_agree(product, [a.astype(dtype), b.astype(dtype)], 100 * np.finfo(dtype).eps)


def test_dilated_grouped_and_double_convolution():
    x = real(2, 9, 9, 4)
    assert_agree(
        lambda x, f: tf.nn.conv2d(x, f, 1, "SAME", dilations=2), [x, real(3, 3, 4, 2)], 2e-3
    )
    assert_agree(lambda x, f: tf.nn.conv2d(x, f, 1, "SAME"), [x, real(3, 3, 2, 6)], 2e-3)
    double = [x.astype(float), real(3, 3, 4, 2).astype(float)]
    assert_agree(with_gradients(lambda x, f: tf.nn.conv2d(x, f, 1, "SAME")), double, 1e-13)


def test_batch_norm_updates_its_running_statistics():
    def call(x):
        statistics = vector, vector, vector, np.abs(vector)
        return tf.compat.v1.nn.fused_batch_norm(x, *statistics, exponential_avg_factor=0.25)

    assert_agree(call, [image], 1e-5)


FUSED = {
    "product": (
        lambda a, b, c: tf.nn.relu(tf.nn.bias_add(a @ b, c)),
        grid(8, 16),
        grid(16, 4),
        vector,
    ),
    "convolution": (
        lambda x, f, c: tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, f, 1, "SAME"), c)),
        image,
        grid(3, 3, 4, 4),
        vector,
    ),
    "batch norm": (
        with_gradients(lambda x, z, c: tf.nn.relu(batch_norm(x, c, c) + z)),
        image,
        image[::-1],
        vector,
    ),
}


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("name", FUSED)
def test_what_grappler_fuses(name, dtype):
    forward, *inputs = FUSED[name]
    assert_agree(
        lambda *x: tf.function(forward, autograph=False)(*x), inputs, TOLERANCE[dtype], dtype
    )


@pytest.mark.parametrize("name", ["matmul", "convolution"])
def test_tf32_rounds_unless_it_is_turned_off(name):
    if name == "matmul" and library.tensorflow_release() < (2, 16):
        pytest.skip("this release does not ask cuBLAS for TF32 in a single product")
    forward, *inputs = LIBRARY_CALLS[name]
    inputs = [real(5, *x.shape[1:]) if i == 0 else real(*x.shape) for i, x in enumerate(inputs)]
    with pytest.raises(AssertionError):
        assert_agree(forward, inputs, 1e-5)
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:  # Another batch, because the autotuner's choice for a shape is kept.
        assert_agree(forward, [inputs[0][:4], inputs[1]], 1e-5)
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(True)


def test_a_subnormal_double_is_not_flushed():
    with tf.device("/GPU:0"):
        product = tf.constant([2.0**-1070, 2.0**-1000], tf.float64) * [2.0**100, 2.0**-70]
    assert product.numpy().tolist() == [2.0**-970, 2.0**-1070]
