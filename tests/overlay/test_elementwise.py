"""Elementwise ops, bias, the optimizers and the numerics checks."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context, execute

from compare import run_on, same_as_cpu


def numbers(*shape, dtype=np.float32, seed=0):
    return (np.random.default_rng(seed).normal(size=shape) * 4).astype(dtype)


@pytest.mark.parametrize("op", ["Relu", "Elu"])
def test_half_activation_keeps_nan(op):
    x = numbers(1001, dtype=np.float16)
    x[[3, 1000]] = np.nan
    same_as_cpu(op, 2e-3, features=x)


def test_relu_int64():
    same_as_cpu("Relu", features=numbers(301, dtype=np.int64))


def test_relu_qint8():
    x = numbers(1000, dtype=np.int8)
    with tf.device("/CPU:0"):
        quantized = tf.constant(x, tf.qint8)
    (got,) = run_on("/GPU:0", "Relu", {"features": quantized})
    np.testing.assert_array_equal(got.view(np.int8), np.maximum(x, 0))


@pytest.mark.parametrize(
    ("source", "target"), [("float16", "float32"), ("float32", "float16"), ("bool", "float16")]
)
def test_cast(source, target):
    same_as_cpu("Cast", x=np.maximum(numbers(1001), 0).astype(source), DstT=target)


@pytest.mark.parametrize(
    ("op", "dtype"), [("FloorMod", np.int64), ("FloorMod", np.float32), ("TruncateDiv", np.float32)]
)
def test_division_of_either_sign(op, dtype):
    same_as_cpu(op, x=numbers(101, 1, dtype=dtype), y=np.array([[-4, 2, 8]], dtype))


def test_remainder_of_what_is_not_finite():
    x = np.array([[np.inf], [-np.inf], [np.nan], [5]], np.float32)
    same_as_cpu("FloorMod", x=x, y=np.array([[3, np.inf, np.nan]], np.float32))


def test_half_rint_rounds_to_even():
    x = np.arange(-100, 101, dtype=np.float16) / 4
    np.testing.assert_array_equal(run_on("/GPU:0", "Rint", {"x": x})[0], np.rint(x))


@pytest.mark.parametrize(("low", "high"), [((), (301,)), ((301,), ())])
def test_clip(low, high):
    bounds = {"clip_value_min": np.full(low, -1, "f"), "clip_value_max": np.full(high, 2, "f")}
    same_as_cpu("ClipByValue", t=numbers(301), **bounds)


@pytest.mark.parametrize("shape", [(50, 7), (2, 7, 2, 3, 2, 3), (0, 7, 3)])
def test_bias_takes_any_rank_in_nchw(shape):
    x = numbers(*shape)
    same_as_cpu("BiasAdd", value=x, bias=numbers(7), data_format="NCHW")
    (got,) = run_on("/GPU:0", "BiasAddGrad", {"out_backprop": x, "data_format": "NCHW"})
    np.testing.assert_allclose(got, x.sum(axis=(0, *range(2, x.ndim))), atol=1e-4)


SPARSE = {"grad": numbers(5, 33), "indices": np.array([19, 0, 7, 3, 11], np.int32)}
OPTIMIZERS = {
    "ResourceApplyAdam": (
        "var m v",
        "beta1_power beta2_power lr beta1 beta2 epsilon",
        {"grad": numbers(20, 33)},
    ),
    "ResourceSparseApplyAdagradV2": ("var accum", "lr epsilon", SPARSE),
    "ResourceSparseApplyProximalAdagrad": ("var accum", "lr l1 l2", SPARSE),
    "ResourceSparseApplyAdadelta": ("var accum accum_update", "lr rho epsilon", SPARSE),
    "ResourceSparseApplyFtrl": ("var accum linear", "lr l1 l2", SPARSE | {"lr_power": -0.5}),
    "ResourceSparseApplyKerasMomentum": (
        "var accum",
        "lr momentum",
        SPARSE | {"indices": SPARSE["indices"].astype(np.int64)},
    ),
}


@pytest.mark.parametrize("op", OPTIMIZERS)
def test_optimizer(op):
    names, scalars, others = OPTIMIZERS[op]

    def updated_on(device):
        with tf.device(device):
            state = {
                name: tf.Variable(np.abs(numbers(20, 33, seed=seed)) + 1)
                for seed, name in enumerate(names.split(), 1)
            }
            handles = {name: variable.handle for name, variable in state.items()}
            getattr(tf.raw_ops, op)(**handles, **dict.fromkeys(scalars.split(), 0.25), **others)
            return [variable.numpy() for variable in state.values()]

    tf.config.set_soft_device_placement(False)
    np.testing.assert_allclose(updated_on("/GPU:0"), updated_on("/CPU:0"), 1e-4, 1e-4)


@pytest.mark.parametrize("op", ["CheckNumerics", "CheckNumericsV2"])
def test_check_numerics_sees_the_last_element(op):
    x = numbers(301)
    same_as_cpu(op, tensor=x, message="")
    x[-1] = np.nan
    with pytest.raises(tf.errors.InvalidArgumentError, match="NaN"):
        run_on("/GPU:0", op, {"tensor": x, "message": ""})


@pytest.mark.parametrize("mode", [2, 3, 4, 8])
def test_numeric_summary(mode):
    x = numbers(301)
    x[-3:] = np.nan, np.inf, -np.inf
    same_as_cpu("DebugNumericSummaryV2", input=x, tensor_debug_mode=mode, tensor_id=1)


def test_population_count_int64():
    same_as_cpu("PopulationCount", x=numbers(301, dtype=np.int64))


def test_bucketize():
    same_as_cpu("Bucketize", input=numbers(301), boundaries=[-3.0, 0.0, 0.5, 6.0])


def test_range():
    same_as_cpu("Range", start=np.int64(2**40), limit=np.int64(2**40 + 900), delta=np.int64(3))


def test_hash_bucket():
    """Only Grappler makes this op, so tf.raw_ops does not have it."""
    x = numbers(301, dtype=np.int64)
    expected = tf.strings.to_hash_bucket_fast(tf.strings.as_string(x), 97)
    with tf.device("/GPU:0"):
        (got,) = execute.execute(
            b"_TensorToHashBucketFast",
            1,
            [tf.constant(x)],
            ("T", tf.int64.as_datatype_enum, "num_buckets", 97),
            context.context(),
        )
    np.testing.assert_array_equal(got, expected)


def test_quantization_below_its_limit():
    x, low, high = numbers(301), np.float32(-2), np.float32(3)
    same_as_cpu("QuantizeAndDequantizeV2", 1e-5, input=x, input_min=low, input_max=high)
    same_as_cpu("FakeQuantWithMinMaxVarsGradient", 1e-4, gradients=x, inputs=x, min=low, max=high)


def test_generated_kernel_runs_when_small():
    same_as_cpu("AddV2", x=numbers(30, 1, dtype=np.int8), y=numbers(1, 11, dtype=np.int8))


@pytest.mark.parametrize("op", ["AddV2", "Maximum"])
def test_generated_kernel_refuses_a_large_broadcast(op):
    x, y = np.zeros((65536, 1), np.int8), np.zeros((1, 32768), np.int8)
    message = rf"{op}: output \[65536,32768\] has 2147483648 elements; .* int8 .* 2147483647"
    with pytest.raises(tf.errors.ResourceExhaustedError, match=message):
        run_on("/GPU:0", op, {"x": x, "y": y})


def test_generated_kernel_still_reports_shapes_that_differ():
    with pytest.raises(tf.errors.InvalidArgumentError, match="broadcastable"):
        run_on("/GPU:0", "AddV2", {"x": np.zeros(3, np.int8), "y": np.zeros(4, np.int8)})
