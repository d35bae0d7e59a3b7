"""What `import tf_int64` does, each time in a new process."""

import pytest

from children import needs_no_gpu, on_gpu, python, run, simulate

REFUSES = """
    def unplanned(x):
        return tf.raw_ops.SparseMatrixNNZ(sparse_matrix=
            tf.raw_ops.DenseToCSRSparseMatrix(dense_input=tf.reshape(x, [1, -1]), indices=[[0, 0]]))

    def refuses(call):
        try:
            call(x)
        except tf.errors.ResourceExhaustedError:
            return True
        return False
"""


def test_import_before_tensorflow_leaves_cuda_untouched():
    script = f"""
    import os, tf_int64, tensorflow as tf
    os.environ["CUDA_VISIBLE_DEVICES"] = "0,1"
    assert len(tf.config.list_physical_devices("GPU")) == 2
    x = tf.ones([2000])
    {REFUSES}
    assert refuses(unplanned) and refuses(tf.function(lambda x: unplanned(x)))
    """
    simulate(script, "--gpus=3", TF_INT64_SPLIT_AT="1000")


def test_import_after_ops_and_functions_have_run():
    script = f"""
    import importlib, tensorflow as tf
    x = tf.ones([2000])
    {REFUSES}
    traced, planned = tf.function(lambda x: unplanned(x)), tf.function(lambda x: tf.reduce_sum(x))
    assert not refuses(unplanned) and not refuses(traced) and not refuses(planned)
    import tf_int64
    importlib.reload(tf_int64)
    assert refuses(unplanned) and refuses(traced)
    tf_int64._runtime.start_trace()
    assert planned(x) == 2000
    assert [event.kind for event in tf_int64._runtime.take_trace()] == ["reduce"]
    """
    on_gpu(script, TF_INT64_SPLIT_AT="1000")


def test_disable_gives_stock_behaviour():
    script = """
    import sys, tf_int64, tensorflow as tf
    tf_int64.exempt("Roll")
    matrix = tf.raw_ops.DenseToCSRSparseMatrix(dense_input=tf.ones([2, 1000]), indices=[[0, 0]])
    assert tf.raw_ops.SparseMatrixNNZ(sparse_matrix=matrix) == 1
    assert not {"tf_int64._runtime", "tf_int64._fixes"} & set(sys.modules)
    """
    on_gpu(script, TF_INT64_SPLIT_AT="1000", TF_INT64_DISABLE="1")


@needs_no_gpu
def test_without_a_gpu_the_import_changes_nothing():
    script = """
    import os, tensorflow as tf
    environment = dict(os.environ)
    import tf_int64
    assert environment == dict(os.environ)
    assert "tf_int64/_" not in open("/proc/self/maps").read()
    assert tf.cumsum(tf.ones([2000]))[-1] == 2000
    """
    run(*python(script), TF_INT64_SPLIT_AT="1000")


def test_the_wrong_release_is_named_before_the_native_library_loads(tmp_path):
    (tmp_path / "tensorflow.py").write_text('__version__ = "2.13.1"')
    script = """
    try:
        import tf_int64
    except ImportError as error:
        print(error)
    assert "tf_int64/_" not in open("/proc/self/maps").read()
    """
    said = on_gpu(script, PYTHONPATH=str(tmp_path)).stdout
    assert "works with TensorFlow 2.14 to 2.22, but this is TensorFlow 2.13.1" in said


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("TF_INT64_SPLIT_AT", v) for v in ["0", "-5", "1e6", "many", "9" * 30]),
        ("TF_INT64_DISABLE", "maybe"),
        ("TF_INT64_LOG", "2"),
        ("TF_GPU_MAX_32BIT_COUNT", "-1"),
    ],
)
def test_a_bad_setting_is_an_error_that_names_it(name, value):
    child = run(*python("import tf_int64"), check=False, **{name: value})
    assert f"ValueError: {name} must be" in child.stderr


def test_the_log_has_one_line_for_each_op_and_shape_that_was_large():
    script = """
    import tensorflow as tf, tf_int64
    for shape in [40, 50], [40, 50], [3000], [10]:
        tf.nn.relu(tf.raw_ops.Empty(shape=shape, dtype=tf.float32))
    """
    for switch, expected in ("1", ["[40,50]", "[3000]"]), ("0", []):
        said = on_gpu(script, TF_INT64_SPLIT_AT="1000", TF_INT64_LOG=switch).stderr
        lines = [line for line in said.splitlines() if line.startswith("tf_int64")]
        assert len(lines) == len(expected)
        for line, shape in zip(lines, expected, strict=True):
            assert all(word in line for word in ("Relu", "map", shape))
