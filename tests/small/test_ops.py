"""tf_int64.ops: our kernels on DLPack tensors."""

import sys

import numpy as np
import pytest
import tensorflow as tf

import stand_in_torch
from children import simulate
from on_device import FLOATS, assert_close, tensor
from tf_int64 import ops
from tf_int64_verify import device


@pytest.mark.parametrize("dtype", [*FLOATS, "float64"])
def test_each_kernel_agrees_with_tensorflow(dtype):
    x = tensor([2, 4, 6, 8], dtype)
    assert_close(ops.transpose(x), tf.transpose(x))
    assert_close(ops.transpose(x, [0, -1, 1, 2]), tf.transpose(x, [0, 3, 1, 2]))
    assert_close(ops.tile(x, [1, 2, 1, 3]), tf.tile(x, [1, 2, 1, 3]))
    assert_close(ops.sum(x, 1), tf.reduce_sum(x, 1))
    assert_close(ops.sum(x, (0, -1), keepdims=True), tf.reduce_sum(x, (0, -1), keepdims=True))
    assert ops.sum(x).numpy() == x.numpy().astype(float).sum()
    resized = ops.resize_nearest(x, (8, 12), half_pixel_centers=True)
    assert_close(resized, tf.image.resize(x, (8, 12), "nearest"))
    assert_close(ops.resize_nearest_grad(resized, (4, 6), half_pixel_centers=True), 4 * x)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int64", "uint32", "complex64"])
def test_copies_take_any_type(dtype):
    x = tensor([5, 7], dtype)
    np.testing.assert_array_equal(ops.transpose(x), x.numpy().T)


def test_empty_tensors_and_scalars():
    np.testing.assert_array_equal(ops.sum(tensor([0, 3]), 0), np.zeros(3))
    assert ops.transpose(tensor([0, 3])).shape == (3, 0)
    assert ops.sum(tensor([])) == ops.transpose(tensor([])) == tensor([])


def test_capsules_variables_and_other_libraries_tensors():
    x, out = tensor([5, 7]), device.Buffer((7, 5), "float32")
    assert ops.transpose(tf.experimental.dlpack.to_dlpack(x), out=out) is out
    np.testing.assert_array_equal(device.read(out, np.arange(35), "float32"), x.numpy().T.ravel())
    assert_close(ops.transpose(tf.Variable(x)), tf.transpose(x))


def test_the_card_is_the_one_that_holds_the_memory():
    script = """
    import tensorflow as tf
    from tf_int64 import ops
    second = tf.config.list_physical_devices("GPU")[1]
    tf.config.set_visible_devices(second, "GPU")
    thirds = [tf.config.LogicalDeviceConfiguration(memory_limit=64)] * 3
    tf.config.set_logical_device_configuration(second, thirds)
    for name in "/GPU:0", "/GPU:2":
        with tf.device(name):
            full, empty = tf.ones([4, 8]), tf.ones([0, 8])
        print(ops.sum(full).numpy(), ops.sum(empty).numpy(), ops.transpose(empty).shape)
    """
    assert simulate(script, "--gpus=2").stdout == "32.0 0.0 (8, 0)\n" * 2


@pytest.mark.parametrize("gathered", [False, True])
@pytest.mark.parametrize("shape", [[3, 2], tf.TensorShape(None)])
def test_a_variable_is_written_and_its_earlier_reads_are_not(gathered, shape):
    x, before = tensor([2, 3]), tensor([3, 2], seed=1).numpy()
    with tf.device("/GPU:0"):
        out = tf.Variable(before, shape=shape)
    if gathered:  # From then on, each read is a copy.
        tf.gather(out, [0])
    earlier = out.read_value()
    assert ops.transpose(x, out=out) is out
    np.testing.assert_array_equal(out, x.numpy().T)
    np.testing.assert_array_equal(earlier, before)


@pytest.fixture
def torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", stand_in_torch)
    return stand_in_torch


@pytest.mark.parametrize("form", ["requires_grad", "transposed", "conjugated", "negated", "device"])
def test_pytorch_tensors_as_people_hold_them(torch, form):
    def held(seed):
        with tf.device("/GPU:0"):
            values = tf.complex(tensor([3, 3], seed=seed), tensor([3, 3], seed=seed + 1))
        return torch.Tensor(values, **{form: 1})

    x, out = held(0), held(2)
    np.testing.assert_array_equal(ops.transpose(x).numpy(), x.numpy().T)
    assert ops.transpose(x, out=out) is out
    np.testing.assert_array_equal(out.numpy(), x.numpy().T)
    assert out.writes and not x.writes


@pytest.mark.parametrize("form", [{"layout": "sparse"}, {"is_quantized": 1}, {"is_nested": 1}])
def test_a_pytorch_tensor_that_is_not_dense_is_refused(torch, form):
    with pytest.raises(TypeError, match="dense"):
        ops.transpose(torch.Tensor(tensor([2, 2]), **form))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: ops.transpose(x, [0, 0]), ValueError, "distinct axes"),
        (lambda x: ops.transpose(x, [0]), ValueError, "each of the 2 axes"),
        (lambda x: ops.sum(x, 2), ValueError, "rank 2"),
        (lambda x: ops.tile(x, [1, -1]), ValueError, "multiples"),
        (lambda x: ops.resize_nearest(x, (2, 2)), ValueError, "height, width"),
        (lambda x: ops.resize_nearest(x[None, None], (0, 2)), ValueError, "positive"),
        (lambda x: ops.sum(tf.cast(x, tf.int64)), TypeError, "float16"),
        (lambda x: ops.sum(x.numpy().copy()), ValueError, "not in GPU memory"),
        (lambda x: ops.sum([1.0]), TypeError, "DLPack"),
        (lambda x: ops.sum(x.__dlpack__()), TypeError, "`out`"),
        (lambda x: ops.transpose(x, out=tensor([4, 4])), TypeError, "give a tf.Variable"),
        (lambda x: ops.transpose(x, out=x.__dlpack__()), ValueError, "overlaps"),
        (lambda x: ops.transpose(x, out=device.Buffer((2, 8), "float32")), ValueError, "shape"),
        (lambda x: ops.transpose(x, out=device.Buffer((4, 4), "float16")), ValueError, "type"),
        (lambda x: ops.transpose(tf.constant(["a"])), TypeError, "not string"),
        (
            lambda x: ops.transpose(x, out=tf.Variable(tf.fill([4, 4], "a"))),
            TypeError,
            "not string",
        ),
        (lambda x: ops.transpose(tf.Variable(["a"])), TypeError, "not string"),
        (lambda x: ops.transpose(tf.Variable(x).handle), TypeError, "not resource"),
        (lambda x: ops.transpose(tf.raw_ops.OptionalNone()), TypeError, "not variant"),
        (lambda x: ops.transpose(tf.constant([1], tf.qint8)), TypeError, "not qint8"),
        (lambda x: ops.transpose(np.array(["a"])), TypeError, "can't describe"),
        (lambda x: ops.tile(x, [2**40, 2**40]), ValueError, "too large"),
        (lambda x: ops.tile(x, [0, 2**70]), ValueError, "too large"),
        (lambda x: ops.transpose(x, out=tf.Variable(x[:2])), ValueError, "shape"),
        (lambda x: ops.transpose(x, out=tf.Variable(tf.cast(x, "half"))), ValueError, "type"),
        (lambda x: tf.function(ops.sum, autograph=False)(x), TypeError, "eagerly"),
    ],
)
def test_bad_input_gets_a_clear_error(call, error, words):
    with pytest.raises(error, match=words):
        call(tensor([4, 4]))
