"""Reductions, softmax, scans, segment reductions, selections and counts, against the CPU."""

import numpy as np
import pytest
import tensorflow as tf

from compare import run_on, same_as_cpu


def numbers(*shape, dtype=np.float16, low=-4, high=5):
    """Small whole numbers, whose sums are exact in any order."""
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((1001,), [0]),
        ((41, 7), [1]),
        ((3, 257), [1]),
        ((16385, 3), [0]),
        ((13, 5, 3), [1]),
        ((2, 131, 3), [1]),
        ((129, 3, 5), [0, 2]),
        ((3, 5, 259), [0, 2]),
    ],
)
def test_sum_of_each_shape(shape, axis):
    same_as_cpu("Sum", input=numbers(*shape, dtype=np.float32), axis=axis)


@pytest.mark.parametrize(("shape", "axis"), [((3, 257), [1]), ((3, 5, 59), [0, 2])])
def test_mean_divides_once(shape, axis):
    x = numbers(*shape, low=0)
    (got,) = run_on("/GPU:0", "Mean", {"input": x, "axis": axis})
    np.testing.assert_allclose(got, x.mean(tuple(axis), np.float64), 1e-3)


def test_max_finds_the_last_piece_and_keeps_nan():
    x = numbers(3, 257, dtype=np.float32)  # In float16, stock's comparison loses a NaN.
    x[0, -1], x[1, 150] = 99, np.nan
    same_as_cpu("Max", input=x, axis=[1])


def test_sum_of_nothing():
    same_as_cpu("Sum", input=np.zeros((0, 300), np.float32), axis=[0])


@pytest.mark.parametrize("shape", [(67, 9), (5, 61), (3, 257), (300, 1), (0, 5)])
def test_softmax(shape):
    same_as_cpu("Softmax", 1e-5, logits=numbers(*shape, dtype=np.float32))


def test_softmax_of_unaligned_half_pieces():
    same_as_cpu("LogSoftmax", 1e-2, logits=numbers(11, 33))


def test_cross_entropy():
    logits, labels = numbers(21, 11, dtype=np.float32), numbers(21, dtype=np.int32, low=0)
    same_as_cpu("SparseSoftmaxCrossEntropyWithLogits", 1e-5, features=logits, labels=labels)
    dense = np.eye(11, dtype=np.float32)[labels]
    same_as_cpu("SoftmaxCrossEntropyWithLogits", 1e-5, features=logits, labels=dense)


@pytest.mark.parametrize("shape", [(41, 7), (5, 257)])
def test_in_top_k(shape):
    targets = numbers(shape[0], dtype=np.int32, low=-1)
    predictions = numbers(*shape, dtype=np.float32)
    same_as_cpu("InTopKV2", predictions=predictions, targets=targets, k=np.int32(shape[1] // 2))


@pytest.mark.parametrize(("shape", "k"), [((23, 13), 3), ((23, 13), 13), ((3, 1025), 3)])
def test_top_k(shape, k):
    x = np.random.default_rng(0).permuted(np.indices(shape).sum(0), axis=1)
    same_as_cpu("TopKV2", input=x.astype(np.float16), k=k)


@pytest.mark.parametrize("shape", [(23, 5, 3), (2, 3, 131), (2, 2100, 2)])
def test_cumulative_sum(shape):
    for backwards in (False, True):
        same_as_cpu("Cumsum", x=numbers(*shape), axis=1, exclusive=backwards, reverse=backwards)


@pytest.mark.parametrize("op", ["SegmentMean", "SegmentMin"])
def test_sorted_segments_with_gaps(op):
    ids = np.sort(numbers(50, dtype=np.int32, low=0, high=40))
    same_as_cpu(op, 1e-6, data=numbers(50, 7, dtype=np.float32), segment_ids=ids)


@pytest.mark.parametrize(("count", "width"), [(50, 3), (1100, 1)])
def test_sparse_segments(count, width):
    data, indices = numbers(40, width, dtype=np.float32), numbers(count, dtype=np.int32, low=0)
    ids = np.arange(count, dtype=np.int32) * 2 // count
    same_as_cpu("SparseSegmentSum", data=data, indices=indices, segment_ids=ids)
    same_as_cpu("SparseSegmentSumGrad", grad=data, indices=indices, segment_ids=ids, output_dim0=9)


@pytest.mark.parametrize(
    ("count", "error"),
    [(2**32 + 5, tf.errors.InvalidArgumentError), (2**31 - 1, tf.errors.ResourceExhaustedError)],
)
def test_sparse_segments_refuse_more_than_int32_ids_count(count, error):
    ids = np.zeros(1, np.int32)
    arguments = {"data": np.zeros((1, 0), np.float32), "indices": ids, "segment_ids": ids}
    arguments["num_segments"] = np.int64(count)
    with pytest.raises(error, match=r"SparseSegmentSumWithNumSegments.*int64"):
        run_on("/GPU:0", "SparseSegmentSumWithNumSegments", arguments)


@pytest.mark.parametrize("shape", [(333,), (19, 23), (0, 3)])
def test_where(shape):
    mask = numbers(*shape) > 1
    mask.flat[50:150] = False
    same_as_cpu("Where", condition=mask)


def test_bincount():
    values, none = numbers(19, 23, dtype=np.int32, low=0, high=12), np.zeros(0, np.int32)
    same_as_cpu("Bincount", arr=values, size=10, weights=none)
    same_as_cpu("DenseBincount", input=values, size=10, weights=values)
    same_as_cpu("DenseBincount", input=values, size=1000, weights=none)
    same_as_cpu("DenseBincount", input=values.ravel(), size=20, weights=none, binary_output=True)


def test_histogram():
    values, limits = numbers(333, dtype=np.float32), np.array([-3.5, 3.5], np.float32)
    same_as_cpu("HistogramFixedWidth", values=values, value_range=limits, nbins=7)
