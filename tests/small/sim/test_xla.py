"""XLA's programs on the simulator: CUDA graphs, and Triton's kernels for the tensor cores."""

from children import needs_no_gpu, simulate
from tf_int64 import _release

pytestmark = needs_no_gpu


def test_a_graph_runs_again_on_other_buffers_and_takes_its_branches(tmp_path):
    script = """
    import numpy as np, tensorflow as tf

    def call(x, turns):
        for _ in range(3):
            x = tf.reverse(x, [0]) / tf.reduce_max(x, 1, True) + tf.reduce_mean(x, 0)
        x = tf.cond(turns > 2, lambda: x * 2, lambda: tf.transpose(x))
        return tf.while_loop(lambda i, x: i < turns, lambda i, x: (i + 1, x + x[::-1]), (0, x))[1]

    compiled, kept = tf.function(call, jit_compile=True), []
    for turns in range(5):
        kept.append(tf.constant(np.random.default_rng(turns).uniform(1, 2, (40, 40)), "float32"))
        got = compiled(kept[-1], tf.constant(turns))
        with tf.device("/CPU:0"):
            np.testing.assert_allclose(got, call(kept[-1], turns), 1e-5)
    """
    flags = "--xla_gpu_enable_command_buffer=+CONDITIONAL,+WHILE --xla_gpu_graph_min_graph_size=1"
    simulate(script, "--poison", f"--log={tmp_path / 'log'}", XLA_FLAGS=flags)
    log = (tmp_path / "log").read_text()
    construct = "case" if _release.public_version() == "2.20.0" else "while"  # It leaves loops out.
    assert log.count("cuGraphLaunch") >= 4 and f"set_{construct}_condition" in log


def test_without_autotuning_a_product_runs_on_the_tensor_cores(tmp_path):
    script = """
    import numpy as np, tensorflow as tf
    a, b = (np.random.default_rng(n).integers(-2, 3, (72, n)) for n in (40, 56))
    product = tf.function(lambda a, b: tf.matmul(a * 2, b, transpose_a=True), jit_compile=True)
    for dtype in "float16", "bfloat16", "float32":
        got = product(tf.cast(a, dtype), tf.cast(b, dtype))
        np.testing.assert_array_equal(tf.cast(got, "int64"), 2 * a.T @ b)
    """
    log = tmp_path / "log"
    simulate(script, "--poison", f"--log={log}", XLA_FLAGS="--xla_gpu_autotune_level=0")
    assert log.read_text().count("gemm_fusion") == 3
