"""The package locks nothing in, and gets on with forks, threads and other libraries of ops."""

import concurrent.futures
import os
import shlex

import numpy as np
import pytest
import tensorflow as tf

import tf_int64
from children import TESTS, on_gpu, python, run
from on_device import split_at


@pytest.mark.long
def test_a_model_that_was_trained_in_pieces_loads_on_stock(tmp_path):
    train = """
    import os, numpy as np, tensorflow as tf, keras, tf_keras, tf_int64
    os.chdir(os.environ["FOLDER"])
    x = np.random.default_rng(0).normal(size=[8, 12, 12, 3]).astype("float32")
    np.save("x", x)
    for k in keras, tf_keras:
        stack = [k.layers.Conv2D(8, 3), k.layers.BatchNormalization(), k.layers.Flatten()]
        model = k.Sequential([k.Input(x.shape[1:]), *stack, k.layers.Dense(1)])
        model.compile("adam", "mse", jit_compile=False)
        tf_int64._runtime.start_trace()
        model.fit(x, x[:, 0, 0, :1], verbose=0)
        assert "Conv2DBackpropFilter" in {event.op for event in tf_int64._runtime.take_trace()}
        model.save(f"{k.__name__}.keras")
        model.export(k.__name__)
        np.save(k.__name__, model(x))
    """
    load = """
    import os, sys
    sys.modules["tf_int64"] = None
    import numpy as np, tensorflow as tf, keras, tf_keras
    os.chdir(os.environ["FOLDER"])
    x = np.load("x.npy")
    for k in keras, tf_keras:
        name, exported = k.__name__, tf.saved_model.load(k.__name__)
        for model in k.models.load_model(f"{name}.keras"), exported.serve:
            np.testing.assert_allclose(model(x), np.load(f"{name}.npy"), atol=5e-3)
    print("loaded")
    """
    on_gpu(train, TF_INT64_SPLIT_AT="3000", FOLDER=str(tmp_path))
    assert run(*python(load), FOLDER=str(tmp_path)).stdout == "loaded\n"


def test_a_child_that_is_forked_after_the_import_runs_large_ops():
    script = """
    import os, sys, tensorflow as tf, tf_int64
    for name in [name for name in sys.modules if name.startswith("tf_int64")]:
        del sys.modules[name]
    import tf_int64  # A second time, from the start.

    def works():
        tf_int64._runtime.start_trace()
        total = tf.reduce_sum(tf.constant([2.0] * 4000))
        return total == 8000 and [x.op for x in tf_int64._runtime.take_trace()] == ["Sum"]

    if (child := os.fork()) == 0:
        os._exit(0 if works() else 1)
    print(os.waitpid(child, 0)[1], bool(works()))
    """
    child = on_gpu(script, TF_INT64_SPLIT_AT="1000")
    assert (child.stdout, "tf_int64" in child.stderr) == ("0 True\n", False)


def test_threads_run_plans_at_once():
    def work(seed):
        values = np.random.default_rng(seed).integers(9, size=[40 + seed, 64]).astype("float32")
        for _ in range(5):
            x = tf.constant(values)
            got = tf.reduce_sum(tf.transpose(x * x), 1) + tf_int64.ops.sum(x, 0)
            np.testing.assert_array_equal(got, (values * values + values).sum(0))

    with split_at(500) as events, concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert [event.op for event in events].count("Transpose") == 40


@pytest.mark.long
def test_another_librarys_op_runs_and_is_guarded_until_it_is_exempted(tmp_path):
    library, compiler = tmp_path / "echo.so", shlex.split(os.environ.get("CXX") or "c++")
    flags = ["-DNDEBUG", *tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags()]
    run(*compiler, "-w", "-shared", "-fPIC", TESTS / "echo_op.cc", "-o", library, *flags)
    echo = tf.load_op_library(str(library)).echo
    small, large = tf.range(100.0), tf.range(2000.0)
    with split_at(1000), tf.device("/GPU:0"):
        np.testing.assert_array_equal(echo(small), small)
        with pytest.raises(tf.errors.ResourceExhaustedError, match="Echo"):
            echo(large)
        tf_int64.exempt("Echo")
        np.testing.assert_array_equal(echo(large), large)
