"""A plan needs no more than a piece of extra memory, and its launches grow with the tensor."""

import json

import pytest

from children import needs_no_gpu, simulate, without_kernels

#: Each takes `x` of [rows, 16, 16, 8] in float32. None is given an input that it could overwrite.
CALLS = {
    "map": "x * x[:1]",
    "map of a wider type": "tf.cast(x, tf.float64)",
    "rows": "tf.nn.softmax(x)",
    "one long row": "tf.nn.softmax(tf.reshape(x, [1, -1]))",
    "accumulate": "tf.raw_ops.DepthwiseConv2dNativeBackpropFilter("
    "input=x, filter_sizes=[3, 3, 8, 1], out_backprop=x, strides=[1] * 4, padding='SAME')",
    "samples": "tf.nn.max_pool2d(x, 3, 1, 'SAME')",
    "halo": "tf.nn.max_pool2d(tf.reshape(x, [1, -1, 256, 8]), 3, 1, 'SAME')",
    "product by rows": "tf.reshape(x, [-1, 8]) @ tf.ones([8, 4])",
    "product by inner axis": "tf.matmul(*[tf.reshape(x, [-1, 8])] * 2, transpose_a=True)",
    "product of long rows": "tf.matmul(*[tf.reshape(x, [32, -1])] * 2, transpose_b=True)",
    "einsum of long rows": "tf.einsum('ik,jk->ij', *[tf.reshape(x, [32, -1])] * 2)",
    "strided copy": "tf.transpose(x, [0, 3, 1, 2])",
    "sum": "tf.reduce_sum(x, [0, 2])",
    "reduce": "tf.reduce_max(x, [0, 2])",
    "batch norm": "tf.compat.v1.nn.fused_batch_norm(x, tf.ones([8]), tf.ones([8]))[0]",
    "scan": "tf.cumsum(x, 1)",
    "long scan": "tf.cumsum(tf.reshape(x, [-1]))",
    "gather": "tf.gather(x, [3, 1], axis=1)",
    "scatter": "tf.tensor_scatter_nd_add(x, [[1, 1, 1, 1]], [1.0])",
    "resample": "tf.image.resize(x, [8, 8], 'nearest')",
    "fourier": "tf.signal.rfft(x)",
    "fourier by axes": "tf.signal.rfft2d(tf.reshape(x, [-1, 512]))",
    "inverse fourier by axes": "tf.signal.irfft2d("
    "tf.bitcast(tf.reshape(x, [-1, 256, 2]), 'complex64'))",
    "solver": "tf.linalg.det(tf.reshape(x, [-1, 32, 32]))",
    "solve": "tf.linalg.triangular_solve(tf.eye(16), tf.reshape(x, [-1, 16, 128]))",
    "cross-entropy of one row": "raw.SoftmaxCrossEntropyWithLogits("
    "features=(row := tf.reshape(x, [1, -1])), labels=row)",
    "pooling with indices": (
        "tf.nn.max_pool_with_argmax(tf.reshape(x, [1, -1, 256, 8]), 2, 2, 'SAME')"
    ),
    "crop of one plane": "tf.image.crop_and_resize("
    "tf.reshape(x, [1, -1, 512, 1]), [[0, 0, 1, 1]], [0], [x.shape[0], 1024])",
    "long column": "tf.math.segment_mean(tf.reshape(x, [-1]), segments)",
    "summary": "raw.DebugNumericSummaryV2(input=x, tensor_debug_mode=4)",
    "top-k": "tf.math.top_k(tf.reshape(x, [-1, 2048]), 2)",
    "top-k of one row": "tf.math.top_k(tf.reshape(x, [-1]), 2)",
    "unique": "tf.unique(few)",
    "long fourier": "tf.signal.fft(tf.bitcast(tf.reshape(x, [-1, 2]), 'complex64'))",
    "long real fourier": "tf.signal.rfft(tf.reshape(x, [-1]))",
    "long inverse real fourier": "tf.signal.irfft(tf.bitcast(tf.reshape(x, [-1, 2]), 'complex64'),"
    "[x.shape[0] * 2000])",
    "random": "tf.raw_ops.StatelessRandomUniform(shape=x.shape, seed=[1, 2])",
}
THRESHOLD = 2**17
PIECE_BYTES = 4 * THRESHOLD + 4096  # With a few scalars and small totals.

SCRIPT = f"""
    import json, os, tensorflow as tf, tf_int64
    from tensorflow import raw_ops as raw
    costs, log = {{}}, open(os.environ["LOG"])
    for rows in 256, 512:
        x = tf.random.stateless_uniform([rows, 16, 16, 8], [1, 2])
        few = tf.round(tf.reshape(x, [-1]) * 9)
        segments = tf.range(rows * 2048, dtype=tf.int64) // 3
        for name, call in {CALLS}.items():
            eval(call)  # Autotuning comes first.
            tf.config.experimental.reset_memory_stats("GPU:0")
            before = tf.config.experimental.get_memory_info("GPU:0")["current"]
            log.read()
            result = eval(call)
            memory = tf.config.experimental.get_memory_info("GPU:0")
            launches = len(log.readlines())
            del result
            kept = tf.config.experimental.get_memory_info("GPU:0")["current"] - before
            extra = memory["peak"] - memory["current"]
            costs.setdefault(name, []).append(dict(extra=extra, kept=kept, launches=launches))
    print(json.dumps(costs))
"""

pytestmark = needs_no_gpu


@pytest.fixture(scope="module")
def costs(tmp_path_factory):
    log = tmp_path_factory.mktemp("costs") / "log"
    options = {"TF_INT64_SPLIT_AT": str(THRESHOLD), "TF_FORCE_GPU_ALLOW_GROWTH": "false"}
    return json.loads(
        simulate(SCRIPT, "--cudnn-workspace=0", f"--log={log}", LOG=str(log), **options).stdout
    )


@pytest.mark.parametrize("name", CALLS)
def test_extra_memory_is_at_most_one_piece(name, costs):
    assert max(cost["extra"] for cost in costs[name]) <= PIECE_BYTES


@pytest.mark.parametrize("name", CALLS)
def test_all_memory_is_given_back(name, costs):
    assert [cost["kept"] for cost in costs[name]] == [0, 0]


@pytest.mark.parametrize("name", CALLS)
def test_twice_the_tensor_is_at_most_twice_the_launches(name, costs):
    once, twice = (cost["launches"] for cost in costs[name])
    assert (
        0 < once <= twice <= 2 * once + max(4, once / 100)
    )  # The first piece has nothing to join.


def test_unique_and_reorder_keep_no_second_copy_of_their_results():
    script = """
    import numpy as np, tensorflow as tf, tf_int64
    numbers = np.random.default_rng(0).permutation(2**15 + 5)
    x, places = tf.constant(numbers), tf.constant(np.stack(np.divmod(numbers, 256), 1))
    sparse = tf.SparseTensor(places, x, [256, 256])
    for call in lambda: tf.unique_with_counts(x), lambda: tf.sparse.reorder(sparse):
        tf.config.experimental.reset_memory_stats("GPU:0")
        result = call()
        memory = tf.config.experimental.get_memory_info("GPU:0")
        assert memory["peak"] - memory["current"] <= 4 * 2**15, memory
        del result
    """
    simulate(script, TF_INT64_SPLIT_AT=str(2**15), TF_FORCE_GPU_ALLOW_GROWTH="false")


def test_an_uneven_repeat_needs_little_more_memory_than_its_result():
    script = """
    import numpy as np, tensorflow as tf, tf_int64
    tf_int64._fixes.of_selections._REPEATED_AT_ONCE = 2**15
    x, repeats = tf.range(64.0), np.where(np.arange(64) == 7, 2**22, 1)
    for run in tf.repeat, tf.function(lambda x, unread: tf.repeat(x, repeats)):
        tf.config.experimental.reset_memory_stats("GPU:0")
        np.testing.assert_array_equal(run(x, repeats), np.repeat(x, repeats))
        assert tf.config.experimental.get_memory_info("GPU:0")["peak"] <= 1.1 * 4 * 2**22
    """
    simulate(script, TF_FORCE_GPU_ALLOW_GROWTH="false")


def test_a_compiled_op_holds_the_temporaries_of_one_piece():
    """At real size, with no kernel run. XLA allocates all of a function's memory at its start."""
    script = """
    import tensorflow as tf, tf_int64
    for call, count, shape in [
        (tf.math.igamma, 2, [2**31 + 6]),
        (tf.linalg.cholesky, 1, [2**19 + 1, 64, 64]),
        (tf.linalg.det, 1, [2**19 + 1, 64, 64]),
        (tf.linalg.slogdet, 1, [2**19 + 1, 64, 64]),
        (tf.linalg.inv, 1, [2**19 + 1, 64, 64]),
        (tf.linalg.eigvalsh, 1, [2**19 + 1, 64, 64]),
        (lambda x: tf.linalg.svd(x, compute_uv=False), 1, [2**19 + 1, 64, 64]),
        (tf.linalg.qr, 1, [2**19 + 1, 64, 64]),
        (tf.linalg.solve, 2, [2**19 + 1, 64, 64]),
        (tf.linalg.triangular_solve, 2, [2**19 + 1, 64, 64]),
        (tf.signal.rfft, 1, [2**20 + 1, 2048]),
    ]:
        inputs = [tf.zeros(shape) for _ in range(count)]
        tf.config.experimental.reset_memory_stats("GPU:0")
        result = tf.function(lambda *x: call(*x), jit_compile=True)(*inputs)
        memory = tf.config.experimental.get_memory_info("GPU:0")
        print(memory["peak"] / memory["current"])
        del inputs, result
    """
    child = without_kernels(script, XLA_FLAGS="--xla_gpu_autotune_level=0")
    assert [float(x) <= 1.1 for x in child.stdout.split()] == [True] * 11, child.stdout
