"""Small calls on which a size inside a stock kernel overflows, or an output stays unwritten."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from large_calls import agrees, patterned


def _on_both(call):
    with tf.device("/CPU:0"):
        expected = call()
    return call(), expected


def suppression_of_many_boxes():
    cells = np.arange(262_144) % 100
    boxes = np.float32(np.stack([0 * cells, 2 * cells, 0 * cells + 1, 2 * cells + 1], 1))
    scores = np.float32(np.random.default_rng(0).permutation(len(cells)))
    best = [np.flatnonzero(cells == cell)[scores[cells == cell].argmax()] for cell in range(100)]
    best.sort(key=lambda box: -scores[box])
    common = {"boxes": boxes, "scores": scores, "max_output_size": 120, "iou_threshold": 0.5}
    assert_array_equal(tf.raw_ops.NonMaxSuppressionV2(**common), best)
    assert_array_equal(tf.image.non_max_suppression(boxes, scores, 120), best)
    padded, count = tf.raw_ops.NonMaxSuppressionV4(
        score_threshold=-1.0, pad_to_max_output_size=True, **common
    )
    assert_array_equal(padded, best + [0] * 20)
    assert count == 100


def padded_suppression_of_no_boxes():
    for threshold, expected in (-1.0, [1, 0, 0, 0]), (2.0, [0] * 4):
        padded, count = tf.raw_ops.NonMaxSuppressionV4(
            boxes=[[0.0, 0, 1, 1]] * 2,
            scores=[0.0, 1.0],
            max_output_size=4,
            iou_threshold=0.5,
            score_threshold=threshold,
            pad_to_max_output_size=True,
        )
        assert_array_equal(padded, expected)
        assert count == sum(expected)


def _propose(side, anchors, most):
    return tf.image.generate_bounding_box_proposals(
        scores=tf.ones([1, side, side, anchors]),
        bbox_deltas=tf.zeros([1, side, side, 4 * anchors]),
        image_info=[[99.0, 99, 1, 99, 99]],
        anchors=np.tile(np.float32([0, 0, 50, 50]), [side, side, anchors]),
        pre_nms_topn=most,
    )


def too_many_proposals():
    with pytest.raises(tf.errors.ResourceExhaustedError, match="Lower pre_nms_topn"):
        _propose(512, 1, 2**18)


def proposals_without_anchors():
    with pytest.raises(tf.errors.InvalidArgumentError, match="no scores"):
        _propose(2, 0, 10)


def reorder_in_a_huge_shape():
    for shape in [4096] * 6, [3_000_000] * 3, [7, 2**63 - 1], [5, 6]:
        indices = np.random.default_rng(0).integers(shape, size=(50, len(shape)))
        indices = np.random.default_rng(1).permutation(np.unique(indices, axis=0))
        got = tf.raw_ops.SparseReorder(
            input_indices=indices, input_values=np.float32(range(len(indices))), input_shape=shape
        )
        order = np.lexsort(indices.T[::-1])
        assert_array_equal(got.output_indices, indices[order])
        assert_array_equal(got.output_values, order)


def slice_of_a_huge_shape():
    def sliced(shape, start, size):
        entries = {"indices": [[0, 1], [3, 2]], "values": [1.0, 2.0], "shape": shape}
        return [
            x.numpy().tolist() for x in tf.raw_ops.SparseSlice(**entries, start=start, size=size)
        ]

    with pytest.raises(tf.errors.InvalidArgumentError, match="Give a smaller size"):
        sliced([2**32] * 2, [0, 0], [2**32] * 2)
    assert sliced([5, 5], [1, 1], [2**63 - 1] * 2) == [[[2, 1]], [2], [4, 4]]
    assert sliced([5, 5], [7, 2**62], [1, 2**62]) == [[], [], [0, 0]]


def concat_to_a_huge_shape():
    parts = {"indices": [[[0, 0]]] * 2, "values": [[1.0]] * 2}
    with pytest.raises(tf.errors.InvalidArgumentError, match="more elements than int64"):
        tf.raw_ops.SparseConcat(shapes=[[2, 2**61]] * 2, concat_dim=1, **parts)
    joined = tf.raw_ops.SparseConcat(shapes=[[2, 2**60]] * 2, concat_dim=1, **parts)
    assert_array_equal(joined.output_indices, [[0, 0], [0, 2**60]])


def ragged_values_without_rows():
    with pytest.raises(tf.errors.InvalidArgumentError, match="no rows"):
        tf.raw_ops.RaggedFillEmptyRows(value_rowids=[0], values=[1.0], nrows=0, default_value=0.0)


def csr_matrix_of_many_columns():
    with pytest.raises(tf.errors.InvalidArgumentError, match="8589934592 columns"):
        tf.raw_ops.SparseTensorToCSRSparseMatrix(
            indices=[[0, 2**32 + 1]], values=[1.0], dense_shape=[1, 2**33]
        )


def batch_of_many_csr_matrices():
    with tf.device("/CPU:0"):
        matrices = tf.raw_ops.SparseTensorToCSRSparseMatrix(
            indices=[[0, 0, 0]], values=[1.0], dense_shape=[12_288, 1, 1]
        )
    with pytest.raises(tf.errors.ResourceExhaustedError, match="batch of 12287 or less"):
        tf.raw_ops.SparseMatrixSoftmax(logits=matrices, type=tf.float32)


def factor_for_each_csr_matrix():
    """Stock misaligns doubles in an even batch, and overflows shared memory in a long one."""
    for dtype, batch in ("float64", 2), ("complex128", 4), ("float64", 3), ("float32", 6144):
        dense = np.zeros([batch, 2, 3], dtype)
        dense[0, 1], dense[-1, :, 1:] = [1, 2, 3], [[4, 5], [6, 7]]
        factors = np.arange(2, batch + 2).astype(dtype).reshape(-1, 1, 1)
        with tf.device("/CPU:0"):
            matrices = tf.raw_ops.DenseToCSRSparseMatrix(
                dense_input=dense, indices=np.argwhere(dense)
            )
        scaled = tf.raw_ops.SparseMatrixMul(a=matrices, b=factors)
        with tf.device("/CPU:0"):
            for result, expected in (scaled, dense * factors), (matrices, dense):
                got = tf.raw_ops.CSRSparseMatrixToDense(sparse_input=result, type=dtype)
                np.testing.assert_array_equal(got, expected)


def more_segments_than_their_ids_can_number():
    """Stock makes 8 segments of these."""
    count, data = tf.constant(2**32 + 8, tf.int64), tf.ones([2], tf.float16)
    for op, total in ("Sum", 4), ("Mean", 1), ("SqrtN", 2):
        totals = getattr(tf.raw_ops, f"SparseSegment{op}WithNumSegments")(
            data=data, indices=[0] * 4, segment_ids=np.int64([2**32 + 6] * 4), num_segments=count
        )
        assert_array_equal(totals[2**32 + 5 :], [0, total, 0])
        del totals
    totals = tf.math.unsorted_segment_sum(data, [9, 9], count)
    assert totals.shape == [2**32 + 8]
    assert_array_equal(totals[8:11], [0, 2, 0])


def gradient_of_many_segment_means():
    for rows in 20_000, 32_767:
        for op in tf.raw_ops.SparseSegmentMeanGradV2, tf.raw_ops.SparseSegmentSqrtNGradV2:
            gradient, indices = op(
                grad=np.float32(range(rows))[:, None],
                indices=[4, 2],
                segment_ids=[3, rows - 1],
                dense_output_dim0=5,
            )
            assert_array_equal(gradient, [[rows - 1], [3]])
            assert_array_equal(indices, [2, 4])


def float16_mean_of_a_long_segment():
    data, ids = tf.fill([70_000, 2], np.float16(0.25)), np.zeros(70_000, np.int32)
    assert_allclose(tf.sparse.segment_mean(data, ids, ids), [[0.25] * 2], rtol=1e-3)
    assert_allclose(tf.sparse.segment_sqrt_n(data, ids, ids), [[70_000**0.5 / 4] * 2], rtol=1e-3)
    assert_allclose(tf.math.segment_mean(data, ids), [[0.25] * 2], rtol=1e-3)
    gradient = tf.raw_ops.SparseSegmentMeanGrad(
        grad=data[:1], indices=ids, segment_ids=ids, output_dim0=1
    )
    assert_allclose(gradient, [[0.25] * 2], rtol=1e-3)


def integer_convolution_of_many_pixels():
    x = np.random.default_rng(0).integers(9, size=(1, 2048, 2048, 1), dtype=np.int32)
    common = {"filter": [[[[3]]]], "strides": [1] * 4, "padding": "VALID"}
    assert_array_equal(tf.raw_ops.Conv2D(input=x, **common), 3 * x)
    backward = tf.raw_ops.Conv2DBackpropInput(input_sizes=x.shape, out_backprop=x, **common)
    assert_array_equal(backward, 3 * x)


def depthwise_convolution_with_a_wide_filter():
    random = np.random.default_rng(0)
    x, common = random.normal(size=(2, 32, 32, 2)), {"strides": [1] * 4, "padding": "SAME"}
    common["filter"] = random.normal(size=(21, 21, 2, 1))
    assert_allclose(*_on_both(lambda: tf.raw_ops.DepthwiseConv2dNative(input=x, **common)))
    backward = tf.raw_ops.DepthwiseConv2dNativeBackpropInput
    assert_allclose(*_on_both(lambda: backward(input_sizes=x.shape, out_backprop=x, **common)))


def depthwise_convolution_of_few_channels():
    x, pattern = patterned((2**20, 16, 16, 2), "float32")
    y = tf.nn.depthwise_conv2d(x, np.float32([[[[2], [3]]]]), [1] * 4, "SAME")
    agrees(y, x.shape, lambda n, h, w, c: pattern.at(n, h, w, c) * (2 + c))


def depthwise_filter_gradient_of_many_channels():
    x, gradient = np.float32([[2, 3], [5, 7]]), np.float32(np.arange(2 * 65536) % 97)
    got = tf.raw_ops.DepthwiseConv2dNativeBackpropFilter(
        input=x[..., None, None],
        filter_sizes=[1, 1, 2, 32768],
        out_backprop=gradient.reshape(2, 65536, 1, 1),
        strides=[1] * 4,
        padding="VALID",
        data_format="NCHW",
    )
    assert_array_equal(got[0, 0], np.einsum("nc,ncm->cm", x, gradient.reshape(2, 2, -1)))


def scalar_scattered_to_many_places():
    variable = tf.Variable(tf.zeros([2, 65536]))
    indices = np.int32([0, *[-1] * 65534, 0])
    tf.raw_ops.ResourceScatterAdd(resource=variable.handle, indices=indices, updates=1.0)
    assert_array_equal(variable.numpy(), np.repeat([[2], [0]], 65536, 1))


def split_in_many_int8_sizes():
    x, sizes = np.float32(range(2 * 18 * 16)).reshape(2, 18, 16), np.int8([2] + [1] * 16)
    parts = tf.raw_ops.SplitV(value=x, size_splits=sizes, axis=1, num_split=17)
    assert_array_equal(np.concatenate(parts, 1), x)


def bias_gradient_of_many_channels():
    x, pattern = patterned((1, 2**29), "float16")
    agrees(tf.raw_ops.BiasAddGrad(out_backprop=x), x.shape[1:], lambda c: pattern.at(0, c))


def dense_layer_without_inputs():
    @tf.function(input_signature=[tf.TensorSpec([None, None])] * 2, autograph=False)
    def layer(x, weights):
        return tf.raw_ops.Identity(input=_fused_product(x, weights, tf.constant([1.0, -2.0])))

    assert_array_equal(layer(tf.zeros([3, 0]), tf.zeros([0, 2])), [[1, 0]] * 3)


def _fused_product(x, weights, bias):
    from tensorflow.python.framework import op_def_library

    attributes = {"transpose_a": False, "transpose_b": False, "epsilon": 0, "leakyrelu_alpha": 0}
    return op_def_library.apply_op(
        "_FusedMatMul",
        name="fused",
        a=x,
        b=weights,
        args=[bias],
        fused_ops=["BiasAdd", "Relu"],
        **attributes,
    )


def windows_over_padding_alone():
    x, padding = tf.zeros([1, 0, 4, 1]), [[0, 0], [1, 1], [0, 0], [0, 0]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="only their padding"):
        tf.nn.max_pool2d(x, 2, 1, padding)
    convolved = tf.nn.depthwise_conv2d(x, tf.ones([2, 2, 1, 1]), [1] * 4, padding)
    assert_array_equal(convolved, np.zeros([1, 1, 3, 1]))


def batch_norm_gradient_of_no_volumes():
    x, ones = tf.zeros([0, 2, 3, 4, 8]), tf.ones([8])
    reserves = {f"reserve_space_{i}": ones for i in (1, 2, 3)}
    of_x, of_scale, *_ = tf.raw_ops.FusedBatchNormGradV3(
        y_backprop=x, x=x, scale=ones, data_format="NDHWC", **reserves
    )
    assert of_x.shape == x.shape
    assert_array_equal(of_scale, np.zeros(8))


def tridiagonal_solve_of_nothing():
    for batch, sides in (2, 0), (0, 1):
        rhs = tf.zeros([batch, 4, sides])
        for pivots in False, True:
            solved = tf.raw_ops.TridiagonalSolve(
                diagonals=tf.ones([batch, 3, 4]), rhs=rhs, partial_pivoting=pivots
            )
            assert solved.shape == rhs.shape


def _block_lstm(steps, batch, stop):
    weights = {"w": tf.ones([7, 8]), "b": tf.ones([8])}
    weights |= dict.fromkeys(("wci", "wcf", "wco"), tf.ones([2]))
    states = dict.fromkeys(("cs_prev", "h_prev"), tf.ones([batch, 2]))
    x = tf.ones([steps, batch, 5])
    return tf.raw_ops.BlockLSTMV2(seq_len_max=np.int64(stop), x=x, **states, **weights)


def block_lstm_of_no_steps():
    assert _block_lstm(4, 0, 1).h.shape == (4, 0, 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match="seq_len_max"):
        _block_lstm(0, 3, 1)


def csr_matrix_times_an_empty_one():
    with tf.device("/CPU:0"):
        matrices = tf.raw_ops.SparseTensorToCSRSparseMatrix(
            indices=np.zeros([0, 3], np.int64), values=np.float32([]), dense_shape=[2, 3, 0]
        )
    product = tf.raw_ops.SparseMatrixMatMul
    assert_array_equal(product(a=matrices, b=tf.ones([2, 0, 5])), np.zeros([2, 3, 5]))
    turned = product(a=matrices, b=tf.ones([2, 5, 0]), transpose_b=True, transpose_output=True)
    assert_array_equal(turned, np.zeros([2, 5, 3]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="Inner product"):
        product(a=matrices, b=tf.ones([2, 1, 0]))
