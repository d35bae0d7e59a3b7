"""The gradients of cuDNN's raw ops in bfloat16, which stock computes from unwritten memory."""

import pytest
import tensorflow as tf

from checking import normal
from on_device import assert_close, split_at
from tf_int64._fixes import older

STEPS, BATCH, UNITS, LAYERS = 5, 11, 3, 2
HAS_CUDNN_8 = older.is_before(tf.__version__, "2.18")
needs_cudnn_8 = pytest.mark.skipif(not HAS_CUDNN_8, reason="cuDNN 9 doesn't run the older ops")


def gradients(version, dtype):
    states, weights = (LAYERS, BATCH, UNITS), (LAYERS * 4 * UNITS * (2 * UNITS + 2),)
    shapes = {"input": (STEPS, BATCH, UNITS), "input_h": states, "input_c": states}
    given = {
        name: tf.cast(tf.constant(normal(i, *shape, scale=0.4), "bfloat16"), dtype)
        for i, (name, shape) in enumerate((shapes | {"params": weights}).items())
    }
    if version == "V3":
        given["sequence_lengths"] = [STEPS] * BATCH
    results = getattr(tf.raw_ops, f"CudnnRNN{version}")(**given)._asdict()
    results |= {f"{name}_backprop": results[name] for name in ("output", "output_h", "output_c")}
    return getattr(tf.raw_ops, f"CudnnRNNBackprop{version}")(**given, **results)


@pytest.mark.parametrize(
    "version",
    [pytest.param("", marks=needs_cudnn_8), pytest.param("V2", marks=needs_cudnn_8), "V3"],
)
def test_they_equal_those_in_float32(version, monkeypatch):
    monkeypatch.setenv("TF_CUDNN_RNN_USE_AUTOTUNE", "0")  # The simulator has one algorithm.
    with tf.device("/GPU:0"):
        got, expected = (gradients(version, x) for x in ("bfloat16", "float32"))
    for ours, right in zip(got, expected, strict=True):
        assert_close(tf.cast(ours, "float32"), right, 2**-4)


@pytest.mark.parametrize(("dtype", "is_cut"), [("float32", False), ("bfloat16", True)])
def test_a_reserve_counts_twice_since_it_holds_float32(dtype, is_cut):
    with split_at(3000) as events:
        gradients("V3", dtype)
    assert ("CudnnRNNV3" in {event.op for event in events}) == is_cut
