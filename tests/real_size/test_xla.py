"""Compiled functions on tensors above 2^31 elements."""

import json

import pytest

from children import COMMAND, run, simulate


@pytest.mark.long
@pytest.mark.parametrize(("options", "status"), [((), "right"), (("--stock",), "wrong")])
def test_the_variance_of_batch_norm(options, status):
    case = "FusedBatchNormV3/variance/float16"
    child = run(COMMAND, "verify", case, "--size=2^31", "--xla", "--json", *options, check=False)
    assert [row["status"] for row in json.loads(child.stdout)["results"]] == [status]


@pytest.mark.long
@pytest.mark.parametrize("disable", ["0", "1"], ids=["ours", "stock"])
def test_a_roll_whose_shift_and_length_pass_2_to_the_31(disable):
    script = """
    import tensorflow as tf, tf_int64
    x = tf.pad(tf.ones([1], tf.int8), [[7, 1_500_000_000]])
    y = tf.function(lambda x, shift: tf.roll(x, shift, 0), jit_compile=True)(x, tf.constant(10**9))
    print(y.numpy().argmax())
    """
    child = simulate(script, "--memory=80", TF_INT64_DISABLE=disable)
    assert (child.stdout.strip() == "1000000007") == (disable == "0")


@pytest.mark.long
def test_a_mean_along_a_long_axis():
    script = """
    import numpy as np, tensorflow as tf, tf_int64

    @tf.function(jit_compile=True)
    def means(last):
        x = tf.pad(last, [[0, 0], [2**31 - 1, 0]])
        return tf.reduce_mean(x, -1, keepdims=True), tf.reduce_mean(x)

    rows, whole = means(tf.constant([[2.0**31], [2.0**33]], tf.bfloat16))
    assert np.array_equal(rows, [[1], [4]]) and whole == 2.5 and whole.dtype == tf.bfloat16
    """
    simulate(script, "--memory=80")
    stock = simulate(script, "--memory=80", check=False, TF_INT64_DISABLE="1")
    assert "exceeds the INT_MAX limit" in stock.stderr


def test_a_refusal_can_be_caught_and_the_process_goes_on():
    script = """
    import pytest, tensorflow as tf, tf_int64
    x = tf.reshape(tf.raw_ops.Empty(shape=[2**16 + 1, 2**15], dtype=tf.float16), [-1])
    for call in lambda x: tf.unique(x).y, lambda x: tf.argmax(x, output_type=tf.int32) + 1:
        compiled = tf.function(lambda x: call(x), jit_compile=True)
        with pytest.raises(tf.errors.ResourceExhaustedError, match="turn jit_compile off"):
            compiled(x)
        assert tf.reduce_sum(compiled(tf.ones([8]))) in (1, 8)
    """
    simulate(script, "--memory=80")


def test_each_solver_refuses_one_large_matrix():
    script = """
    import pytest, tensorflow as tf, tf_int64
    calls = {
        "Cholesky": tf.linalg.cholesky,
        "LogMatrixDeterminant": tf.linalg.slogdet,
        "MatrixDeterminant": tf.linalg.det,
        "MatrixInverse": tf.linalg.inv,
        "MatrixSolve": lambda x: tf.linalg.solve(x, x[:, :1]),
        "MatrixTriangularSolve": lambda x: tf.linalg.triangular_solve(x, x[:, :1]),
        "Qr": tf.linalg.qr,
        "SelfAdjointEigV2": tf.linalg.eigh,
        "Svd": tf.linalg.svd,
    }
    x = tf.raw_ops.Empty(shape=[46341, 46341], dtype=tf.float32)
    for op, call in calls.items():
        words = f"^{op}: .* 2,147,488,281 elements; XLA would hand one large matrix"
        with pytest.raises(tf.errors.ResourceExhaustedError, match=words):
            tf.function(lambda x: call(x), jit_compile=True, autograph=False)(x)
    """
    simulate(script, "--memory=80", "--disk=80")  # The matrix is never written.


PRELUDE = """
    import numpy as np, pytest, tensorflow as tf, tf_int64
    raw, LONG = tf.raw_ops, 2**31 + 6

    def ending(values, *shape, dtype=tf.int8):
        "Zeros, but for the last elements."
        before = tf.constant([[np.prod(shape) - len(values), 0]], tf.int64)
        flat = tf.pad(tf.constant(values, dtype), before)
        return tf.reshape(flat, tf.constant(shape, tf.int64))

    def compiled(call, *inputs):
        return tf.function(lambda *x: call(*x), jit_compile=True, autograph=False)(*inputs)

    def ends_in(x, values, *shape):
        assert x.shape == shape, x.shape
        np.testing.assert_array_equal(tf.reshape(x, [-1])[-len(values):], values)

    zero = lambda: tf.random.uniform([], 0, 1, tf.int32)  # XLA can't know it.
"""
MASK = """
    rows = {}
    y = compiled(tf.boolean_mask, ending([1, 2, 3], rows, 2**15), tf.range(rows) > 0)
    ends_in(y, [0, 1, 2, 3], rows - 1, 2**15)
    assert not np.any(y[:1000].numpy())
    with pytest.raises(tf.errors.OpError, match="Prod: .* int32 can't hold"):
        count = lambda x, mask: tf.reduce_prod(tf.shape(tf.boolean_mask(x, mask)))
        compiled(count, y, tf.range(rows - 1) > 0)
"""


def test_a_masked_result_above_2_gib():
    simulate(PRELUDE + MASK.format(2**16 + 64), "--memory=80")


@pytest.mark.long
@pytest.mark.parametrize("disable", ["0", "1"], ids=["ours", "stock"])
def test_stock_writes_the_sides_of_one_above_4_gib_among_its_elements(disable):
    script = PRELUDE + MASK.format(2**17 + 64)
    child = simulate(script, "--memory=80", check=False, TF_INT64_DISABLE=disable)
    assert ("AssertionError" in child.stderr) == bool(child.returncode) == (disable == "1")


#: Calls whose lowerings are ours, or that no case of `verify` can make under XLA.
CALLS = {
    "split": """
    first, second = compiled(lambda x: tf.split(x, 2), ending([1, 2], 2 * LONG))
    ends_in(first, [0, 0], LONG), ends_in(second, [0, 1, 2], LONG)
    """,
    "band": """
    x, widths = ending([1, 2, 3], 1, LONG, dtype=tf.float16), tf.constant([0, LONG - 2], tf.int64)
    y = compiled(tf.linalg.band_part, x, *widths)
    ends_in(y, [1, 2, 0], 1, LONG)
    """,
    "roll": """
    ends_in(compiled(lambda x: tf.roll(x, zero() - 2, 0), ending([1, 2], LONG)), [1, 2, 0, 0], LONG)
    """,
    "index": """
    x = ending([1, 2], 2, LONG)
    ends_in(compiled(lambda x: x[zero() + 1], x), [0, 1, 2], LONG)
    ends_in(compiled(lambda x: x[:, zero() - 2], x), [0, 1], 2)
    """,
    "masked reshape": """
    rows = 2**16 + 64
    regroup = lambda x, mask: tf.reshape(tf.boolean_mask(x, mask), [-1, 1024])
    y = compiled(regroup, ending([1, 2], rows, 2**15), tf.range(rows) > 0)
    ends_in(y, [0, 1, 2], 32 * (rows - 1), 1024)
    """,
    "masked transpose": """
    rows = 2**16 + 64
    ends = lambda x, mask: tf.transpose(tf.boolean_mask(x, mask))
    y = compiled(ends, ending([1, 2], rows, 2**15), tf.range(rows) > 0)
    ends_in(y, [0, 2], 2**15, rows - 1)
    """,
    "masked sum": """
    rows = 2**16 + 64
    x = ending([1, 2] + [0] * (2**15 - 2) + [4] * 2**15, rows, 2**15, dtype=tf.float16)
    sums = lambda x, mask: tf.reduce_sum(tf.transpose(tf.boolean_mask(x, mask)), 1)
    y = compiled(sums, x, tf.range(rows) > 0)
    np.testing.assert_array_equal(y, [5, 6] + [4] * (2**15 - 2))
    """,
    "masked gradient": """
    def gradient(x, mask):
        with tf.GradientTape() as tape:
            tape.watch(x)
            mean = tf.reduce_mean(tf.cast(tf.boolean_mask(x, mask), tf.float32))
        return tf.convert_to_tensor(tape.gradient(mean, x, 2.0**31 * tf.ones([])))

    rows = 2**16 + 1
    y = compiled(gradient, ending([1], rows, 2**15, dtype=tf.float16), tf.range(rows) != rows - 2)
    np.testing.assert_array_equal(y[-3:, -1], [1, 0, 1])
    """,
    "integer mean": """
    x = ending([1, 2], LONG)
    assert compiled(lambda x: tf.reduce_mean(tf.cast(x, tf.int64) * 2**40), x) == 3 * 2**40 // LONG
    """,
    "to bool": """
    assert compiled(lambda x: raw.ToBool(input=x), ending([1], 2**16, 2**16))
    """,
    "segment's row": """
    x = ending([1, 2], 1, LONG, dtype=tf.float16)
    ends_in(compiled(lambda x: tf.math.unsorted_segment_sum(x, [0], 1), x), [0, 1, 2], 1, LONG)
    """,
    "int32 counts": """
    def count(x, spread):
        bins = tf.cast(x, tf.int32) + spread * tf.cast(tf.range(LONG, dtype=tf.int64) % 2, tf.int32)
        return raw.Bincount(arr=bins, size=4, weights=tf.zeros([0], tf.int32))

    x = ending([2, 2], LONG)
    half = LONG // 2 - 1
    np.testing.assert_array_equal(compiled(lambda x: count(x, 1), x), [half, half, 1, 1])
    with pytest.raises(tf.errors.InvalidArgumentError, match="can't hold 2,147,483,652"):
        compiled(lambda x: count(x, 0), x)
    """,
    "partition": """
    x, is_odd = ending([1, 2], 2**16 + 2, 2**15), tf.range(2**16 + 2) % 2
    even, odd = compiled(lambda x, ids: tf.dynamic_partition(x, ids, 2), x, is_odd)
    ends_in(even, [0, 0], 2**15 + 1, 2**15), ends_in(odd, [0, 1, 2], 2**15 + 1, 2**15)
    """,
    "batch norm": """
    x = ending([1024, 1024], 2**27 + 1, 4, 4, 1, dtype=tf.float16)
    y, mean, variance = compiled(lambda x: tf.compat.v1.nn.fused_batch_norm(x, [1.0], [0.0]), x)
    np.testing.assert_allclose([mean[0], variance[0]], [2**-20, 2**-10], rtol=1e-5)
    np.testing.assert_allclose(y[-1, -1, -1], 1024 / np.sqrt(2**-10 + 1e-3), rtol=1e-3)
    """,
    "shuffle": """
    y = compiled(tf.random.shuffle, ending([1, 2], 2**16 + 2, 2**15))
    last = y[:, -2:].numpy()
    assert last[last.any(1)].tolist() == [[1, 2]]
    """,
    "remainders": """
    x = tf.cast(ending([7, -7], LONG), tf.float16)
    ends_in(compiled(lambda x: raw.Mod(x=x, y=np.float16(4)), x), [0, 3, -3], LONG)
    ends_in(compiled(lambda x: raw.TruncateMod(x=x, y=np.float16(4)), x), [0, 3, -3], LONG)
    """,
    "dequantize": """
    x = tf.bitcast(ending([1, 2], 2**16 + 2, 2**15), tf.quint8)
    y = compiled(lambda x: tf.quantization.dequantize(x, 0.0, 255.0, dtype=tf.bfloat16), x)
    ends_in(y, [0, 1, 2], 2**16 + 2, 2**15)
    """,
    "product with a hint of zeros": """
    x, y = ending([1, 2], 2**27 + 1, 16, dtype=tf.bfloat16), tf.ones([16, 1], tf.bfloat16)
    ends_in(compiled(lambda *x: tf.matmul(*x, a_is_sparse=True), x, y), [0, 3], 2**27 + 1, 1)
    """,
    "unravel": """
    x = ending([5, 7], LONG // 2, dtype=tf.int32)
    y = compiled(lambda x: tf.cast(tf.unravel_index(x, [3, 4]), tf.int8), x)
    np.testing.assert_array_equal(y[:, -3:], [[0, 1, 1], [0, 1, 3]])
    """,
    "truncated normal": """
    parameters = [tf.constant(x, tf.float16) for x in (3, 1, 2, 4)]
    draw = tf.random.stateless_parameterized_truncated_normal
    y = compiled(lambda seed: draw([2**16 + 1, 2**15], seed, *parameters), tf.constant([1, 2]))
    first, last = y[0].numpy().astype(float), y[-1].numpy().astype(float)
    assert np.mean(first == last) < 0.1 and 2 <= last.min() and last.max() <= 4
    np.testing.assert_allclose([last.mean(), last.std()], [3, 0.54], atol=0.02)
    """,
    "proximal descent": """
    x, (one, nothing) = ending([2, 4], LONG, dtype=tf.float16), tf.constant([1, 0], tf.float16)
    weights = tf.Variable(x)

    def step(x):
        raw.ResourceApplyProximalGradientDescent(
            var=weights.handle, alpha=2 * one, l1=nothing, l2=one / 2, delta=x)

    compiled(step, x)
    ends_in(weights, [0, -1, -2], LONG)
    """,
    "dual averaging": """
    x, (one, nothing) = ending([1, 3], LONG, dtype=tf.float16), tf.constant([1, 0], tf.float16)
    weights, sums, squares = (tf.Variable(tf.zeros_like(x)) for _ in range(3))

    def step(x):
        raw.ResourceApplyAdagradDA(
            var=weights.handle, gradient_accumulator=sums.handle,
            gradient_squared_accumulator=squares.handle,
            grad=x, lr=one, l1=nothing, l2=one, global_step=np.int64(1))

    compiled(step, x)
    ends_in(weights, [0, -0.5, -0.75], LONG), ends_in(squares, [0, 1, 9], LONG)
    """,
    "tensor arrays": """
    x, rows = ending([1, 2], 2**16 + 2, 2**15, dtype=tf.float16), 2**16 + 2

    def scatter_and_concat(x):
        handle, flow = raw.TensorArrayV3(size=rows, dtype=x.dtype)
        flow = raw.TensorArrayScatterV3(
            handle=handle, indices=tf.range(rows), value=x, flow_in=flow)
        return raw.TensorArrayConcatV3(handle=handle, flow_in=flow, dtype=x.dtype)[0]

    def split_and_gather(x):
        handle, flow = raw.TensorArrayV3(size=2, dtype=x.dtype)
        flow = raw.TensorArraySplitV3(handle=handle, value=x, lengths=[rows // 2] * 2, flow_in=flow)
        return raw.TensorArrayGatherV3(
            handle=handle, indices=[zero(), 1], flow_in=flow, dtype=x.dtype)

    def write_and_read(x):
        handle, flow = raw.TensorArrayV3(size=1, dtype=x.dtype)
        flow = raw.TensorArrayWriteV3(handle=handle, index=zero(), value=x, flow_in=flow)
        return raw.TensorArrayReadV3(handle=handle, index=zero(), flow_in=flow, dtype=x.dtype)

    ends_in(compiled(scatter_and_concat, x), [0, 1, 2], rows * 2**15)
    ends_in(compiled(split_and_gather, x), [0, 1, 2], 2, rows // 2, 2**15)
    ends_in(compiled(write_and_read, x), [0, 1, 2], rows, 2**15)
    """,
    "all-reduce": """
    group = dict(group_size=2, group_key=1, instance_key=1, communication_hint="nccl")
    add = tf.function(
        lambda x: raw.CollectiveReduceV2(
            input=x, ordering_token=[], merge_op="Add", final_op="Id", **group),
        jit_compile=True, autograph=False)

    @tf.function(autograph=False)
    def on_both(*inputs):
        totals = []
        for number, x in enumerate(inputs):
            with tf.device(f"/GPU:{number}"):
                totals.append(add(x))
        return totals

    inputs = []
    for number in range(2):
        with tf.device(f"/GPU:{number}"):
            inputs.append(ending([1, 2 + number], LONG, dtype=tf.float16))
    for total in on_both(*inputs):
        ends_in(total, [0, 2, 5], LONG)
    """,
    "igamma": """
    y = compiled(lambda x: tf.math.igamma(1.0, x), ending([1, 2], LONG, dtype=tf.float32))
    np.testing.assert_allclose(y[-3:], 1 - np.exp([0, -1, -2]), rtol=1e-5)
    """,
    "top-k by radix selection": """
    rows, places = 2**16 + 2, np.arange(200)
    x = ending(range(1, 257), rows, 2**15, dtype=tf.bfloat16)
    best = compiled(lambda x: tf.math.top_k(x, 200), x)
    np.testing.assert_array_equal(best.indices[:-1], np.tile(places, [rows - 1, 1]))
    ends_in(best.indices, 2**15 - 1 - places, rows, 200)
    ends_in(tf.cast(best.values, tf.int32), 256 - places, rows, 200)
    """,
    "qr": """
    x = ending([3, 0, 0, 4], 2**29 + 1, 2, 2, dtype=tf.float16)
    ends_in(abs(compiled(lambda x: tf.linalg.qr(x).r, x)), [0, 3, 0, 0, 4], 2**29 + 1, 2, 2)
    """,
}


@pytest.mark.long
@pytest.mark.parametrize("name", CALLS)
def test_a_call_is_right(name):
    simulate(PRELUDE + CALLS[name], "--memory=80", "--gpus=2")
