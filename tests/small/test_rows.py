"""Rows, scans, reductions and products in pieces, against the stock kernel on the whole call."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from on_device import assert_close, check_plan, shapes, split_at, tensor

thresholds = st.integers(70, 3000)
quick = settings(max_examples=20)


@quick
@given(shapes(), thresholds, st.sampled_from(["Softmax", "LogSoftmax"]))
def test_softmax(shape, threshold, op):
    check_plan(op, threshold, rounds=True, logits=tensor(shape))


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_softmax_of_rows_that_are_each_large(op, dtype):
    check_plan(op, 200, rounds=True, logits=tensor([2, 999], dtype))


@pytest.mark.parametrize("labels", [[99, 7], [1, 7]])
def test_cross_entropy_with_labels_that_broadcast(labels):
    features, labels = tensor([99, 7]), tf.abs(tensor(labels, seed=1))
    check_plan("SoftmaxCrossEntropyWithLogits", 200, rounds=True, features=features, labels=labels)


@given(st.data(), shapes(sides=(1, 2, 5, 33, 301)), thresholds, st.booleans(), st.booleans())
def test_scan_along_any_axis(data, shape, threshold, exclusive, reverse):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    check_plan(
        "Cumsum", threshold, x=tensor(shape), axis=axis, exclusive=exclusive, reverse=reverse
    )


@pytest.mark.parametrize("op", ["Cumprod", "CumulativeLogsumexp"])
@pytest.mark.parametrize("reverse", [False, True])
def test_other_scans_along_a_long_axis(op, reverse):
    x = 1 + tensor([999]) / 512
    check_plan(op, 200, rounds=True, x=x, axis=0, exclusive=True, reverse=reverse)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [("Max", "float32"), ("Any", "bool"), ("Sum", "int64"), ("EuclideanNorm", "float32")],
)
@quick
@given(st.data(), shapes(), thresholds, st.booleans())
def test_reduction_over_any_axes(op, dtype, data, shape, threshold, keep):
    axes = data.draw(st.lists(st.integers(0, len(shape) - 1), unique=True, min_size=1))
    x = tensor(shape, dtype)
    check_plan(op, threshold, rounds=op == "EuclideanNorm", input=x, axis=axes, keep_dims=keep)


@quick
@given(st.integers(1, 3), st.integers(100, 900), st.integers(1, 9), thresholds)
def test_top_k(rows, length, k, threshold):
    check_plan("TopKV2", threshold, input=tensor([rows, length]), k=k)


@pytest.mark.parametrize("dtype", ["int32", "float32"])
@pytest.mark.parametrize(("count", "threshold"), [(3000, 4000), (9000, 4000)])
def test_counts_of_many_bins(dtype, count, threshold):
    values = np.random.default_rng(0).integers(2900, size=count, dtype=np.int32)
    none, expected = tf.zeros([0], dtype), np.bincount(values, minlength=2900)[:2500]
    with split_at(threshold) as events:
        counts = tf.raw_ops.DenseBincount(input=values, size=2500, weights=none)
        seen = tf.raw_ops.DenseBincount(input=values, size=2500, weights=none, binary_output=True)
        histogram = tf.histogram_fixed_width(values + np.float32(0.5), [0.0, 2900.0], 2900)
    np.testing.assert_array_equal(counts, expected)
    np.testing.assert_array_equal(seen, expected > 0)
    np.testing.assert_array_equal(histogram[:2500], expected)
    assert [event.kind for event in events] == 3 * ["accumulate"]


@quick
@given(st.data(), st.integers(500, 999), st.integers(1, 499), st.sampled_from(["ArgMax", "ArgMin"]))
def test_the_first_extreme_beside_or_along_a_long_axis(data, length, threshold, op):
    shape, axis = data.draw(st.permutations([1, 2, length])), data.draw(st.integers(0, 2))
    x = tensor(shape) * tensor(shape, seed=1)
    check_plan(op, threshold, input=x, dimension=axis)


@quick
@given(shapes(), thresholds)
def test_where(shape, threshold):
    check_plan("Where", threshold, condition=tensor(shape, "bool"))


@quick
@given(st.data(), thresholds, st.booleans(), st.booleans())
def test_matrix_product_with_any_axis_long(data, threshold, adj_x, adj_y):
    m, k, n = data.draw(st.permutations([3, 8, 301]))
    first, second = data.draw(st.sampled_from([([], []), ([3], []), ([2, 1], [3]), ([5], [5])]))
    x = tensor([*first, *([k, m] if adj_x else [m, k])])
    y = tensor([*second, *([n, k] if adj_y else [k, n])], seed=1)
    check_plan("BatchMatMulV2", threshold, x=x, y=y, adj_x=adj_x, adj_y=adj_y)
    if not first and not second:
        check_plan("MatMul", threshold, a=x, b=y, transpose_a=adj_x, transpose_b=adj_y)


@pytest.mark.parametrize(
    ("equation", "sizes"),
    [
        ("bqhd,bkhd->bhqk", [[3, 9, 2, 4], [3, 11, 2, 4]]),
        ("...a,ab->...b", [[5, 7, 9], [9, 4]]),
        ("...ab,...bc->...ac", [[1, 7, 9], [4, 9, 5]]),
        ("ab,ab->", [[31, 17], [31, 17]]),
        ("a,b->ab", [[31], [17]]),
        ("aab->ba", [[9, 9, 7]]),
        ("ab->aab", [[5, 31]]),
    ],
)
def test_einsum(equation, sizes):
    inputs = [tensor(shape, seed=seed) for seed, shape in enumerate(sizes)]
    check_plan("Einsum", 200, inputs=inputs, equation=equation)


@pytest.mark.parametrize("adjoint_a", [False, True])
@pytest.mark.parametrize("adjoint_b", [False, True])
def test_sparse_times_dense(adjoint_a, adjoint_b):
    a = tf.sparse.from_dense(tf.nn.relu(tensor([19, 19]) - 4))
    options = {"a_indices": a.indices, "a_values": a.values, "a_shape": a.dense_shape}
    options |= {"adjoint_a": adjoint_a, "adjoint_b": adjoint_b}
    b = tensor([37, 19] if adjoint_b else [19, 37])
    check_plan("SparseTensorDenseMatMul", 300, b=b, **options)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_batch_norm_its_statistics_and_its_gradients(layout, training, dtype):
    x = tensor([7, 5, 5, 3] if layout == "NHWC" else [7, 3, 5, 5], dtype)
    x, dy = x + tf.cast(tf.range(7)[:, None, None, None], dtype), tensor(x.shape, dtype, 1)
    scale, offset, mean = (tensor([3], seed=seed) for seed in range(2, 5))

    def run():
        with tf.GradientTape() as tape:
            tape.watch([x, scale, offset])
            y, *statistics = tf.compat.v1.nn.fused_batch_norm(
                x, scale, offset, mean, 1 + scale**2, 0.01, layout, training, None, 0.25
            )
        return y, *statistics[: 2 * training], *tape.gradient(y, [x, scale, offset], dy)

    with split_at(200) as events:
        got = run()
    for ours, stock in zip(got, run(), strict=True):
        assert_close(ours, stock, 2**-8 if dtype == "float16" else 2**-16)
    assert {"FusedBatchNormV3", "FusedBatchNormGradV3"} <= {event.op for event in events}


@pytest.mark.parametrize(
    ("layout", "shape", "first"),
    [
        ("NHWC", [64, 16, 16, 16], np.s_[0]),
        ("NCHW", [64, 16, 16, 16], np.s_[0]),
        ("NCHW", [1, 16, 128, 128], np.s_[:, :, :2]),
        ("NCHW", [3, 16, 67, 131], np.s_[:, :, 0]),
    ],
)
def test_batch_norms_statistics_are_precise_where_the_first_values_are_unlike_the_rest(
    layout, shape, first
):
    x = np.random.default_rng(0).normal(size=shape).astype("float32")
    x[first] += 1000
    with split_at(2**16):
        _, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            x, tf.ones([16]), tf.zeros([16]), data_format=layout
        )
    of_channels = np.moveaxis(x, layout.index("C"), 0).reshape(16, -1).astype(float)
    np.testing.assert_allclose(mean, of_channels.mean(1), rtol=2**-19)
    np.testing.assert_allclose(variance, of_channels.var(1, ddof=1), rtol=2**-19)


def test_batch_norm_of_more_samples_than_cudnn_takes():
    x, one, zero = tensor([65536 + 9, 1, 1, 2]), tf.ones([2]), tf.zeros([2])
    with tf.device("/GPU:0"):
        y = tf.compat.v1.nn.fused_batch_norm(x, 2 * one, one, zero, 3 * one, 1.0, is_training=False)
    np.testing.assert_array_equal(y[0], x + 1)
