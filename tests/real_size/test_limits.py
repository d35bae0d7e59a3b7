"""The guard at the real limits. These tensors are never written, so they cost the host nothing."""

from children import simulate

PRELUDE = """
    import numpy as np, pytest, tensorflow as tf, tf_int64

    def empty(*shape, dtype=tf.float16):
        return tf.raw_ops.Empty(shape=shape, dtype=dtype)

    def refused(words, call, *arguments):
        for run in call, tf.function(call, autograph=False):
            with pytest.raises(tf.errors.ResourceExhaustedError, match=words):
                run(*arguments)
            np.testing.assert_array_equal(tf.cumsum(tf.ones([5])), [1, 2, 3, 4, 5])
"""


def check(script):
    simulate(PRELUDE + script, "--memory=80")


def test_a_large_input_output_or_variable_without_a_plan_raises():
    check(r"""
    def dilate(x):
        return tf.nn.dilation2d(x, tf.ones([2, 2, 32], x.dtype), [1] * 4, "SAME", "NHWC", [1] * 4)

    refused(
        r"Dilation2D: input \[1100,250,250,32\] has 2,200,000,000 elements; its GPU kernel is "
        r"right only up to 2,147,483,647. A batch of 1073 or less fits",
        dilate, empty(1100, 250, 250, 32))
    refused("Cumsum: input .* 4,295,032,832", lambda x: tf.cumsum(x), empty(65536, 65537))
    bilinear = lambda x: tf.raw_ops.ResizeBilinear(images=x, size=[250, 250])
    refused(r"ResizeBilinear: output \[1024,250,250,64\]", bilinear, empty(1024, 2, 2, 64))
    sparse = tf.SparseTensor([[1, 1]], [1.0], [65536, 32769])
    refused("SparseToDense: output", tf.sparse.to_dense, sparse)
    table = tf.Variable(empty(512, 512, 2048, 7))
    refused("variable", lambda: table.scatter_nd_update([[1, 1, 1, 1]], [1.0]))
    """)


def test_forms_that_no_plan_or_pass_covers_raise():
    check(r"""
    convolve = lambda x: tf.nn.conv2d(x, tf.ones([1, 1, 8, 1], x.dtype), 1, "SAME")
    refused("Conv2D: input .* Split the tensor", convolve, empty(1, 16385, 16384, 8))
    # Stock's kernel would wrap its place in this table, whose odd rows it reads number by number.
    refused("GatherV2: input", tf.gather, empty(2**21 + 9, 1025), tf.constant([2**21], tf.int32))
    refused("RandomUniform: output", tf.random.uniform, tf.constant([13417677, 160]))
    """)


def test_just_under_the_limit_an_op_without_a_plan_runs():
    check("""
    y = tf.raw_ops.MatMul(a=empty(2**31 // 1024 - 1, 1024), b=tf.zeros([1024, 1], tf.float16))
    assert y.shape == (2**21 - 1, 1) and not np.any(y)
    """)


def test_ops_that_move_no_elements_pass_at_any_size():
    check("""
    def shuffle(x):
        y = tf.stop_gradient(tf.identity(tf.reshape(x, [1024, -1])))
        return tf.squeeze(tf.expand_dims(y, 0)), tf.size(y, tf.int64), tf.shape(y)

    x = empty(4096, 250, 250, 64)
    for run in shuffle, tf.function(shuffle, input_signature=[tf.TensorSpec(None, x.dtype)]):
        y, size, shape = run(x)
        assert list(y.shape) == list(shape) == [1024, 16_000_000] and size == 16_384_000_000
    assert tf.Variable(x).read_value().shape == x.shape
    """)


def test_a_tensor_that_does_not_fit_the_card_raises():
    check("""
    with pytest.raises(tf.errors.ResourceExhaustedError, match="OOM"):
        tf.tile(empty(1024, 1024), [1024, 1024])
    assert tf.reduce_sum(tf.ones([5])) == 5
    """)
