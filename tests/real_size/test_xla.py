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
