"""The patched sparse kernels against the CPU's."""

import numpy as np
import pytest
import tensorflow as tf

from compare import run_on, same_as_cpu


def sparse(*shape, count=150, dtype=np.float32):
    """The sorted indices, the values and the shape of a sparse tensor."""
    random = np.random.default_rng(0)
    flat = np.sort(random.choice(np.prod(shape), count, replace=False))
    indices = np.stack(np.unravel_index(flat, shape), axis=1)
    return indices, random.integers(1, 9, count).astype(dtype), np.array(shape)


def to_dense(indices, values, shape):
    return {
        "sparse_indices": indices,
        "output_shape": shape.astype(indices.dtype),
        "sparse_values": values,
        "default_value": np.float32(-1),
    }


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("count", [0, 150])
def test_to_dense(index_type, count):
    indices, values, shape = sparse(7, 8, 9, count=count)
    same_as_cpu("SparseToDense", **to_dense(indices.astype(index_type), values, shape))


@pytest.mark.parametrize("fault", ["out of bounds", "out of order", "repeated"])
def test_to_dense_names_the_first_invalid_index(fault):
    indices, values, shape = sparse(7, 8, 9)
    wrong = {"out of bounds": shape, "out of order": indices[0], "repeated": indices[119]}
    indices[120] = wrong[fault]
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"indices\[120\] is {fault}"):
        run_on("/GPU:0", "SparseToDense", to_dense(indices, values, shape))


@pytest.mark.parametrize(("adjoint_a", "adjoint_b"), [(False, False), (True, False), (False, True)])
def test_product(adjoint_a, adjoint_b):
    indices, values, shape = sparse(20, 30)
    b = np.random.default_rng(1).integers(9, size=(20 if adjoint_a else 30, 7)).astype(np.float32)
    same_as_cpu(
        "SparseTensorDenseMatMul",
        a_indices=indices,
        a_values=values,
        a_shape=shape,
        b=b.T if adjoint_b else b,
        adjoint_a=adjoint_a,
        adjoint_b=adjoint_b,
    )


def test_product_takes_a_long_axis():
    same_as_cpu(
        "SparseTensorDenseMatMul",
        a_indices=np.array([[2**32, 1]]),
        a_values=np.ones(1, np.float32),
        a_shape=[2**32 + 1, 2],
        b=np.zeros((2, 0), np.float32),
    )


def fill(indices, values, shape):
    return {"indices": indices, "values": values, "dense_shape": shape, "default_value": -1.0}


def test_fill_empty_rows():
    same_as_cpu("SparseFillEmptyRows", **fill(*sparse(300, 4)))


def test_fill_empty_rows_names_the_first_invalid_index():
    indices, values, shape = sparse(300, 4)
    indices[120:, 0] = 300
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"indices\(120, 0\) is invalid"):
        run_on("/GPU:0", "SparseFillEmptyRows", fill(indices, values, shape))


@pytest.mark.parametrize("count", [0, 100, 333])
def test_fill_empty_rows_gradient(count):
    dy = np.arange(1, count + 1, dtype=np.float32)
    same_as_cpu("SparseFillEmptyRowsGrad", reverse_index_map=np.arange(0, count, 3), grad_values=dy)


def test_rearranging_a_tensor_with_a_large_dense_shape():
    indices, values, shape = sparse(2**17, 2**17)
    same_as_cpu(
        "SparseReorder", input_indices=indices[::-1], input_values=values, input_shape=shape
    )
    same_as_cpu("SparseReshape", input_indices=indices, input_shape=shape, new_shape=[2, -1])
    tensor = {"indices": indices, "values": values, "shape": shape}
    same_as_cpu(
        "SparseConcat", indices=[indices] * 2, values=[values] * 2, shapes=[shape] * 2, concat_dim=1
    )
    same_as_cpu("SparseSplit", split_dim=1, num_split=3, **tensor)
    same_as_cpu("SparseSlice", start=[5, 2**15], size=[2**16, 2**16], **tensor)
    same_as_cpu(
        "SparseSliceGrad",
        backprop_val_grad=values[50:],
        input_indices=indices,
        input_start=[0, 0],
        output_indices=indices[50:],
    )


def test_csr_refuses_columns_that_it_cannot_number():
    arguments = {"indices": np.array([[0, 2**32 + 5]]), "values": np.ones(1, np.float32)}
    arguments["dense_shape"] = [1, 2**33]
    with pytest.raises(tf.errors.InvalidArgumentError, match="column indices only up to"):
        run_on("/GPU:0", "SparseTensorToCSRSparseMatrix", arguments)


def test_csr_refuses_more_row_pointers_than_it_can_number():
    arguments = {"dense_input": np.zeros((2**16, 2**16, 0), np.float32)}
    arguments["indices"] = np.zeros((0, 3), np.int64)
    with pytest.raises(tf.errors.ResourceExhaustedError, match="row pointers"):
        run_on("/GPU:0", "DenseToCSRSparseMatrix", arguments)


def test_csr_softmax_refuses_a_batch_that_shared_memory_cannot_hold():
    with tf.device("/CPU:0"):
        matrices = tf.raw_ops.SparseTensorToCSRSparseMatrix(
            indices=[[0, 0, 0]], values=[1.0], dense_shape=[2**16, 1, 1]
        )
    with pytest.raises(tf.errors.ResourceExhaustedError, match="batch of 65536"):
        run_on("/GPU:0", "SparseMatrixSoftmax", {"logits": matrices, "type": tf.float32})
