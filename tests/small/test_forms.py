"""A plan takes the unusual forms that its stock kernel takes, and rejects what that rejects."""

import numpy as np
import pytest
import tensorflow as tf

from children import on_gpu
from on_device import check_plan, split_at, tensor


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
def test_split_takes_sizes_of_any_type(dtype):
    sizes = tf.constant([32, -1, 2], dtype)
    check_plan("SplitV", 200, value=tensor([64, 9]), size_splits=sizes, axis=0, num_split=3)


@pytest.mark.parametrize("op", [tf.nn.space_to_depth, tf.nn.depth_to_space])
def test_blocks_move_in_vectors_of_channels(op):
    x = tf.bitcast(tensor([3, 8, 4, 6, 4], "int8"), tf.qint8)
    with split_at(None):
        expected = op(x, 2, "NCHW_VECT_C")
    with split_at(200) as events:
        got = op(x, 2, "NCHW_VECT_C")
    assert [event.kind for event in events] == ["strided copy"]
    np.testing.assert_array_equal(got.numpy(), expected.numpy())


@pytest.mark.parametrize("dtype", ["int64", "float32"])
@pytest.mark.parametrize("index", [1000, -1])
@pytest.mark.parametrize("method", ["scatter_add", "scatter_update", "scatter_max"])
def test_a_scatter_treats_a_bad_index_as_stock_does(method, index, dtype):
    def outcome(threshold):
        with tf.device("/GPU:0"):
            variable = tf.Variable(tf.zeros([1000], dtype))
        updates = tf.IndexedSlices(tf.constant([5, 6], dtype), tf.constant([3, index]))
        try:
            with split_at(threshold):
                getattr(variable, method)(updates)
        except tf.errors.InvalidArgumentError:
            return "raises", variable.numpy().sum()
        return "skips", variable.numpy().sum()

    assert outcome(200) == outcome(None) == (("raises", 0) if dtype == "int64" else ("skips", 5))


def test_the_last_of_repeated_indices_wins_in_an_integer_variable():
    """The simulator can run a kernel's threads backwards."""
    script = """
        import tensorflow as tf, tf_int64
        variable = tf.Variable(tf.zeros([1000], tf.int64))
        variable.scatter_update(tf.IndexedSlices(tf.range(600, dtype=tf.int64), tf.range(600) % 2))
        assert variable.numpy()[:3].tolist() == [598, 599, 0], variable
    """
    on_gpu(script, "--reverse", TF_INT64_SPLIT_AT="700")


def test_a_slot_of_another_shape_raises_and_does_not_hang():
    on_gpu(
        """
        import faulthandler, pytest, tensorflow as tf, tf_int64
        faulthandler.dump_traceback_later(120, exit=True)
        variable, ones = tf.Variable(tf.zeros([1000])), tf.ones([1000])
        for slot in tf.Variable(0.0), tf.Variable([0.0]):
            common = dict(var=variable.handle, accum=slot.handle, lr=1.0, momentum=0.5, grad=ones)
            with pytest.raises(tf.errors.InvalidArgumentError):
                tf.raw_ops.ResourceApplyKerasMomentum(**common)
            with pytest.raises(tf.errors.InvalidArgumentError):
                tf.raw_ops.ResourceSparseApplyKerasMomentum(indices=tf.range(1000), **common)
        assert not variable.numpy().any()
        """,
        TF_INT64_SPLIT_AT="200",
    )


@pytest.mark.parametrize("k", [1, -2, (1, 2)])
def test_matrices_from_empty_diagonals_are_all_padding(k):
    diagonals = tf.zeros([3, 2, 0] if isinstance(k, tuple) else [3, 0])
    with tf.device("/CPU:0"):
        shape = tf.linalg.diag(diagonals, k=k).shape
    with tf.device("/GPU:0"):
        got = tf.linalg.diag(diagonals, k=k, padding_value=7)
    assert shape.num_elements()
    np.testing.assert_array_equal(got, np.full(shape, 7.0))


POOLS = {
    "max, channels first": ([1, 2, 2], lambda x: tf.nn.max_pool2d(x, 2, 1, "VALID", "NCHW")),
    "max of volumes": ([2, 1, 2, 1], lambda x: tf.nn.max_pool3d(x, [2, 1, 2], 1, "VALID")),
    "LRN": ([1, 1, 5], lambda x: tf.nn.local_response_normalization(x, 2)),
}


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_cudnn_gets_at_most_65535_channels(layout):
    x = tensor([2, 270_000, 2, 1] if layout == "NCHW" else [2, 2, 1, 270_000])
    with split_at(None) as events, tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.nn.avg_pool2d(x, [2, 1], 1, "VALID", layout)
        gradient = tape.gradient(y, x, y)
    np.testing.assert_array_equal(y, np.mean(x, layout.index("H"), keepdims=True))
    np.testing.assert_array_equal(gradient, np.broadcast_to(y / 2, x.shape))
    assert [event.op for event in events] == ["AvgPool", "AvgPoolGrad"]


def test_an_invalid_call_raises_in_the_stock_kernels_words():
    x, quantized = tensor([50, 30]), tf.constant(np.ones(1001, np.int8), tf.qint8)
    for error, words, call in [
        (tf.errors.InvalidArgumentError, "Got 1001", lambda: tf.nn.relu(quantized)),
        (tf.errors.InvalidArgumentError, "Matrix size-incompatible", lambda: x @ x),
        (tf.errors.InvalidArgumentError, "Expected scan axis", lambda: tf.cumsum(x, 2)),
        (tf.errors.InvalidArgumentError, "duplicate dimension", lambda: tf.reduce_sum(x, [1, -1])),
        (tf.errors.FailedPreconditionError, "3 channels", lambda: tf.image.rgb_to_hsv(x)),
    ]:
        with split_at(200), pytest.raises(error, match=words):
            call()


def test_a_plan_gets_its_turn_though_the_kernel_rewords_a_failed_allocation():
    """cuDNN's workspace is a temporary of more elements than the images have."""
    x, ones = tensor([1, 2, 1, 6]), tf.ones([6])
    with tf.device("/GPU:0"):
        expected = tf.compat.v1.nn.fused_batch_norm(x, ones, ones)[0]
    with split_at(50):
        got = tf.compat.v1.nn.fused_batch_norm(x, ones, ones)[0]
    np.testing.assert_allclose(got, expected, atol=1e-5)


@pytest.mark.parametrize("name", POOLS)
def test_cudnn_gets_at_most_65535_samples(name):
    sample, call = POOLS[name]
    few = tf.random.stateless_normal([7, *sample], [1, 2])

    def with_gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = call(x)
        return y, tape.gradient(y, x)

    with split_at(None) as events:
        expected, got = with_gradient(few), with_gradient(tf.concat([few] * 10_000, 0))
    for ours, right in zip(got, expected, strict=True):
        np.testing.assert_allclose(ours, np.concatenate([right] * 10_000), rtol=1e-6)
    assert len(events) == 2
    for event, result in zip(events, got, strict=True):
        ends = [*sorted(set(event.cuts)), np.size(result)]
        assert np.diff(ends).max() <= 65535 * np.size(result[0])


@pytest.mark.parametrize(("op", "value"), [("ZerosLike", 0), ("OnesLike", 1)])
def test_an_int32_tensor_like_a_large_one(op, value):
    x = tensor([2000], "int32")
    with split_at(500):
        np.testing.assert_array_equal(getattr(tf.raw_ops, op)(x=x), np.full(2000, value))
