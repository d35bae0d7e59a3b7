"""When a `tf.function` is traced again."""

from children import on_gpu


def test_a_function_from_before_the_import_is_traced_again_or_raises():
    script = """
    import pytest, tensorflow as tf
    x = tf.raw_ops.Empty(shape=[2100, 2**20], dtype=tf.bool)
    size = tf.function(lambda x: tf.size(x))
    large, small = (size.get_concrete_function(y) for y in (x, tf.ones([3], tf.bool)))
    assert size(x) == large(x) == 2100 * 2**20 - 2**32
    import tf_int64
    with pytest.raises(tf.errors.InvalidArgumentError, match="2,202,009,600"):
        size(x)
    with pytest.raises(tf.errors.FailedPreconditionError, match="before `import tf_int64`"):
        large(x)
    assert small(tf.ones([3], tf.bool)) == 3

    # A long axis whose length the signature leaves out.
    long, traces = tf.reshape(x, [-1]), []

    def length(x):
        traces.append(x.shape.as_list())
        return tf.shape(tf.reshape(x, [-1]))[0]

    of_vector = tf.function(length, [tf.TensorSpec([None], tf.bool)])
    assert of_vector(long) == of_vector(long) == 2100 * 2**20
    assert of_vector(tf.ones([3], tf.bool)).dtype == tf.int32
    assert tf.function(length, [tf.TensorSpec([None, None], tf.bool)])(x) == 2100 * 2**20
    assert traces == [[None], [2100 * 2**20], [None, None], [2100, 2**20]]

    rows = tf.function(lambda x: tf.shape(x)[0], [tf.TensorSpec([None, None], tf.bool)])
    assert rows(x).dtype == tf.int32 and rows.experimental_get_tracing_count() == 1
    """
    on_gpu(script, "--memory=40")
