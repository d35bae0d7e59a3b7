"""The gradients of a gather from a variable with a long axis, or with over 2^31 indices."""

import pytest

from children import on_gpu

PRELUDE = """
    import numpy as np, pytest, tensorflow as tf, tf_int64
    from large_calls import marked

    def gradients(call, variable, *, xla=True, **options):
        def run():
            with tf.GradientTape() as tape:
                y = call()
            return tape.gradient(y, variable, **options)

        yield run()
        for mode in {False, xla}:
            yield tf.function(run, autograph=False, jit_compile=mode)()
"""


def check(script):
    on_gpu(PRELUDE + script, "--memory=80", "--disk=80", TF_GPU_ALLOCATOR="cuda_malloc")


def test_a_long_axis():
    """In int32 its length is 5. The variable is never written, so it costs the host nothing."""
    check("""
    length = 2**32 + 5
    table = tf.Variable(tf_int64._dlpack.tensorflow_empty([length], tf.half))
    with pytest.raises(tf.errors.InvalidArgumentError, match="4,294,967,301, which int32 can't"):
        tf.raw_ops.VariableShape(input=table.handle)

    near, far = np.int32([1, 4]), np.int64([1, length - 1])
    for places in near, far:
        for call in lambda: tf.gather(table, places), lambda: tf.gather_nd(table, places[:, None]):
            for slices in gradients(call, table, xla=False):
                assert slices.dense_shape == length and list(slices.values.numpy()) == [1, 1]
                np.testing.assert_array_equal(slices.indices, places)
    """)


@pytest.mark.long
def test_a_long_axis_in_a_loop_and_in_a_branch():
    check("""
    length = 2**31 + 5
    table = tf.Variable(tf_int64._dlpack.tensorflow_empty([length], tf.half))
    far = np.int64([1, length - 1])

    def in_a_loop():
        add = lambda i, total: (i + 1, total + tf.gather(table, far))
        return tf.while_loop(lambda i, _: i < 2, add, [0, tf.zeros([2], tf.half)])[1]

    def in_a_branch():
        others = lambda: tf.zeros([2], tf.half)
        return 2 * tf.cond(flag, lambda: tf.gather(table, far), others)

    flag = tf.Variable(True)
    for call in in_a_loop, in_a_branch:
        for gradient in map(tf.convert_to_tensor, gradients(call, table, xla=False)):
            assert gradient.shape == [length] and tf.reduce_sum(gradient) == 4
            np.testing.assert_array_equal(tf.gather(gradient, far), [2, 2])
            del gradient
    """)


@pytest.mark.long
def test_many_indices():
    check("""
    shape, places = (2**21 + 1, 1024), [0, 2**31 - 1, 2**31 + 9]
    ids, weights = (marked(shape, kind, places, [1, 2, 3])[0] for kind in ("int32", "float16"))
    table = tf.Variable(tf.ones([4], tf.half))
    for slices in gradients(lambda: tf.gather(table, ids), table, output_gradients=weights):
        np.testing.assert_array_equal(tf.convert_to_tensor(slices), [0, 1, 2, 3])
        del slices
    """)
