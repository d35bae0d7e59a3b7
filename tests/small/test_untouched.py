"""Below the threshold the package changes nothing, and above it a cut costs no memory."""

import pytest

from children import simulate

SCRIPT = """
    import hashlib, numpy as np, tensorflow as tf, tf_int64
    random, digest = np.random.default_rng(0), hashlib.sha256()

    def step(x, f):
        with tf.GradientTape() as tape:
            tape.watch([x, f])
            y = tf.image.resize(x, [12, 12], "nearest")
            y = tf.nn.relu(tf.nn.conv2d(y, f, 1, "SAME") + f[0, 0, 0])
            loss = tf.reduce_sum(tf.transpose(tf.tile(y, [1, 2, 1, 1])), [0, 2])
        return loss, *tape.gradient(loss, [x, f])

    for dtype in (np.float16, np.float32):
        x = tf.constant(random.normal(size=(4, 6, 6, 8)).astype(dtype))
        f = tf.constant(random.normal(size=(3, 3, 8, 8)).astype(dtype))
        for result in (tf.function(step, autograph=False) if {in_function} else step)(x, f):
            digest.update(result.numpy().tobytes())
    print(digest.hexdigest())
"""


@pytest.mark.parametrize("in_function", [False, True], ids=["eager", "function"])
def test_same_bits_and_launches_as_stock_with_a_3_gib_workspace(in_function, tmp_path):
    digests, launches = [], []
    for disabled in "01":
        log = tmp_path / disabled
        options = "--memory=16", "--cudnn-workspace=3", f"--log={log}"
        digests.append(
            simulate(
                SCRIPT.format(in_function=in_function), *options, TF_INT64_DISABLE=disabled
            ).stdout
        )
        # A function's independent ops run in no fixed order.
        launches.append((sorted if in_function else list)(log.read_text().splitlines()))
    assert digests[0] == digests[1]
    assert launches[0] == launches[1]
    assert f"workspace of {3 * 2**30} bytes" in launches[0]
    assert len(launches[0]) > 50


def test_pieces_write_straight_into_the_output():
    script = """
    import tensorflow as tf, tf_int64
    x = tf.fill([64, 256, 16], 1.0)
    bias, size = x[0, 0], 4 * 64 * 16**3
    chain = tf.function(lambda x: tf.nn.relu(tf.nn.bias_add(tf.abs(x), bias)))
    scale, shift = lambda x: x * bias, lambda x: tf.nn.bias_add(x, bias)
    for call in tf.nn.relu, scale, shift, tf.transpose, chain:
        tf.config.experimental.reset_memory_stats("GPU:0")
        call(x)
        memory = tf.config.experimental.get_memory_info("GPU:0")
        assert size <= memory["peak"] - memory["current"] < 1.05 * size, memory
    """
    simulate(script, TF_INT64_SPLIT_AT="70000", TF_FORCE_GPU_ALLOW_GROWTH="false")


def test_an_op_whose_output_alone_is_large_logs_no_failure():
    script = """
    import tensorflow as tf, tf_int64
    x = tf.ones([1, 30, 30, 1])
    tf.pad(x, [[0, 0], [5, 5], [5, 5], [0, 0]]), tf.tile(x, [2, 1, 1, 1]), tf.concat([x, x], 0)
    tf.image.resize(x, [40, 40], "nearest"), tf.nn.conv2d(x, tf.ones([1, 1, 1, 2]), 1, "SAME")
    """
    child = simulate(script, TF_INT64_SPLIT_AT="1000", TF_CPP_MIN_LOG_LEVEL="1")
    assert "OP_REQUIRES" not in child.stderr
