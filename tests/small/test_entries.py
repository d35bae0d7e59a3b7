"""Unique, long sorts, uneven repeats, and the ops on a sparse tensor's entries."""

import numpy as np
import pytest
import tensorflow as tf

from on_device import assert_close, check_plan, soft_placement, split_at
from tf_int64._fixes import of_selections

draw = np.random.default_rng


@pytest.mark.parametrize("op", ["Unique", "UniqueWithCounts"])
@pytest.mark.parametrize(("among", "index"), [(5, tf.int64), (90, tf.int32), (10**6, tf.int32)])
def test_unique_keeps_the_order_of_first_coming(op, among, index):
    check_plan(
        op,
        640,
        x=tf.constant(draw(0).integers(among, size=700 if among < 99 else 150)),
        out_idx=index,
    )


def test_unique_of_nans_and_both_zeros():
    x = draw(0).choice([np.nan, 0.0, -0.0, 1, 2, np.inf], 70, p=[0.1, *[0.18] * 5])
    check_plan("UniqueWithCounts", 69, x=tf.constant(x, tf.float32))


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_unique_keeps_the_zero_that_comes_first(zero):
    x = np.concatenate([[zero], *([-zero, new] for new in range(1, 100))])
    with split_at(128):
        values = tf.unique(tf.constant(x, tf.float32)).y.numpy()
    assert values.tobytes() == np.float32([zero, *range(1, 100)]).tobytes()


def entries(seed, shape, count, ordered=True):
    flat = draw(seed).choice(np.prod(shape), count, replace=False)
    indices = np.stack(np.unravel_index(np.sort(flat) if ordered else flat, shape), 1)
    values = np.arange(count, dtype=np.float32) + 1000 * seed
    return tuple(map(tf.constant, (indices, values, np.array(shape))))


SHAPE = 11, 9, 8


@pytest.mark.parametrize("ordered", [True, False])
def test_reorder(ordered):
    indices, values, shape = entries(0, SHAPE, 150, ordered)
    twice = tf.concat([indices, indices[:30]], 0), tf.concat([values, -values[:30]], 0)
    check_plan(
        "SparseReorder", 500, input_indices=twice[0], input_values=twice[1], input_shape=shape
    )


@pytest.mark.parametrize("among", [1, 3, 40, 10**6])
@pytest.mark.parametrize("threshold", [700, 5000])
def test_reorder_keeps_equal_indices_in_their_order(among, threshold):
    flat = np.append(among, draw(0).integers(among, size=3000))
    indices = np.stack(np.divmod(flat, 1000), 1)
    with split_at(threshold) as events:
        got = tf.raw_ops.SparseReorder(
            input_indices=indices, input_values=np.arange(flat.size), input_shape=[1001, 1000]
        )
    assert [event.kind for event in events] == ["merge"]
    order = np.argsort(flat, kind="stable")
    np.testing.assert_array_equal(got.output_values, order)
    np.testing.assert_array_equal(got.output_indices, indices[order])


def test_reorder_of_a_vector():
    indices, values, shape = entries(0, [900], 700, ordered=False)
    check_plan("SparseReorder", 500, input_indices=indices, input_values=values, input_shape=shape)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_concat(axis):
    parts = [entries(seed, SHAPE, count) for seed, count in enumerate([70, 0, 90])]
    indices, values, shapes = map(list, zip(*parts, strict=True))
    check_plan("SparseConcat", 400, indices=indices, values=values, shapes=shapes, concat_dim=axis)


def test_slice_split_and_reshape():
    indices, values, shape = entries(0, SHAPE, 300)
    whole = {"indices": indices, "values": values, "shape": shape}
    check_plan("SparseSlice", 800, **whole, start=[2, 1, 3], size=[5, 20, 4])
    check_plan("SparseSlice", 800, **whole, start=[20, 1, 3], size=[5, 20, 4])
    check_plan("SparseSplit", 800, **whole, split_dim=1, num_split=4)
    for new in [-1], [2, 2, -1, 3, 3]:
        check_plan("SparseReshape", 800, input_indices=indices, input_shape=shape, new_shape=new)
    kept = tf.raw_ops.SparseSlice(**whole, start=[2, 1, 0], size=SHAPE)
    gradient = {"backprop_val_grad": kept.output_values, "output_indices": kept.output_indices}
    check_plan("SparseSliceGrad", 400, **gradient, input_indices=indices, input_start=[2, 1, 0])


@pytest.mark.parametrize("new", [SHAPE, [-1, *SHAPE[1:]]])
def test_a_reshape_to_the_same_shape(new):
    """The stock kernel then returns its inputs, and the shape is in the host's memory."""
    indices = entries(0, SHAPE, 300)[0]
    with tf.device("/CPU:0"):
        shape = tf.constant(SHAPE, tf.int64)
    check_plan("SparseReshape", 800, input_indices=indices, input_shape=shape, new_shape=new)


def test_empty_rows_are_filled():
    indices, values, shape = entries(0, (300, 4), 100)
    sparse = {"indices": indices, "values": values, "dense_shape": shape}
    check_plan("SparseFillEmptyRows", 400, **sparse, default_value=-1.0)


@pytest.mark.parametrize("k", [0, 3, 16, 50, 100])
def test_a_top_k_by_stretches_breaks_ties_as_one_sort(k):
    x = tf.constant(draw(0).integers(12, size=[2, 100]), tf.float32)
    with tf.device("/CPU:0"):
        values, indices = of_selections.top_k_by_stretches(x, k, stretch=16)
    order = np.argsort(-x.numpy(), 1, kind="stable")[:, :k]
    assert_close(indices, tf.constant(order))
    np.testing.assert_array_equal(values, np.take_along_axis(x.numpy(), order, 1))


def test_a_sort_along_a_long_axis_sorts_nothing_long():
    long = 2**31 + 5
    sort = tf.function(lambda x: (tf.sort(x), tf.argsort(x)), autograph=False)
    graph = sort.get_concrete_function(tf.TensorSpec([long], tf.float16)).graph
    assert [(y.shape, y.dtype) for y in graph.outputs] == [([long], tf.float16), ([long], tf.int64)]
    sorts = [op for op in graph.get_operations() if op.type == "TopKV2"]
    assert sorts and max(op.inputs[0].shape[0] for op in sorts) <= 2**29


def test_a_repeat_needs_no_mask():
    """Stock's would have 25e12 elements."""
    count = 5_000_000
    repeats = np.zeros(count, np.int32)
    repeats[-1] = count
    with soft_placement(), tf.device("/GPU:0"):
        repeated = tf.repeat(tf.range(count, dtype=tf.float32), repeats)
    np.testing.assert_array_equal(repeated, np.full(count, count - 1))


@pytest.mark.parametrize("mode", ["eager", "function", "xla"])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_uneven_repeats_and_their_gradient(mode, axis, monkeypatch):
    monkeypatch.setattr(of_selections, "_HARMLESS_MASK", 0)
    monkeypatch.setattr(of_selections, "_REPEATED_AT_ONCE", 16)
    x = draw(0).normal(size=[6, 6]).astype(np.float32)
    repeats = np.resize([0, 1, 0, 30, 2, 0], 36 if axis is None else 6)

    def with_gradient(x, counts):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.repeat(x, repeats if mode == "xla" else counts, axis)
        return y, tape.gradient(y, x)

    call = (
        with_gradient if mode == "eager" else tf.function(with_gradient, jit_compile=mode == "xla")
    )
    with soft_placement(), split_at(None):
        y, gradient = call(tf.constant(x), tf.constant(repeats))
    np.testing.assert_array_equal(y, np.repeat(x, repeats, axis))
    each = repeats.reshape({None: (6, 6), 0: (6, 1), -1: (1, 6)}[axis])
    np.testing.assert_array_equal(gradient, np.broadcast_to(each, x.shape))


@pytest.mark.parametrize("op", ["SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_the_default_values_gradient_is_not_lost_in_a_running_sum(op, dtype):
    """Added one by one, ones stop counting once the sum is 2^8, 2^11 or 2^24."""
    gradients = np.ones(5000)
    gradients[0] = 2**24 if dtype == "float32" else 1
    places = draw(0).permutation(np.arange(1, 5000))[:903]
    gradients[places] = np.arange(903) % 100
    given = {"reverse_index_map": places, "grad_values": tf.constant(gradients, dtype)}
    with split_at(1000) as events:
        of_values, of_default = getattr(tf.raw_ops, op)(**given)
    assert [event.op for event in events] == [op]
    np.testing.assert_array_equal(of_values.numpy().astype(float), gradients[places])
    assert float(of_default) - gradients[0] == pytest.approx(4096, abs=16)
