"""Calls of which even one row, column, sample or filter is large."""

import numpy as np
import pytest
import tensorflow as tf

from children import on_gpu
from on_device import assert_close, check_plan, split_at, tensor
from tf_int64_verify import availability, run_op
from tf_int64_verify.cases import CASES

CROSS_ENTROPY = "SoftmaxCrossEntropyWithLogits"


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    ("logits", "labels"), [((3, 301), (3, 301)), ((3, 301), (1, 301)), ((1, 1), (2, 301))]
)
def test_cross_entropy_of_long_rows(logits, labels, dtype):
    features, labels = tensor(logits, dtype), tf.abs(tensor(labels, dtype, 1)) / 1024
    with split_at(200) as events:
        got = tf.raw_ops.SoftmaxCrossEntropyWithLogits(features=features, labels=labels)
    with tf.device("/CPU:0"):
        wide = {"features": tf.cast(features, "float64"), "labels": tf.cast(labels, "float64")}
        expected = tf.raw_ops.SoftmaxCrossEntropyWithLogits(**wide)
    assert [event.op for event in events] == [CROSS_ENTROPY]
    for ours, right in zip(got, expected, strict=True):
        assert_close(ours, tf.cast(right, dtype), 2**-9 if dtype == "float16" else 1e-5)


@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_sparse_cross_entropy_of_long_rows(index_type):
    labels = tf.constant([0, 300, 177, -1, 301], index_type)
    check_plan(f"Sparse{CROSS_ENTROPY}", 200, rounds=True, features=tensor([5, 301]), labels=labels)


@pytest.mark.parametrize("k", [0, 1, 40, 150, 301])
def test_in_top_k_of_long_rows(k):
    x = tensor([7, 301]).numpy()
    x[1, 299], x[2, 0] = np.nan, -np.inf
    targets = tf.constant([0, 5, 5, 300, int(x[4].argmax()), 100, 200])
    check_plan("InTopKV2", 200, predictions=tf.constant(x), targets=targets, k=tf.constant(k))


def test_a_target_out_of_range_is_in_no_top_k():
    x = tensor([3, 301])
    with split_at(200):
        assert tf.math.in_top_k([-1, 301, 0], x, 301).numpy().tolist() == [False, False, True]


@pytest.mark.parametrize("counts_batch", [False, True])
@pytest.mark.parametrize(("padding", "size", "stride"), [("SAME", 3, 2), ("VALID", 2, 1)])
@pytest.mark.parametrize("threshold", [1500, 5000])
def test_pooling_with_indices_and_its_gradients(threshold, padding, size, stride, counts_batch):
    x = tensor([4, 23, 29, 3])
    window = {"ksize": [1, size, size, 1], "strides": [1, stride, stride, 1], "padding": padding}
    common = window | {"input": x, "include_batch_in_index": counts_batch}
    check_plan("MaxPoolWithArgmax", threshold, **common)
    argmax = tf.raw_ops.MaxPoolWithArgmax(**common).argmax
    common["argmax"] = argmax
    check_plan("MaxPoolGradWithArgmax", threshold, grad=tensor(argmax.shape, seed=1), **common)
    check_plan("MaxPoolGradGradWithArgmax", threshold, grad=tensor(x.shape, seed=1), **common)


def test_a_window_without_a_maximum_has_the_same_index_in_every_piece():
    window = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "VALID"}
    x = tf.fill([40, 4, 4, 1], -np.inf)
    check_plan("MaxPoolWithArgmax", 200, input=x, include_batch_in_index=True, **window)


@pytest.mark.parametrize(
    ("op", "slots", "scalars"),
    [
        ("AdagradV2", "accum", "lr epsilon"),
        ("Adadelta", "accum accum_update", "lr rho epsilon"),
        ("Ftrl", "accum linear", "lr l1 l2 lr_power"),
        ("KerasMomentum", "accum", "lr momentum"),
        ("ProximalAdagrad", "accum", "lr l1 l2"),
    ],
)
def test_a_sparse_update_of_long_rows(op, slots, scalars):
    variables = ["var", *slots.split()]
    arguments = {x: tf.abs(tensor([5, 7, 43], seed=i)) + 1 for i, x in enumerate(variables)}
    arguments |= {x: tf.constant(-0.5 if x == "lr_power" else 0.25) for x in scalars.split()}
    arguments |= {"grad": tensor([4, 7, 43], seed=9), "indices": tf.constant([3, 5, 0, 1])}
    check_plan(f"ResourceSparseApply{op}", 200, variables=variables, **arguments)


def sorted_ids(kind, dtype="int32"):
    """Of 700 entries: some segments are empty, and one is longer than a stretch."""
    random = np.random.default_rng(0)
    few = np.concatenate(
        [random.integers(1, 9, 200), np.full(400, 11), random.integers(14, 30, 100)]
    )
    return tf.constant(np.sort(few if kind == "long" else random.integers(2, 1500, 700)), dtype)


@pytest.mark.parametrize("kind", ["long", "many"])
@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        *((f"Segment{name}", "float32") for name in ("Sum", "Prod", "Min", "Max", "Mean")),
        *(("SegmentSum", "float16"), ("SegmentMax", "float16"), ("SegmentMean", "float64")),
    ],
)
def test_sorted_segments_of_long_columns(op, dtype, kind):
    data = tensor([700, 2], dtype)
    data = tf.sign(data + 0.5) if op == "SegmentProd" else data
    check_plan(op, 600, rounds=op == "SegmentMean", data=data, segment_ids=sorted_ids(kind))


def test_a_long_segment_in_float16_is_rounded_once():
    data, ids = tf.concat([[2048], tf.ones([2000], "float16") / 2], 0), tf.zeros([2001], "int64")
    with split_at(120):
        assert tf.math.segment_sum(data, ids).numpy().tolist() == [3048]


def test_ids_that_fall_between_two_stretches_are_rejected():
    data, ids = tensor([700]), tf.constant([5] * 350 + [1] * 349 + [6])
    with split_at(600), pytest.raises(tf.errors.InvalidArgumentError, match="not increasing"):
        tf.math.segment_sum(data, ids)


@pytest.mark.parametrize("kind", ["long", "many"])
@pytest.mark.parametrize("name", ["Sum", "Mean", "SqrtN"])
def test_sparse_segments_of_long_columns_and_their_gradients(name, kind):
    ids, op = sorted_ids(kind, "int64"), f"SparseSegment{name}"
    indices = tf.constant(np.random.default_rng(1).integers(0, 40, 700), "int32")
    common = {"indices": indices, "segment_ids": ids, "rounds": name != "Sum"}
    check_plan(op, 650, data=tensor([50, 2]), **common)
    check_plan(f"{op}WithNumSegments", 650, data=tensor([50, 2]), num_segments=1600, **common)
    gradient = tensor([int(ids[-1]) + 1, 2])
    check_plan(f"{op}Grad", 650, grad=gradient, output_dim0=50, **common)
    if not availability.obstacle(CASES[f"{op}GradV2/float16"]):
        check_plan(f"{op}GradV2", 650, grad=gradient, dense_output_dim0=50, **common)
        common["indices"] *= 37
        check_plan(f"{op}GradV2", 650, grad=gradient, dense_output_dim0=2000, **common)


@pytest.mark.parametrize("adjoint_a", [False, True])
@pytest.mark.parametrize("adjoint_b", [False, True])
@pytest.mark.parametrize(
    ("rows", "inner", "dtype"), [(900, 7, "float16"), (9, 900, "float32"), (900, 900, "complex64")]
)
def test_sparse_times_dense_of_long_columns(rows, inner, dtype, adjoint_a, adjoint_b):
    indices = np.random.default_rng(0).integers(0, [rows, inner], [50, 2])
    indices[7, 0], indices[9, 1] = rows, inner  # The one is skipped, and the other gives NaN.
    order = slice(None, None, -1 if adjoint_a else 1)
    values, b = tensor([50], dtype), tensor([3, inner] if adjoint_b else [inner, 3], dtype, 1)
    if dtype == "complex64":
        values, b = values * (1 + 2j), b * (3 - 1j)
    check_plan(
        "SparseTensorDenseMatMul",
        800,
        a_indices=tf.constant(indices[:, order]),
        a_values=values,
        a_shape=[rows, inner][order],
        b=b,
        adjoint_a=adjoint_a,
        adjoint_b=adjoint_b,
    )


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("transposes", [False, True])
def test_a_fused_product_with_a_long_inner_axis(transposes, dtype):
    a, b = (tf.sign(tensor(x[:: -1 if transposes else 1], dtype)) for x in ([3, 700], [700, 8]))
    bias = tensor([8], dtype, 2)

    settings = {"transpose_a": transposes, "transpose_b": transposes}
    arguments = {"a": a, "b": b, "args": [bias], "fused_ops": ["BiasAdd", "Relu"], **settings}
    with split_at(500) as events:
        [got] = tf.function(lambda x: run_op.apply("_FusedMatMul", x), autograph=False)(arguments)
    a, b = (x.numpy().T if transposes else x.numpy() for x in (a, b))
    np.testing.assert_array_equal(got, np.maximum(a @ b + bias.numpy(), 0))
    assert [(event.op, event.kind) for event in events] == [("_FusedMatMul", "product")]


#: The filter's shape, and the channels of the images and of the results.
FILTERS = {
    "dense": ("Conv2D", [3, 3, 40, 50], 40, 50),
    "wide groups": ("Conv2D", [3, 3, 20, 96], 40, 96),
    "narrow groups": ("Conv2D", [3, 3, 4, 512], 512, 512),
    "depthwise": ("DepthwiseConv2dNative", [3, 3, 640, 3], 640, 1920),
    "multiplier": ("DepthwiseConv2dNative", [3, 3, 2, 1000], 2, 2000),
}


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_a_large_filter_is_cut_along_its_channels(layout, name):
    op, shape, inputs, outputs = FILTERS[name]
    x, dy = (
        tensor([2, side, side, count] if layout == "NHWC" else [2, count, side, side], seed=side)
        for side, count in ((4, inputs), (2, outputs))
    )
    common = {"strides": [1] * 4, "padding": "VALID", "data_format": layout}
    w, sizes = tensor(shape), x.shape.as_list()
    calls = {
        op: {"input": x, "filter": w},
        f"{op}BackpropInput": {"input_sizes": sizes, "filter": w, "out_backprop": dy},
        f"{op}BackpropFilter": {"input": x, "filter_sizes": shape, "out_backprop": dy},
    }
    for each, arguments in calls.items():
        [event] = check_plan(each, 16_384, **arguments, **common)
        # A part that is not contiguous is written by our copy kernel, which notes its place too.
        assert len(set(event.cuts)) > 1, each


def test_a_fused_convolution_cuts_its_bias_with_its_filter():
    x, w, bias = tensor([2, 4, 4, 40]), tensor([3, 3, 40, 50], seed=1), tensor([50], seed=2)

    def layer(x, w, bias):
        return tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, w, 1, "VALID"), bias))

    with split_at(16_384) as events:
        got = tf.function(layer, autograph=False)(x, w, bias)
    assert_close(got, layer(x, w, bias))
    assert [event.op for event in events] == ["_FusedConv2D"] and len(set(events[0].cuts)) > 1


def test_a_large_sample_among_several_batch_axes():
    x, w = tensor([2, 2, 21, 23, 2]), tensor([3, 3, 2, 2], seed=1)
    common = {"strides": [1] * 4, "padding": "SAME", "dilations": [1] * 4, "batch_dims": 2}
    [event] = check_plan("Conv", 900, input=x, filter=w, **common)
    assert len(set(event.cuts)) > 4


@pytest.mark.parametrize(
    ("op", "images", "filters", "results"),
    [
        ("Conv2D", [2, 3, 2, 5000], [2, 2, 5000, 2], [2, 2, 1, 2]),
        ("Conv2DBackpropFilter", [2, 3, 2, 5000], [2, 2, 5000, 2], [2, 2, 1, 2]),
        ("Conv2DBackpropInput", [2, 3, 2, 2], [2, 2, 2, 5000], [2, 2, 1, 5000]),
        ("DepthwiseConv2dNativeBackpropInput", [2, 3, 2, 2], [2, 2, 2, 5000], [2, 2, 1, 10000]),
    ],
)
def test_a_filter_whose_one_channel_is_large(op, images, filters, results):
    dtype = "float32" if "Depthwise" in op else "float16"  # Its stock kernel adds in float16.
    x, f, dy = (tensor(shape, dtype, seed) for seed, shape in enumerate([images, filters, results]))
    if op.endswith("Input"):
        inputs = {"input_sizes": images, "filter": f, "out_backprop": dy}
    elif op.endswith("Filter"):
        inputs = {"input": x, "filter_sizes": filters, "out_backprop": dy}
    else:
        inputs = {"input": x, "filter": f}
    check_plan(op, 16_384, rounds=True, strides=[1] * 4, padding="VALID", **inputs)


@pytest.mark.parametrize("mode", [2, 3, 4, 5, 8])
@pytest.mark.parametrize("planted", [[], [np.nan], [np.inf, np.nan, -np.inf, np.inf]])
def test_the_debuggers_summary(mode, planted):
    x = np.random.default_rng(0).integers(-2, 3, [3, 5, 70]).astype(np.float32)
    x.flat[[0, 500, 777, -1][: len(planted)]] = planted
    options = {"tensor_debug_mode": mode, "tensor_id": 3}
    check_plan("DebugNumericSummaryV2", 200, input=tf.constant(x), **options)


def test_a_summary_may_be_longer_than_the_threshold():
    on_gpu(
        """
        import tensorflow as tf, tf_int64
        summary = tf.raw_ops.DebugNumericSummaryV2(input=[1.0, -2.0, 0.0], tensor_debug_mode=4)
        assert summary.numpy()[-3:].tolist() == [1, 1, 1]
        """,
        TF_INT64_SPLIT_AT="5",
    )


def test_box_proposals():
    draw = np.random.default_rng(0)
    corners = draw.uniform(0, 50, [4, 4, 2, 2])
    arrays = {
        "scores": draw.permutation(9 * 32).reshape(9, 4, 4, 2),
        "bbox_deltas": draw.normal(0, 0.2, [9, 4, 4, 8]),
        "image_info": draw.uniform(60, 90, [9, 5]) ** [1, 1, 0, 1, 1],
        "anchors": np.concatenate([corners, corners + 20], -1).reshape(4, 4, 8),
    }
    options = {"nms_threshold": 0.4, "pre_nms_topn": 20, "min_size": 1.0, "post_nms_topn": 12}
    inputs = {name: tf.constant(x, tf.float32) for name, x in arrays.items()}
    check_plan("GenerateBoundingBoxProposals", 600, **inputs, **options)


@pytest.mark.parametrize("among", [10**6, 40])
def test_box_proposals_for_images_that_are_large_by_themselves(among):
    draw = np.random.default_rng(0)
    corners = draw.uniform(0, 50, [30, 20, 2, 2])
    arrays = {
        "scores": draw.integers(among, size=[2, 30, 20, 2]),
        "bbox_deltas": draw.normal(0, 0.2, [2, 30, 20, 8]),
        "image_info": draw.uniform(60, 90, [2, 5]) ** [1, 1, 0, 1, 1],
        "anchors": np.concatenate([corners, corners + 20], -1).reshape(30, 20, 8),
    }
    options = {"nms_threshold": 0.4, "pre_nms_topn": 20, "min_size": 1.0, "post_nms_topn": 12}
    inputs = {name: tf.constant(x, tf.float32) for name, x in arrays.items()}
    check_plan("GenerateBoundingBoxProposals", 3000, **inputs, **options)
