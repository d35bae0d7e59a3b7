"""Kernels that run threads in groups give the bits, and the faults, of those that don't."""

import pytest

from children import host_environment, needs_no_gpu, python, run
from tf_int64_sim import launcher

pytestmark = needs_no_gpu

SCRIPT = """
    import hashlib, numpy as np, tensorflow as tf, tf_int64
    values = np.random.default_rng(0).normal(size=(7, 9, 11, 5)) * 3
    x, half = tf.constant(values, tf.float32), tf.constant(values, tf.float16)
    whole = tf.constant((values * 1e12).astype(np.int64))
    for result in (
        tf.nn.relu(half), tf.exp(x), half * half[:1], tf.cast(x, tf.int8), tf.math.lgamma(x),
        tf.tile(half, [1, 2, 1, 3]), tf.image.resize(x, [4, 20]), tf.gather(x, [3, 1], axis=2),
        tf.random.stateless_uniform([3001], [1, 2]), tf.random.stateless_normal([3001], [1, 2]),
        tf.exp(x * 20), tf.sin(tf.cast(x, tf.float64)), tf.math.erf(half), tf.tanh(half) + half,
        whole // (whole[:1] % 99 + 1), tf.bitwise.right_shift(whole, whole[::-1] & 63),
        tf.cast(tf.abs(x) * 5e8, tf.uint32), tf.cast(whole, tf.uint32) // 7, tf.round(x) > x,
    ):
        print(hashlib.sha256(result.numpy().tobytes()).hexdigest())
    print("lockstep.so" in open("/proc/self/maps").read())
"""


def simulate(script, lockstep_after, **keywords):
    machine = launcher.Machine(memory_gib=4, poison=True, lockstep_after=lockstep_after)
    environment = launcher.environment(machine, host_environment())
    return run(*python(script), TF_INT64_SPLIT_AT="3000", **keywords, **environment)


@pytest.mark.long
def test_the_same_bits():
    *plain, used_by_plain = simulate(SCRIPT, float("inf")).stdout.split()
    *together, used = simulate(SCRIPT, 0).stdout.split()
    assert (together, used, used_by_plain) == (plain, "True", "False")


def test_a_read_beyond_a_tensor_faults():
    script = """
    import tf_int64
    from tf_int64_verify import device
    x, out = device.Buffer((1000, 64), "float32"), device.Buffer((2**19, 128), "float32")
    x._layout.shape[0] = 2**19
    tf_int64.ops.tile(x, [1, 2], out=out)
    """
    child = simulate(script, 0, check=False)
    assert child.returncode and "fault" in child.stderr
