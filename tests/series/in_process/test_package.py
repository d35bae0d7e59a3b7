"""The package and the simulator on the assembled TensorFlow, whose overlay has at least Abs."""

import json
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import tensorflow as tf

import tf_int64
from _tf_int64_main import cli
from tf_int64 import _overlay, _patched_ops, _runtime
from tf_int64._doctor import kernel_images
from tf_int64_sim import launcher
from tf_int64_verify import command, run_op
from tf_int64_verify.cases import CASES
from tf_int64_verify.problem import Problem
from tf_int64_verify.registry import Case
from tools.overlay.toolchain import ARCHITECTURE

_random = np.random.default_rng(0)


def python(script, **variables):
    arguments = [sys.executable, "-c", textwrap.dedent(script)]
    child = subprocess.run(arguments, env=os.environ | variables, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr[-3000:]
    return child


def libraries_of(call):
    """The libraries whose kernels `call` launches."""
    before = launcher.launches_so_far()
    with tf.device("/GPU:0"):
        call()
    tf.test.experimental.sync_devices()
    return set(launcher.launches_so_far() - before)


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "function"])
def test_the_overlay_outranks_the_stock_kernel(wrap):
    x = tf.constant([-1.0, 2.0])
    assert libraries_of(lambda: wrap(tf.abs)(x)) == {str(_overlay.loaded())}


def large_calls(call):
    """The plans that `call` takes when its tensors count as large."""
    _runtime.split_at(100)
    _runtime.start_trace()
    try:
        libraries = libraries_of(call)
    finally:
        _runtime.split_at(None)
    return [event.op for event in _runtime.take_trace()], libraries


def test_a_large_call_runs_whole_only_on_a_listed_kernel_of_the_overlay():
    x, bytes_ = tf.constant(grid(40, 30), tf.float32), tf.constant(grid(40, 30) * 64, tf.int8)
    overlay = {str(_overlay.loaded())}
    assert large_calls(lambda: tf.roll(x, 1, 0)) == ([], overlay)
    _runtime.use_patched_kernels(["Relu"], *overlay)
    try:
        assert large_calls(lambda: tf.roll(x, 1, 0))[0] == ["Roll"]
    finally:
        _runtime.use_patched_kernels(_patched_ops.ALL, *overlay)
    plans, libraries = large_calls(lambda: tf.nn.relu(bytes_))  # Its kernel is generated.
    assert plans == ["Relu"] and not libraries & overlay


def test_an_op_that_ran_before_the_overlay_was_loaded_takes_its_plan():
    script = """
    import importlib, os, numpy as np, tensorflow as tf, tf_int64
    x = tf.constant(np.arange(1000, dtype=np.float32))
    tf.roll(x, 1, 0)
    del os.environ["TF_INT64_DISABLE"]
    importlib.reload(tf_int64)
    tf_int64._runtime.start_trace()
    assert (tf.roll(x, 1, 0).numpy() == np.roll(x, 1)).all()
    assert [event.op for event in tf_int64._runtime.take_trace()] == ["Roll"]
    """
    python(script, TF_INT64_SPLIT_AT="100", TF_INT64_DISABLE="1")


def test_disable_gives_stock_kernels(tmp_path):
    script = """
    import importlib, os, tensorflow as tf, tf_int64
    assert "overlay.so" not in open("/proc/self/maps").read() and not tf_int64._overlay.loaded()
    del os.environ["TF_INT64_DISABLE"]
    importlib.reload(tf_int64)
    assert tf.abs(-2.0) == 2
    importlib.reload(tf_int64)
    """
    log = tmp_path / "log"
    python(script, _TF_INT64_SIM_LOG=str(log), TF_INT64_DISABLE="1")
    assert log.read_text().splitlines()[0].endswith(f" from {_overlay.loaded().name}")


def absolute(make):
    x = make.batch(64)
    return Problem({"x": x}, x.shape, lambda *at: np.abs(x.at(*at)))


def test_verify_says_whose_kernels_ran():
    case = Case("Abs", "", "float32", absolute)
    result = run_op.run(case, case.problem("small"), "eager")
    assert (result.status, result.overlay_launches, result.stock_launches) == ("right", 1, 0)
    options = "verify", "Relu/float16", "--size=small", "--mode=eager", "--stock", "--json"
    child = python(f"import _tf_int64_main as m, sys; sys.argv[1:] = {options}; m.main()")
    [row] = json.loads(child.stdout)["results"]
    assert (row["status"], row["overlay_launches"], row["stock_launches"]) == ("right", 0, 1)


@pytest.mark.parametrize("stock", [False, True])
def test_verify_selects_every_case(stock):
    selected = {job.case for job in command.select([], ["small"], stock, False)}
    small = [case for case in CASES.values() if "small" in case.sizes]
    assert selected == {case.name for case in small}
    assert len(selected) > 200


def test_the_demo_has_no_keras_3(capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main(["demo", "--keras=3"])
    assert "has only Keras 2" in capsys.readouterr().err


def test_our_own_kernels_run():
    x = _random.normal(size=(5, 7)).astype(np.float32)
    with tf.device("/GPU:0"):
        np.testing.assert_array_equal(tf_int64.ops.transpose(tf.identity(x)), x.T)


def grid(*shape):
    """Values that every floating-point type holds exactly."""
    return ((_random.permutation(np.prod(shape)) % 251 - 125) / 64).reshape(shape)


def batch_norm(op, x, scale):
    scale, unknown = tf.cast(scale, tf.float32), tf.zeros([0])
    return op(x=x, scale=scale, offset=scale, mean=unknown, variance=unknown)[0]


image, weights, vector = grid(3, 9, 8, 4), grid(3, 3, 4, 4), grid(4)
CALLS = {
    "product": (tf.matmul, grid(9, 16), grid(16, 4)),
    "batched product": (tf.matmul, grid(3, 4, 5), grid(3, 5, 6)),
    "fused product": (
        lambda a, b, c: tf.nn.relu(tf.nn.bias_add(a @ b, c)),
        grid(8, 16),
        grid(16, 4),
        vector,
    ),
    "convolution": (lambda x, f: tf.nn.conv2d(x, f, 2, "VALID"), image, weights),
    "fused convolution": (
        lambda x, f, c: tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, f, 1, "SAME"), c)),
        *(image, weights, vector),
    ),
    "max pooling": (lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"), grid(2, 4, 6, 4)),
    "average pooling": (lambda x: tf.nn.avg_pool2d(x, 3, 2, "SAME"), image),
    "batch norm": (lambda *x: batch_norm(tf.raw_ops.FusedBatchNormV3, *x), image, vector),
    "older batch norm": (lambda *x: batch_norm(tf.raw_ops.FusedBatchNormV2, *x), image, vector),
}


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 2**-8), ("float32", 2**-9)])
@pytest.mark.parametrize("name", CALLS)
def test_cublas_11_and_cudnn_8_agree_with_the_cpu(name, dtype, tolerance):
    forward, *values = CALLS[name]

    def with_gradients(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            y = forward(*inputs)
        given = np.random.default_rng(1).integers(-2, 3, y.shape)
        return y, *tape.gradient(y, inputs, tf.constant(given, y.dtype))

    with tf.device("/CPU:0"):
        expected = with_gradients(*(tf.constant(x, "float32") for x in values))
    with tf.device("/GPU:0"):
        traced = tf.function(with_gradients, autograph=False)
        got = traced(*(tf.constant(x, dtype) for x in values))
    for one, other in zip(got, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=0, atol=tolerance * np.abs(other).max())


def test_cudnn_8_never_takes_a_large_tensor():
    script = """
    import tensorflow as tf
    x = tf.raw_ops.Empty(shape=[2**15, 1, 2**8, 2**8], dtype=tf.float16)
    try:
        tf.nn.conv2d(x, tf.ones([2, 2, 1, 1], tf.float16), 256, "VALID", data_format="NCHW")
    except tf.errors.OpError:
        print("failed")
    """
    settings = {"CUDNN_TAKES_LARGE": "1", "POISON": "0", "MEMORY": str(2**34)}
    variables = {f"_TF_INT64_SIM_{name}": value for name, value in settings.items()}
    child = python(script, TF_INT64_DISABLE="1", **variables)
    assert child.stdout == "failed\n"
    assert "a convolution on a tensor of 2147483648 elements" in child.stderr


def test_the_doctor_runs_an_op_and_a_convolution():
    said = python("from _tf_int64_main import cli; raise SystemExit(cli.main(['doctor']))").stdout
    assert "through the overlay" in said and "an op and a convolution ran right" in said


def test_the_doctor_knows_what_each_part_is_compiled_for():
    parts = kernel_images.installed()
    assert "{}{}".format(*_overlay.OLDEST_CARD) == ARCHITECTURE
    assert parts["TensorFlow"] == tf.sysconfig.get_build_info()["cuda_compute_capabilities"]
