"""Our lowerings and rewrites for XLA, at a lowered threshold, against the CPU's kernels."""

import numpy as np
import pytest
import tensorflow as tf

from on_device import TOLERANCE, assert_close, split_at, tensor

raw = tf.raw_ops


def compare(call, *inputs, ops, threshold=600, tolerance=TOLERANCE["float32"]):
    """`ops` are those whose calls the package must have changed."""
    with tf.device("/CPU:0"):
        expected = call(*(tf.identity(x) for x in inputs))
    with split_at(threshold) as events:
        got = tf.function(lambda *x: call(*x), jit_compile=True, autograph=False)(*inputs)
    for ours, right in zip(tf.nest.flatten(got), tf.nest.flatten(expected), strict=True):
        assert_close(ours, right, tolerance)
    assert set(ops.split()) <= {event.op for event in events}


def with_gradients(call):
    def step(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            y = call(*inputs)
        return y, *tape.gradient(y, inputs, tf.round(y * 0.3) % 3)

    return step


def zero():
    """An int32 that XLA can't know. It would take an argument for a constant."""
    return tf.random.uniform([], 0, 1, tf.int32)


def ids(x, among):
    return tf.cast(abs(x), tf.int32) % among


#: The op, the call, and the shape and type of its input.
LONG_AXES = {
    "integer mean": ("Mean", lambda x: tf.reduce_mean(x * 999 - 3000, 1), [3, 700], "int64"),
    "split": ("Split", lambda x: tf.split(x, 2, -1), [2, 700], "float16"),
    "uneven split": ("SplitV", lambda x: tf.split(x, [5, -1, 0, 90], 1), [2, 700], "float16"),
    "band": ("MatrixBandPart", lambda x: tf.linalg.band_part(x, 1, 650), [2, 4, 700], "float32"),
    "half band": ("MatrixBandPart", lambda x: tf.linalg.band_part(x, -1, 0), [700, 3], "float32"),
    "roll": ("Roll", lambda x: tf.roll(x, [1, zero() - 705], [0, 1]), [2, 700], "float16"),
    "index": ("StridedSlice", lambda x: x[:, zero() - 2], [2, 700], "float16"),
    "row": ("StridedSlice", lambda x: x[zero() + 1], [2, 700], "float16"),
    "indices among ranges": (
        "StridedSlice",
        lambda x: x[None, zero() - 1, ..., 600:3:-2, 1, None, zero() + 2],
        [2, 2, 700, 2, 3],
        "float16",
    ),
    "slice": ("Slice", lambda x: tf.slice(x, [zero() + 650], [7]), [700], "float16"),
    "to bool": ("ToBool", lambda x: raw.ToBool(input=x), [30, 30], "float32"),
    "segment's row": (
        "UnsortedSegmentMax",
        lambda x: tf.math.unsorted_segment_max(x, [[1, 0], [1, -1]], 2),
        [2, 2, 1, 700],
        "float32",
    ),
    "int32 segments": (
        "UnsortedSegmentSum",
        lambda x: tf.math.unsorted_segment_sum(x, ids(x, 3), 3),
        [700],
        "int32",
    ),
    "int32 bins": (
        "DenseBincount",
        lambda x: raw.DenseBincount(input=ids(x, 5), size=5, weights=x),
        [700],
        "int32",
    ),
    "partition": (
        "DynamicPartition",
        lambda x: tf.dynamic_partition(x, ids(x[..., 0], 3), 4),
        [6, 10, 12],
        "float16",
    ),
}


@pytest.mark.parametrize("name", LONG_AXES)
def test_a_long_axis(name):
    op, call, shape, dtype = LONG_AXES[name]
    compare(call, tensor(shape, dtype), ops=op, tolerance=0)


def test_an_int32_total_that_would_wrap_raises():
    total = tf.function(lambda x: tf.math.unsorted_segment_sum(x, x * 0, 1), jit_compile=True)
    with split_at(600), pytest.raises(tf.errors.OpError, match="can't hold 2,936,012,800"):
        total(tf.fill([700], 2**22))


@pytest.mark.parametrize(
    ("op", "shape"),
    [("FFT", [2, 23 * 31]), ("IFFT", [1024]), ("FFT2D", [700, 2]), ("IFFT3D", [2, 3, 650])],
)
def test_a_long_transform_goes_by_its_factors(op, shape):
    x = tf.complex(tensor(shape), tensor(shape, seed=1))
    compare(lambda x: getattr(raw, op)(input=x), x, ops=op)


@pytest.mark.parametrize(("find", "axis"), [(tf.math.approx_max_k, -1), (tf.math.approx_min_k, 0)])
def test_approximate_top_k(find, axis):
    x = np.random.default_rng(0).permutation(720).reshape(9, 10, 8).astype(np.float32)
    with split_at(600) as events:
        values, places = tf.function(lambda x: find(x, 2, axis), jit_compile=True)(tf.constant(x))
    best = np.argsort(-x if find is tf.math.approx_max_k else x, axis).take([0, 1], axis)
    np.testing.assert_array_equal(places, best)
    np.testing.assert_array_equal(values, np.take_along_axis(x, best, axis))
    assert {(event.op, event.kind) for event in events} == {("ApproxTopK", "rows")}


def test_batch_norm_with_a_large_channel():
    def normalize(x, scale, offset):
        y, mean, variance = tf.compat.v1.nn.fused_batch_norm(x, scale, offset)
        return y + tf.stop_gradient(mean + variance)

    inputs = tensor([7, 10, 10, 2]) + 3, tf.constant([3.0, -7.0]), tf.constant([1.0, 2.0])
    compare(with_gradients(normalize), *inputs, ops="FusedBatchNormV3 FusedBatchNormGradV3")


#: The call, and the shapes of the images and the filter.
FILTERS = {
    "dense": (lambda x, f: tf.nn.conv2d(x, f, 1, "SAME"), [2, 4, 4, 20], [1, 2, 20, 20]),
    "depthwise": (
        lambda x, f: tf.nn.depthwise_conv2d(x, f, [1] * 4, "SAME"),
        [1, 2, 2, 100],
        [2, 2, 100, 2],
    ),
}


@pytest.mark.parametrize("name", FILTERS)
def test_a_convolution_whose_filter_and_result_are_both_large(name):
    convolve, *shapes = FILTERS[name]
    inputs = [tensor(shape, seed=seed) for seed, shape in enumerate(shapes)]
    op = "Conv2D" if name == "dense" else "DepthwiseConv2dNative"
    compare(with_gradients(convolve), *inputs, ops=f"{op} {op}BackpropInput {op}BackpropFilter")


def kept(x):
    """Some of the rows, as many as the data says."""
    return tf.boolean_mask(x, tf.reshape(x, [x.shape[0], -1])[:, 0] > -4)


#: Calls on a batch whose length depends on data.
MASKED = {
    "_Retval": (lambda x: (x, tf.transpose(x, [1, 0, 2]), x[:0]), [30, 5, 6]),
    "Reshape": (lambda x: (tf.reshape(x, [-1, 8]), tf.reshape(x, [1, -1, 2])), [30, 4, 6]),
    "RFFT": (tf.signal.rfft, [30, 32]),
    "TopKV2": (lambda x: tf.math.top_k(x, 3).values, [30, 32]),
    "MatrixInverse": (lambda x: tf.linalg.inv(x + 40 * tf.eye(4)), [50, 4, 4]),
    "Igamma": (lambda x: tf.math.igamma(2.0, abs(x)), [30, 32]),
    "SparseSoftmaxCrossEntropyWithLogits": (
        lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(
            ids(x[:, 1], 9), tf.cast(x, "half")
        ),
        [6, 700],
    ),
}


@pytest.mark.parametrize("op", MASKED)
def test_a_batch_whose_length_depends_on_data(op):
    call, shape = MASKED[op]
    compare(lambda x: call(kept(x)), tensor(shape), ops=op, tolerance=TOLERANCE["float16"])


def test_such_a_batch_takes_an_int64_shape():
    def regroup(x):
        y = kept(x)
        return tf.reshape(y, tf.stack([tf.shape(y, tf.int64)[0], 2, 3]))

    compare(regroup, tensor([9, 6]), ops="")


def test_a_convolution_of_such_a_batch():
    step = with_gradients(lambda x, f: tf.nn.conv2d(x, f, 1, "SAME"))
    ops = "Conv2D Conv2DBackpropInput Conv2DBackpropFilter"
    compare(lambda x, f: step(kept(x), f), tensor([8, 5, 5, 4]), tensor([3, 3, 4, 2]), ops=ops)


def test_a_masked_result_on_the_second_gpu():
    device = tf.config.list_logical_devices("GPU")[-1].name
    x = tensor([30, 32], device=device)
    with split_at(600), tf.device(device):
        got = tf.function(kept, jit_compile=True)(x)
    np.testing.assert_array_equal(got, x.numpy()[x.numpy()[:, 0] > -4])
