"""What the patched kernels refuse, and that their errors name the limit or the faulty input."""

import numpy as np
import pytest
import tensorflow as tf

from tf_int64_verify.cases.shared.sparse import sparse_tensor
from tf_int64_verify.comparison import Arrays, Call
from tf_int64_verify.run_fixed import outputs_on
from unhooked import unhooked  # noqa: F401

InvalidArgumentError = tf.errors.InvalidArgumentError
ResourceExhaustedError = tf.errors.ResourceExhaustedError


def assert_refused(op, error, message_pattern, **arguments):
    with pytest.raises(error, match=message_pattern):
        outputs_on("/GPU:0", op, Call(arguments))


def zeros(*shape, dtype="float32"):
    return np.zeros(shape, dtype)


def drawn():
    return Arrays(op="", dtype="float32")


def test_pooling_of_a_dimension_above_int32():
    assert_refused(
        "MaxPool",
        InvalidArgumentError,
        "MaxPool: dimension 1 of input",
        input=zeros(0, 2**32 + 4, 1, 1),
        ksize=[1, 1, 1, 1],
        strides=[1, 1, 1, 1],
        padding="VALID",
    )


def test_batch_norm_training_on_a_batch_that_cudnn_cannot_take():
    statistics = dict.fromkeys(("scale", "offset", "mean", "variance"), zeros(1) + 1)
    assert_refused(
        "FusedBatchNormV3",
        ResourceExhaustedError,
        r"\[880802,1,1,1\].*880801",
        x=zeros(880802, 1, 1, 1),
        **statistics,
    )


def test_rnn_with_an_empty_state():
    assert_refused(
        "CudnnRNN",
        InvalidArgumentError,
        r"input_h \[1,2,0\] must not be",
        input=zeros(3, 2, 4),
        input_h=zeros(1, 2, 0),
        input_c=zeros(1, 2, 0),
        params=zeros(0),
    )


def test_ctc_of_empty_inputs():
    assert_refused(
        "CTCLossV2",
        InvalidArgumentError,
        "max_time and num_classes",
        inputs=zeros(0, 2, 4),
        labels_indices=zeros(0, 2, dtype="int64"),
        labels_values=zeros(0, dtype="int32"),
        sequence_length=zeros(2, dtype="int32"),
    )


@pytest.mark.parametrize("op", ["CheckNumerics", "CheckNumericsV2"])
def test_check_numerics_sees_the_last_element(op):
    x = zeros(301)
    x[-1] = np.nan
    assert_refused(op, InvalidArgumentError, "NaN", tensor=x, message="")


def test_crop_of_an_axis_that_it_would_truncate():
    assert_refused(
        "CropAndResize",
        InvalidArgumentError,
        r"axis 3 .* longer than 2147483647",
        image=zeros(0, 1, 1, 2**32 + 3),
        boxes=zeros(0, 4),
        box_ind=zeros(0, dtype="int32"),
        crop_size=[1, 1],
    )


def test_suppression_of_more_boxes_than_shared_memory_holds():
    count, draw = 48 * 1024 * 8 + 1, drawn()
    assert_refused(
        "NonMaxSuppressionV2",
        ResourceExhaustedError,
        f"{count} candidate boxes",
        boxes=draw.uniform(count, 4),
        scores=draw.uniform(count),
        max_output_size=10,
        iou_threshold=0.5,
    )


def test_singular_vectors_that_cusolver_cannot_count():
    message = r"Svd: shape \[46341,46341\].*CPU"
    assert_refused("Svd", InvalidArgumentError, message, input=zeros(46341, 2), full_matrices=True)


def test_scatter_of_a_slice_too_long_for_its_indices():
    assert_refused(
        "ScatterNd",
        InvalidArgumentError,
        "int64 indices",
        indices=zeros(0, 1, dtype="int32"),
        updates=zeros(0, 2**16, 2**16),
        shape=[0, 2**16, 2**16],
    )


@pytest.mark.parametrize(
    ("count", "error"), [(2**32 + 5, InvalidArgumentError), (2**31 - 1, ResourceExhaustedError)]
)
def test_more_sparse_segments_than_int32_ids_count(count, error):
    op, ids = "SparseSegmentSumWithNumSegments", zeros(1, dtype="int32")
    assert_refused(
        op,
        error,
        f"{op}.*int64",
        data=zeros(1, 0),
        indices=ids,
        segment_ids=ids,
        num_segments=np.int64(count),
    )


@pytest.mark.parametrize("fault", ["out of bounds", "out of order", "repeated"])
def test_to_dense_names_the_first_invalid_index(fault):
    indices, values, shape = sparse_tensor(drawn(), 7, 8, 9)
    wrong = {"out of bounds": shape, "out of order": indices[0], "repeated": indices[119]}
    indices[120] = wrong[fault]
    assert_refused(
        "SparseToDense",
        InvalidArgumentError,
        rf"indices\[120\] is {fault}",
        sparse_indices=indices,
        output_shape=shape,
        sparse_values=values,
        default_value=-1.0,
    )


def test_fill_empty_rows_names_the_first_invalid_index():
    indices, values, shape = sparse_tensor(drawn(), 300, 4)
    indices[120:, 0] = 300
    assert_refused(
        "SparseFillEmptyRows",
        InvalidArgumentError,
        r"indices\(120, 0\) is invalid",
        indices=indices,
        values=values,
        dense_shape=shape,
        default_value=-1.0,
    )


def test_csr_with_columns_that_it_cannot_number():
    assert_refused(
        "SparseTensorToCSRSparseMatrix",
        InvalidArgumentError,
        "column indices only up to",
        indices=np.array([[0, 2**32 + 5]]),
        values=zeros(1) + 1,
        dense_shape=[1, 2**33],
    )


def test_csr_with_more_row_pointers_than_it_can_number():
    assert_refused(
        "DenseToCSRSparseMatrix",
        ResourceExhaustedError,
        "row pointers",
        dense_input=zeros(2**16, 2**16, 0),
        indices=zeros(0, 3, dtype="int64"),
    )


def test_csr_softmax_of_a_batch_that_shared_memory_cannot_hold():
    with tf.device("/CPU:0"):
        matrices = tf.raw_ops.SparseTensorToCSRSparseMatrix(
            indices=[[0, 0, 0]], values=[1.0], dense_shape=[2**16, 1, 1]
        )
    assert_refused(
        "SparseMatrixSoftmax",
        ResourceExhaustedError,
        "batch of 65536",
        logits=matrices,
        type=tf.float32,
    )
