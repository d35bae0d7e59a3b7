"""Ops that move data, in the forms that the verify cases leave out."""

import numpy as np
import pytest
import tensorflow as tf

from compare import run_on, same_as_cpu


def numbers(*shape, dtype=np.float32):
    return np.random.default_rng(len(shape)).integers(-99, 99, shape).astype(dtype)


def rows(count, among, dtype=np.int32):
    return np.random.default_rng(count).permutation(among)[:count].astype(dtype)


def test_conjugate_transpose_of_rank_1_and_9():
    for x in (numbers(300), numbers(*[2] * 9)):
        perm = list(range(x.ndim))[::-1]
        same_as_cpu("ConjugateTranspose", x=(x + 2j * x).astype(np.complex64), perm=perm)


def test_concat_of_many_equal_inputs():
    same_as_cpu("ConcatV2", values=list(numbers(20, 7, 3)), axis=1)


@pytest.mark.parametrize("length_type", [np.int8, np.int32, np.int64])
def test_split_v_with_offsets_past_the_type_of_its_sizes(length_type):
    sizes = np.array([*range(17), -1], length_type)
    expected = np.split(numbers(3, 150, 5), np.cumsum(sizes[:-1], dtype=int), 1)
    arguments = {"value": numbers(3, 150, 5), "size_splits": sizes, "axis": 1, "num_split": 18}
    for got, piece in zip(run_on("/GPU:0", "SplitV", arguments), expected, strict=True):
        np.testing.assert_array_equal(got, piece)


def test_empty_splits_keep_a_long_axis():
    with tf.device("/GPU:0"):
        halves = tf.raw_ops.Split(axis=1, value=tf.zeros([0, 2**33]), num_split=2)
        parts = tf.raw_ops.SplitV(
            value=tf.zeros([0, 2**32 + 9]), size_splits=tf.constant([4, -1]), axis=1, num_split=2
        )
    assert [x.shape[1] for x in [*halves, *parts]] == [2**32, 2**32, 4, 2**32 + 5]


def test_empty_depth_to_space_keeps_a_long_axis():
    with tf.device("/GPU:0"):
        wide = tf.raw_ops.DepthToSpace(input=tf.zeros([0, 1, 2**31, 4]), block_size=2)
        back = tf.raw_ops.SpaceToDepth(input=wide, block_size=2)
    assert (wide.shape, back.shape) == ([0, 2, 2**32, 1], [0, 1, 2**31, 4])


@pytest.mark.parametrize(("axis", "batch_dims"), [(2, 0), (2, 1)])
def test_gather_on_an_inner_axis(axis, batch_dims):
    indices = rows(12, 13, np.int64).reshape(4, 3)
    params = numbers(4, 5, 13, 6)
    same_as_cpu("GatherV2", params=params, indices=indices, axis=axis, batch_dims=batch_dims)


def test_gather_nd_with_three_coordinates():
    indices = np.stack([rows(5, 6, np.int64), rows(5, 7), rows(5, 8)], 1)
    same_as_cpu("GatherNd", params=numbers(6, 7, 8, 3), indices=indices)


@pytest.mark.parametrize("updates", [np.float32(5), np.full((2, 20), 5, np.float32)])
def test_scatter_ignores_an_index_that_is_in_range_only_when_truncated(updates):
    with tf.device("/GPU:0"):
        table = tf.Variable(numbers(10, 20))
        indices = tf.constant([2**32 + 1, 3], tf.int64)
        tf.raw_ops.ResourceScatterUpdate(resource=table.handle, indices=indices, updates=updates)
    expected = numbers(10, 20)
    expected[3] = 5
    np.testing.assert_array_equal(table.numpy(), expected)


def test_scatter_into_a_reference_variable():
    with tf.Graph().as_default(), tf.device("/GPU:0"), tf.compat.v1.Session() as session:
        table = tf.compat.v1.Variable(numbers(30, 20), use_resource=False)
        added = tf.compat.v1.scatter_add(table, rows(9, 30), numbers(9, 20))
        session.run(table.initializer)
        got = session.run(added)
    expected = numbers(30, 20)
    expected[rows(9, 30)] += numbers(9, 20)
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("op", ["TensorScatterUpdate", "TensorScatterMax"])
def test_tensor_scatter_with_two_coordinates(op):
    indices = np.stack([rows(8, 9, np.int64), rows(8, 11)], 1)
    same_as_cpu(op, tensor=numbers(9, 11, 4), indices=indices, updates=numbers(8, 4))


def test_scatter_nd_refuses_a_slice_too_long_for_its_indices():
    with tf.device("/GPU:0"), pytest.raises(tf.errors.InvalidArgumentError, match="int64 indices"):
        tf.raw_ops.ScatterNd(
            indices=tf.zeros([0, 1], tf.int32),
            updates=tf.zeros([0, 2**16, 2**16]),
            shape=[0, 2**16, 2**16],
        )


def test_parallel_stack():
    with tf.device("/GPU:0"):
        got = tf.function(lambda x: tf.parallel_stack([x, x]))(tf.constant(numbers(20, 10)))
    np.testing.assert_array_equal(got, [numbers(20, 10)] * 2)


@pytest.mark.parametrize("op", ["UpperBound", "LowerBound"])
def test_search_of_sorted_rows(op):
    sorted_inputs = np.sort(numbers(5, 60))
    same_as_cpu(op, sorted_inputs=sorted_inputs, values=numbers(5, 33), out_type=tf.int64)


def test_roll_by_a_shift_past_32_bits():
    x, shift = numbers(7, 9, 11), np.array([2**32 + 3, -4, 2**31 - 1])
    [got] = run_on("/GPU:0", "Roll", {"input": x, "shift": shift, "axis": [0, 2, 2]})
    np.testing.assert_array_equal(got, np.roll(x, shift, [0, 2, 2]))


@pytest.mark.parametrize("block", [3, 5])
def test_depth_to_space_and_back_with_channels_first(block):
    x = numbers(2, 3, 4, 2 * block**2)
    [expected] = run_on("/CPU:0", "DepthToSpace", {"input": x, "block_size": block})
    options, x = {"block_size": block, "data_format": "NCHW"}, x.transpose(0, 3, 1, 2)
    [wide] = run_on("/GPU:0", "DepthToSpace", {"input": x, **options})
    [back] = run_on("/GPU:0", "SpaceToDepth", {"input": wide, **options})
    np.testing.assert_array_equal(wide, expected.transpose(0, 3, 1, 2))
    np.testing.assert_array_equal(back, x)


def test_space_to_batch_and_back_in_two_dimensions():
    edges = [[1, 2], [0, 1]]
    same_as_cpu("SpaceToBatch", input=numbers(2, 6, 8, 3), paddings=edges, block_size=3)
    same_as_cpu("BatchToSpace", input=numbers(18, 3, 3, 3), crops=edges, block_size=3)


def test_diagonal_part():
    same_as_cpu("DiagPart", input=numbers(120, 120))


@pytest.mark.parametrize("op", ["MirrorPad", "MirrorPadGrad"])
def test_mirror_padding_with_int64_paddings(op):
    paddings = np.array([[0, 0], [1, 2], [2, 0], [1, 1]], np.int64)
    same_as_cpu(op, input=numbers(2, 8, 7, 6), paddings=paddings, mode="REFLECT")


def test_pad_with_merged_dimensions():
    paddings = np.array([[0, 0], [0, 0], [3, 1]], np.int64)
    same_as_cpu("Pad", input=numbers(4, 5, 9), paddings=paddings)
