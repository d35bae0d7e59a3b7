"""The guard, and what passes it, at a lowered threshold."""

import concurrent.futures
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

import tf_int64
from children import on_gpu
from on_device import assert_close, split_at, tensor
from tf_int64 import _release, _runtime


def _to_csr(large):
    return tf.raw_ops.DenseToCSRSparseMatrix(dense_input=large, indices=[[0, 0]])


def _pack_weights(large):
    sizes = {"num_layers": 1, "num_units": 50, "input_size": 30}
    return tf.raw_ops.CudnnRNNCanonicalToParams(**sizes, weights=[large], biases=[large[0]])


def _empty_csr():
    return tf.raw_ops.SparseMatrixZeros(dense_shape=[2000, 2], type=tf.float32)


REFUSED = {
    "input": ("CudnnRNNCanonicalToParams", _pack_weights),
    "async input": ("DenseToCSRSparseMatrix", _to_csr),
    "temporary": ("SparseMatrixZeros", lambda _: _empty_csr()),
}


@pytest.mark.parametrize("in_function", [False, True], ids=["eager", "function"])
@pytest.mark.parametrize("case", REFUSED)
def test_a_large_op_without_a_plan_raises_and_the_next_op_is_right(case, in_function):
    op, call = REFUSED[case]
    large, small = tensor([50, 30]), tensor([40, 2])
    with split_at(1000):
        with pytest.raises(tf.errors.ResourceExhaustedError, match=f"({op}): .* elements"):
            (tf.function(call, autograph=False) if in_function else call)(large)
        np.testing.assert_array_equal(tf.cumsum(small), small.numpy().cumsum(0))


def test_the_error_names_the_op_the_shape_the_limit_and_the_way_out():
    x = tensor([50, 30])
    with split_at(1000), pytest.raises(tf.errors.ResourceExhaustedError) as raised:
        _to_csr(x)
    assert (
        "DenseToCSRSparseMatrix: input [50,30] has 1,500 elements; TF_INT64_SPLIT_AT "
        "limits its GPU "
        "kernel to 1,000. A first dimension of 33 or less fits, or run it under "
        'tf.device("/CPU:0").'
    ) in raised.value.message


def test_the_cpu_is_advised_only_for_an_op_that_it_has():
    x = tensor([50, 30])
    with split_at(1000), pytest.raises(tf.errors.ResourceExhaustedError) as raised:
        _pack_weights(x)
    assert "A first dimension of 33 or less fits." in raised.value.message
    assert "/CPU:0" not in raised.value.message


@pytest.mark.parametrize("shape", [None, tf.TensorShape(None)], ids=["fixed", "unknown"])
def test_a_large_variable_is_found(shape):
    x = tensor([50, 30])
    variable = tf.Variable(x, shape=shape)
    with split_at(1000) as events:
        variable.scatter_nd_update([[1, 1]], [99.0])
    assert [(event.op, event.kind) for event in events] == [("ResourceScatterNdUpdate", "scatter")]
    assert_close(variable.read_value(), tf.tensor_scatter_nd_update(x, [[1, 1]], [99.0]))


def _loop(x):
    return tf.while_loop(lambda i, _: i < 2, lambda i, x: (i + 1, tf.identity(x)), (0, x))[1]


def _through_list(x):
    array = tf.TensorArray(x.dtype, 1, element_shape=x.shape).write(0, x)
    return array.read(0)


def _to_second_gpu(x):
    with tf.device(tf.config.list_logical_devices("GPU")[-1].name):
        return tf.identity(x)


@pytest.mark.parametrize(
    "call",
    [
        tf.identity,
        tf.stop_gradient,
        lambda x: tf.reshape(tf.squeeze(tf.expand_dims(x, 0)), tf.shape(x)),
        lambda x: tf.bitcast(tf.bitcast(x, tf.uint8), tf.float32),
        lambda x: tf.identity_n([x, x])[1],
        lambda x: tf.cond(tf.size(x) > 0, lambda: x, lambda: -x),
        lambda x: tf.function(tf.identity, experimental_attributes={"_noinline": True})(x),
        _loop,
        _through_list,
        _to_second_gpu,
    ],
)
@pytest.mark.parametrize("in_function", [False, True], ids=["eager", "function"])
def test_ops_that_move_no_elements_pass(call, in_function):
    x = tensor([50, 30])
    with split_at(100) as events:
        got = (tf.function(call, autograph=False) if in_function else call)(x)
    assert_close(got, x)
    assert not events


def test_variables_and_xla_pass():
    x = tensor([50, 30])
    with split_at(100) as events:
        variable = tf.Variable(x)
        variable.assign_add(x)
        got = tf.function(lambda x: x * 2, jit_compile=True)(x)
    assert_close(variable.read_value(), got)
    assert not events


def test_the_cpu_and_host_memory_are_left_alone():
    x, whole = tensor([50, 30], device="/CPU:0"), tensor([50, 30], "int32")
    with split_at(100) as events:
        doubled = whole + whole
        with tf.device("/CPU:0"):
            np.testing.assert_array_equal(tf.cumsum(x), x.numpy().cumsum(0))
    np.testing.assert_array_equal(doubled, 2 * whole.numpy())
    assert not events


def test_an_exempt_op_runs_its_own_kernel():
    script = """
    import pytest, tensorflow as tf, tf_int64
    x = tf.ones([9, 99])
    convert = lambda: tf.raw_ops.DenseToCSRSparseMatrix(dense_input=x, indices=[[0, 0]])
    with pytest.raises(tf.errors.ResourceExhaustedError):
        convert()
    tf_int64.exempt("DenseToCSRSparseMatrix")
    assert tf.raw_ops.SparseMatrixNNZ(sparse_matrix=convert()) == 1
    """
    on_gpu(script, TF_INT64_SPLIT_AT="100")
    with pytest.raises(TypeError, match="op type"):
        tf_int64.exempt(tf.roll)


@pytest.mark.parametrize(("dtype", "kinds"), [(tf.int64, []), (tf.int32, ["gather"])])
def test_a_pass_holds_only_for_the_forms_that_it_names(dtype, kinds):
    x = tensor([50, 30])
    with split_at(100) as events:
        got = tf.gather(x, tf.constant([3], dtype), axis=1)
    np.testing.assert_array_equal(got, x.numpy()[:, 3:4])
    assert [event.kind for event in events] == kinds


def test_plans_from_many_threads_on_every_gpu():
    devices = [device.name for device in tf.config.list_logical_devices("GPU")]

    def work(seed):
        with tf.device(devices[seed % len(devices)]):
            x = tensor([50, 30], seed=seed, device=devices[seed % len(devices)])
            got = tf.reduce_sum(tf.nn.relu(tf.transpose(x)), 1)
        np.testing.assert_array_equal(got, np.maximum(x, 0).sum(0))

    with split_at(200) as events, concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(40)))
    assert Counter(event.op for event in events) == dict.fromkeys(["Transpose", "Relu", "Sum"], 40)


@pytest.mark.skipif(_release.public_version() != _release.USUAL, reason="others have other ops")
def test_every_rule_names_an_op_that_runs_on_the_gpu():
    registered = kernels.get_all_registered_kernels().kernel
    on_gpu = {kernel.op for kernel in registered if kernel.device_type in ("GPU", "DEFAULT")}
    assert set(_runtime.kinds()) - on_gpu == set()


@pytest.mark.parametrize(
    ("op", "argument"),
    [
        ("GatherV2", "axis"),
        ("TensorListConcat", "lengths"),
        ("TensorListConcatV2", "lengths"),
        ("UnsortedSegmentSum", "num_segments"),
    ],
)
def test_what_the_host_touches_without_asking_is_in_host_memory(op, argument):
    """The simulator's memory is the host's, so it would not notice a mix-up."""
    registered = kernels.get_registered_kernels_for_op(op).kernel
    assert {argument in k.host_memory_arg for k in registered if k.device_type == "GPU"} == {True}
