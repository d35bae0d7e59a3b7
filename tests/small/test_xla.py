"""What XLA hands to cuDNN and cuFFT, and what it counts in 32 bits."""

import numpy as np
import pytest
import tensorflow as tf

from children import on_gpu, simulate
from installed_keras import needs_keras_3
from on_device import TOLERANCE, assert_close, split_at, tensor

#: The call, and the shapes of the images and the filter.
CONVOLUTIONS = {
    "batch": (lambda x, f: tf.nn.conv2d(x, f, 1, "SAME"), [7, 9, 8, 4], [3, 3, 4, 2]),
    "one strided image": (lambda x, f: tf.nn.conv2d(x, f, 2, "SAME"), [1, 37, 20, 2], [4, 3, 2, 3]),
    "one dilated image": (
        lambda x, f: tf.nn.conv2d(x, f, 1, [[0, 0], [7, 0], [0, 1], [0, 0]], dilations=2),
        [1, 41, 9, 2],
        [2, 3, 2, 2],
    ),
    "depthwise": (
        lambda x, f: tf.nn.depthwise_conv2d(x, f, [1] * 4, "VALID"),
        [2, 30, 6, 4],
        [3, 3, 4, 2],
    ),
    "one volume": (
        lambda x, f: tf.nn.conv3d(x, f, [1, 3, 1, 1, 1], "VALID"),
        [1, 32, 5, 4, 2],
        [2, 2, 2, 2, 2],
    ),
}


SLOW_TO_COMPILE = "one strided image", "one volume"


@pytest.mark.parametrize(
    "name",
    [pytest.param(x, marks=[pytest.mark.long] * (x in SLOW_TO_COMPILE)) for x in CONVOLUTIONS],
)
def test_a_convolution_and_both_gradients_are_cut(name):
    convolve, *shapes = CONVOLUTIONS[name]
    inputs = [tensor(shape, seed=seed) for seed, shape in enumerate(shapes)]

    def step(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            y = convolve(*inputs)
        return y, *tape.gradient(y, inputs, y % 3)

    with tf.device("/GPU:0"):
        expected = step(*inputs)
    with split_at(600) as events:
        got = tf.function(step, jit_compile=True, autograph=False)(*inputs)
    assert [event.kind for event in events] == ["halo"] * 3
    for ours, stock in zip(got, expected, strict=True):
        assert_close(ours, stock, TOLERANCE["float32"])


LABELS = tf.constant([0, 699, 5])
#: The call, and the shape and type of its input.
OUR_TRANSLATIONS = {
    "Mean": (lambda x: tf.reduce_mean(x, [0, -1], keepdims=True), [2, 3, 700], "float32"),
    "TopKV2": (lambda x: tf.math.top_k(x, 3, index_type=tf.int64), [3, 7, 50], "float32"),
    "Softmax": (tf.nn.softmax, [2, 3, 700], "float16"),
    "LogSoftmax": (tf.nn.log_softmax, [700], "float16"),
    "SoftmaxCrossEntropyWithLogits": (
        lambda x: tf.raw_ops.SoftmaxCrossEntropyWithLogits(features=x, labels=abs(x[::-1]) / 1024),
        [3, 700],
        "float16",
    ),
    "SparseSoftmaxCrossEntropyWithLogits": (
        lambda x: tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=LABELS),
        [3, 700],
        "float16",
    ),
}


@pytest.mark.parametrize("op", OUR_TRANSLATIONS)
def test_our_translations_give_what_the_cpu_does_in_float32(op):
    call, shape, dtype = OUR_TRANSLATIONS[op]
    x = tensor(shape, dtype)
    with tf.device("/CPU:0"):
        expected = call(tf.cast(x, tf.float32))
    with split_at(600) as events:
        got = tf.function(lambda x: call(x), jit_compile=True, autograph=False)(x)
    assert [event.op for event in events] == [op]
    for ours, right in zip(tf.nest.flatten(got), tf.nest.flatten(expected), strict=True):
        np.testing.assert_allclose(ours, right, rtol=2e-3, atol=1e-6)


@pytest.mark.long
def test_a_long_float16_row_has_a_finite_loss_unless_its_label_is_out_of_range():
    def loss(x):
        labels = [0, 1, -1, 70_000]
        return tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=labels).loss

    x = np.zeros([4, 70_000], np.float16)
    x[1, 2:] = -np.inf
    with split_at(100_000):
        got = tf.function(loss, jit_compile=True, autograph=False)(x)
    np.testing.assert_allclose(got, np.log([70_000, 2, np.nan, np.nan]), rtol=1e-3)
    with tf.device("/GPU:0"):
        assert np.isinf(tf.function(lambda x: loss(x), jit_compile=True)(x)[0])


@needs_keras_3
def test_keras_3_as_it_comes_keeps_xla_and_has_its_convolutions_cut():
    script = """
    import keras_defaults
    from tf_int64 import _runtime
    _runtime.start_trace()
    keras_defaults.check("keras", side=4, times=2)
    print(*sorted({event.op for event in _runtime.take_trace()}))
    """
    cut = on_gpu(script, TF_INT64_SPLIT_AT="110000").stdout.splitlines()[-1]
    assert cut == "Conv2D Conv2DBackpropFilter Conv2DBackpropInput"


def test_the_gradient_of_batch_norm_on_an_empty_batch_is_zero():
    @tf.function(jit_compile=True)
    def step(x, scale, mean):
        with tf.GradientTape() as tape:
            tape.watch(scale)
            y, *moving = tf.compat.v1.nn.fused_batch_norm(
                x, scale, scale, mean, mean, exponential_avg_factor=0.1
            )
        return tape.gradient(y, scale), *moving

    with tf.device("/GPU:0"):
        results = step(tf.zeros([0, 4, 4, 2]), tf.ones([2]), tf.constant([3.0, 5.0]))
    np.testing.assert_array_equal(results, [[0, 0], [3, 5], [3, 5]])


@pytest.mark.parametrize("op", ["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"])
def test_the_batch_norm_ops_hand_on_the_moving_statistics_of_an_empty_batch(op):
    @tf.function(jit_compile=True, autograph=False)
    def step(x, mean):
        moving = {"mean": mean, "variance": 2 * mean, "exponential_avg_factor": 0.1}
        return getattr(tf.raw_ops, op)(x=x, scale=mean, offset=mean, **moving)[1:3]

    with tf.device("/GPU:0"):
        results = step(tf.zeros([0, 4, 4, 2]), tf.constant([3.0, 5.0]))
    np.testing.assert_array_equal(results, [[3, 5], [6, 10]])


@pytest.mark.long
def test_a_float16_truncated_normal_raises_where_stock_crashes():
    script = """
    import pytest, tensorflow as tf, tf_int64
    generator = tf.random.Generator.from_seed(1)
    state = generator.state.handle
    raw = lambda: tf.raw_ops.StatefulTruncatedNormal(
        resource=state, algorithm=1, shape=[4], dtype=tf.float16)
    with pytest.raises(tf.errors.UnimplementedError, match="Draw float32"):
        tf.function(raw, jit_compile=True)()
    """
    simulate(script)
    assert simulate(script, check=False, TF_INT64_DISABLE="1").returncode < 0


def in_a_loop(x, k):
    """The number of turns depends on data, so that the loop stays."""
    turns = tf.cast(x[0, 0] < 1000, tf.int32) + 1

    def turn(i, *_):
        return i + 1, *tf.math.top_k(x * tf.cast(2 * i - 1, x.dtype), k)

    start = 0, x[:, :k], tf.zeros([x.shape[0], k], tf.int32)
    return tf.while_loop(lambda i, *_: i < turns, turn, start)[1:]


#: From TensorFlow 2.22, RAFT takes the first by a warp sort and the others by radix selection.
SELECTIONS = {
    "by warps": (tf.math.top_k, [3, 4096], 100, "float32"),
    "by radix": (tf.math.top_k, [64, 20500], 130, "float32"),
    "bfloat16": (tf.math.top_k, [16, 65536], 256, "bfloat16"),
    "approximate": (tf.math.approx_max_k, [64, 20500], 200, "float32"),
    "in a loop": (in_a_loop, [64, 20500], 200, "float32"),
}


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.long] * (x != "by radix")) for x in SELECTIONS]
)
def test_the_top_k_are_sorted_by_value_and_then_by_position(name):
    select, shape, k, dtype = SELECTIONS[name]
    numbers = np.random.default_rng(0).normal(0, 40, shape).round() + 0.0  # That makes -0 into 0.
    values, places = tf.function(select, jit_compile=True)(tf.constant(numbers, dtype), k)
    best = np.argsort(-numbers, kind="stable")[:, :k]
    np.testing.assert_array_equal(tf.cast(values, "float32"), np.take_along_axis(numbers, best, 1))
    np.testing.assert_array_equal(places, best)


#: It compiles a function for tensors that are never made.
COMPILE = """
    import re, pytest, tensorflow as tf, tf_int64

    def compiled(call, *shapes, dtype):
        specs = [tf.TensorSpec(shape, dtype) for shape in shapes]
        function = tf.function(lambda *inputs: call(*inputs), jit_compile=True)
        return function.experimental_get_compiler_ir(*specs)("optimized_hlo", "/GPU:0")
"""


def test_an_fft_is_cut_unless_one_axis_is_long_and_prime():
    script = r"""
    lengths = lambda call, shape: set(
        re.findall(r"fft_length={(.*?)}", compiled(call, shape, dtype=tf.complex64)))
    assert lengths(tf.signal.ifft3d, [1292] * 3) == {"1292"}
    assert lengths(tf.signal.ifft, [2**31]) == {"32768", "65536"}
    with pytest.raises(Exception, match=r"\[.*2147483659\] has .* jit_compile off"):
        lengths(tf.signal.ifft, [2**31 + 11])
    """
    check_compiling(script)


#: Stock compiles these to programs that give wrong values.
WRAPPING = """
    long, wide, ones = [2**31 + 6], [2**20, 3000], lambda: tf.ones([1])
    position = lambda x: tf.cast(tf.reshape(x, [-1])[0], tf.int32)
    partition = lambda x: tf.dynamic_partition(x, tf.cast(x[:, 0], tf.int32), 3)
    CALLS = [
        ("ArgMax", lambda x: tf.argmax(x, output_type=tf.int32), long),
        ("StridedSlice", lambda x: x[position(x):, :], [2, *long]),
    ]
"""
#: On stock these abort, exhaust the host or complain of sizes that the call does not have.
FAILING = """
    flat = lambda x: tf.reshape(tf.boolean_mask(x, x[:, 0] > 0), [-1])
    CALLS += [
        ("Where", lambda x: tf.where(x > 0), wide),
        ("Unique", tf.unique, long),
        ("DynamicPartition", lambda x: tf.dynamic_partition(x, tf.cast(x, tf.int32), 2), long),
        ("Reshape", flat, wide),
        ("Reshape", lambda x: tf.reshape(tf.boolean_mask(x, x[0] > 0, axis=1), [-1, 1024]), wide),
        ("TopKV2", lambda x: tf.math.top_k(x, 2), long),
        ("ApproxTopK", lambda x: tf.math.approx_max_k(x, 2), long),
        ("RandomShuffle", tf.random.shuffle, long),
        ("Cholesky", lambda x: tf.linalg.cholesky(tf.cast(x, tf.float32)), [46341, 46341]),
        ("NonMaxSuppressionV4", lambda x: tf.raw_ops.NonMaxSuppressionV4(
            boxes=x, scores=x[:, 0], max_output_size=5, iou_threshold=0.5, score_threshold=0.0,
            pad_to_max_output_size=True), [2**29, 4]),
    ]
"""


def check_compiling(script, **variables):
    """Autotuning would make the tensors."""
    flags = "--xla_gpu_autotune_level=0"
    simulate(COMPILE + WRAPPING + script, "--memory=80", XLA_FLAGS=flags, **variables)


def test_an_op_that_has_not_been_checked_under_xla_raises_unless_it_is_exempt():
    script = r"""
    sums = lambda x: tf.raw_ops.SegmentSumV2(
        data=x, segment_ids=tf.zeros(x.shape[0], tf.int32), num_segments=1)
    with pytest.raises(Exception, match=r"SegmentSumV2: input .* under XLA .* jit_compile off"):
        compiled(sums, wide, dtype=tf.float32)
    tf_int64.exempt("SegmentSumV2")
    assert compiled(sums, wide, dtype=tf.float32)
    """
    check_compiling(script)


def test_a_call_whose_count_xla_would_wrap_raises():
    script = """
    for op, call, shape in CALLS:
        advice = "index_type=tf.int64" if "TopK" in op else "turn jit_compile off"
        with pytest.raises(Exception, match=f"{op}: .* elements; .* {advice}"):
            compiled(call, shape, dtype=tf.float16)
    with pytest.raises(Exception, match="Size: int32 can't hold the 3,145,728,000 elements"):
        compiled(lambda x: tf.raw_ops.Size(input=x), wide, dtype=tf.float16)
    """
    check_compiling(FAILING + script)


def test_a_large_unique_along_an_axis_is_not_sent_to_the_cpu_which_refuses_it_too():
    script = """
    rows = lambda x: tf.raw_ops.UniqueV2(x=x, axis=[0])
    with pytest.raises(Exception, match="UniqueV2: .* CPU kernel .* each part") as refusal:
        compiled(rows, [2**26 + 1, 32], dtype=tf.float16)
    assert "jit_compile off" not in str(refusal.value)
    assert compiled(rows, [9, 2], dtype=tf.float16)
    """
    check_compiling(script)


def test_stock_compiles_those_calls_without_a_word():
    script = """
    for op, call, shape in CALLS:
        assert compiled(call, shape, dtype=tf.float16)
    """
    check_compiling(script, TF_INT64_DISABLE="1")


def test_the_other_forms_of_those_calls_compile():
    script = """
    for call, shape in [
        (tf.argmax, long),
        (lambda x: x[tf.cast(position(x), tf.int64)], long),
        (lambda x: x[-5:], long),
        (lambda x: tf.reduce_mean(x, 1), [*long, 2]),
        (tf.reduce_mean, wide),
        (partition, wide),
        (lambda x: tf.sort(tf.cast(x, tf.float32)), [65540, 32769]),
    ]:
        assert compiled(call, shape, dtype=tf.float16)
    """
    check_compiling(script)
