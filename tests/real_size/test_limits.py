"""The guard at the real limits. A tensor that is never written costs the host nothing."""

import pytest

from children import needs_no_gpu, simulate, without_kernels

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
    """These tensors are never written, so the disk need not really have room for them."""
    simulate(PRELUDE + script, "--memory=80", "--disk=80")


def test_a_large_input_or_output_without_a_plan_raises():
    check(r"""
    refused(
        r"DenseToCSRSparseMatrix: input \[35000,250,250\] has 2,187,500,000 elements; its GPU "
        r"kernel is right only up to 2,147,483,647. A batch of 34359 or less fits",
        lambda x: tf.raw_ops.DenseToCSRSparseMatrix(dense_input=x, indices=[[0, 0, 0]]),
        tf.bitcast(empty(35000, 250, 250, 2), tf.float32))
    refused("input .* 4,295,032,832 .* A first dimension of 32767",
            lambda x: tf.raw_ops.DenseToCSRSparseMatrix(dense_input=x, indices=[[0, 0]]),
            tf.bitcast(empty(65536, 65537, 2), tf.float32))
    refused(r"Cholesky: one matrix has 2147488281 elements", tf.linalg.cholesky,
            tf.bitcast(empty(46341, 46341, 2), tf.float32))
    """)


def test_a_bfloat16_gradient_with_dropout_and_a_reserve_just_under_the_limit_raises():
    """The stock kernel would compute it from unwritten memory."""
    check(r"""
    x, state, weights = (tf.ones(x, "bfloat16") for x in ([3, 2, 1], [2, 2, 1], [32]))
    given = dict(input=x, input_h=state, input_c=state, params=weights, sequence_lengths=[3, 3],
                 dropout=0.5)
    for name, value in ("output", x), ("output_h", state), ("output_c", state):
        given |= {name: value, f"{name}_backprop": value}
    gradient = lambda x: tf.raw_ops.CudnnRNNBackpropV3(**given, reserve_space=x, host_reserved=[])
    refused("CudnnRNNBackpropV3", gradient, tf.bitcast(empty(2**31 - 8), "bfloat16"))
    """)


def test_forms_that_no_plan_or_pass_covers_raise():
    check(r"""
    convolve = lambda x: tf.nn.conv2d(x, tf.reshape(x, [2, -1, 1, 1]), 1, "VALID")
    refused(r"Conv2D: input \[1,2,1073741832,1\].* Split the tensor",
            convolve, empty(1, 2, 2**30 + 8, 1))
    """)


@pytest.mark.long
def test_an_int32_result_that_cannot_hold_the_answer_raises():
    check(r"""
    row = tf.reshape(empty(2**21 + 1, 1024), [1, -1])
    for words, call in [
        ("ArgMax: .* int32 can't hold", lambda: tf.argmax(row, 1, tf.int32)),
        ("TopKV2: .* int32 can't hold", lambda: tf.math.top_k(row, 1)),
        ("int32|32-bit", lambda: tf.searchsorted(row, row[:, :1])),
        ("HistogramFixedWidth: .* int32 can't hold",
         lambda: tf.histogram_fixed_width(tf.zeros(row.shape), [0.0, 1.0], 2)),
    ]:
        with pytest.raises(tf.errors.OpError, match=words):
            call()
    assert tf.reduce_sum(tf.ones([5])) == 5
    """)


@pytest.mark.long
def test_segments_whose_offsets_alone_are_large():
    check("""
    y = tf.math.segment_max(np.float16([3, 2, 8]), [0, 2**30 - 1, 2**30 - 1])
    assert (y.shape, y[0], y[-1]) == ([2**30], 3, 8)
    """)


@pytest.mark.long
def test_just_under_the_limit_an_op_without_a_plan_runs():
    check("""
    from tensorflow.compiler.tf2xla.ops import gen_xla_ops
    x = tf.ones([2**31 // 1024 - 1, 1024], tf.float16)
    y = gen_xla_ops.xla_dynamic_slice(x, [x.shape[0] - 2, 0], [2, 1024])
    np.testing.assert_array_equal(y, np.ones((2, 1024)))
    """)


def test_an_op_that_faults_just_under_the_limit_raises_there():
    check("""
    refused("right only up to 2,130,706,432", tf.linalg.cholesky,
            tf.bitcast(empty(46300, 46300, 2), tf.float32))
    """)


@pytest.mark.parametrize("value", [0, pytest.param(3, marks=pytest.mark.long)])
def test_constants_in_a_function(value):
    check(f"""
    filled = tf.function(lambda: tf.fill([2**21 + 1, 1024], np.float16({value})), autograph=False)
    np.testing.assert_array_equal(tf.gather(filled(), [0, 2**21]), {value})
    with pytest.raises(tf.errors.ResourceExhaustedError, match="OOM"):
        tf.function(lambda x: x + tf.zeros([2**20, 2**20]), autograph=False)(tf.ones([]))
    """)


@pytest.mark.long
def test_a_list_of_a_large_tensor_is_zeroed_and_added():
    check("""
    from large_calls import holds_only, marked
    x, places, values = marked((2**21 + 1, 1024), "float16")
    kind = dict(element_shape=-1, element_dtype=x.dtype)
    one = tf.raw_ops.EmptyTensorList(max_num_elements=-1, **kind)
    one = tf.raw_ops.TensorListPushBack(input_handle=one, tensor=x)
    total = tf.raw_ops.AddN(inputs=[one, tf.raw_ops.ZerosLike(x=one)])
    holds_only(tf.raw_ops.TensorListGetItem(input_handle=total, index=0, **kind), places, values)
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


@needs_no_gpu
@pytest.mark.parametrize(
    "step",
    [
        "tf.gradients(tf.reduce_mean(tf.square(x)), x)[0]",
        "x + tf.broadcast_to(tf.cast(tf.range(1024), x.dtype), x.shape)",
        "tf.convert_to_tensor(tf.IndexedSlices(tf.ones([1, 1024], x.dtype), [3], tf.shape(x)))",
    ],
)
def test_a_large_tensor_that_depends_only_on_constants_is_not_computed_on_the_host(step):
    script = f"""
    import resource
    x = tf.bitcast(empty(2**21 + 1, 1024, 2), tf.float32)
    assert tf.function(lambda x: {step}, autograph=False)(x).shape == x.shape
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 2**21, "over 2 GiB"
    """
    without_kernels(PRELUDE + script)
