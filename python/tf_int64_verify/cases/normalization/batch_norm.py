"""Batch normalization: in training with the statistics of the whole batch, and in inference."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...comparison import Arrays, Call
from ...data import PERIOD, Array, Pattern
from ...problem import Given, Maker, Problem
from ...registry import case, fixed_case, hook_case
from ..shared import windows

_CHANNELS, _EPSILON = 8, 0.5


def _channel_means(values: Any, x: Pattern) -> Array:
    """The mean of `values(row, channel)` over all rows of [rows, channels]. It has the period."""
    count = x.size // _CHANNELS
    rows = np.arange(min(PERIOD, count))[:, None]
    times = count // PERIOD + (rows < count % PERIOD)
    return np.asarray((times * values(rows, np.arange(_CHANNELS))).sum(0) / count)


def _as_rows(x: Pattern) -> Any:
    return lambda row, channel: x.period()[(row * _CHANNELS + channel) % PERIOD].astype(float)


def _moments(x: Pattern) -> tuple[Array, Array]:
    at = _as_rows(x)
    mean = _channel_means(at, x)
    return mean, _channel_means(lambda *i: at(*i) ** 2, x) - mean**2


def _normalized(make: Maker) -> Problem:
    x = make.batch(4, 4, _CHANNELS, unsigned=True)
    scale, offset = (make.tensor(_CHANNELS, dtype="float32") for _ in range(2))

    def oracle(*index: Array) -> Array:
        (mean, variance), c = _moments(x), index[-1]
        y = (x.at(*index) - mean[c]) / np.sqrt(variance[c] + _EPSILON) * scale.at(c) + offset.at(c)
        return np.asarray(y)

    none = Given(np.zeros(0), "float32")
    arguments: dict[str, Any] = {"x": x, "scale": scale, "offset": offset, "epsilon": _EPSILON}
    return Problem(arguments | {"mean": none, "variance": none}, x.shape, oracle, inexact=True)


def _normalized_gradient(op: str, make: Maker) -> Problem:
    x = make.batch(4, 4, _CHANNELS, unsigned=True)
    # In float32, the host has no room for a gradient of its own.
    dy = x if make.dtype == "float32" else make.batch(4, 4, _CHANNELS)
    scale, mean, inverse = make.tensor(_CHANNELS, dtype="float32"), 3.0, 0.25
    fused = op == "_FusedBatchNormGradEx"

    def oracle(*index: Array) -> Array:
        gradient = _as_rows(dy)
        c, row = index[-1], np.ravel_multi_index(index[:-1], x.shape[:-1])
        along = _channel_means(lambda *i: gradient(*i) * (_as_rows(x)(*i) - mean), x)
        centred = gradient(row, c) - _channel_means(gradient, x)[c]
        slope = (x.at(*index) - mean) * inverse**2 * along[c]
        return np.asarray(scale.at(c) * inverse * (centred - slope))

    saved = [np.full(_CHANNELS, mean), np.full(_CHANNELS, inverse), np.zeros(0)]
    count = 3 if fused or op.endswith("V3") else 2
    arguments: dict[str, Any] = {"y_backprop": dy, "x": x, "scale": scale}
    arguments |= {f"reserve_space_{i + 1}": Given(saved[i], "float32") for i in range(count)}
    arguments |= {"offset": scale, "y": x} if fused else {}
    problem = Problem(arguments, x.shape, oracle, inexact=True)
    if op.endswith("V3"):  # XLA's forward pass of this version saves the variance itself.
        variance = Given(np.full(_CHANNELS, inverse**-2), "float32")
        problem.under_xla = {"arguments": arguments | {"reserve_space_2": variance}}
    return problem


for _version, _dtype in {"": "float32", "V2": "bfloat16", "V3": "float16"}.items():
    hook_case(f"FusedBatchNorm{_version}", "training", dtypes=(_dtype,))(_normalized)
    _op = f"FusedBatchNormGrad{_version}"
    hook_case(_op, "training", dtypes=(_dtype,))(partial(_normalized_gradient, _op))
hook_case("_FusedBatchNormGradEx", "training")(
    partial(_normalized_gradient, "_FusedBatchNormGradEx")
)


@hook_case("FusedBatchNormV3", "variance")
def unbiased_variance(make: Maker) -> Problem:
    problem = _normalized(make)
    x = problem.arguments["x"]
    count = x.size // _CHANNELS

    def oracle(c: Array) -> Array:
        return np.asarray(_moments(x)[1][c] * count / (count - 1))

    return replace(problem, shape=(_CHANNELS,), oracle=oracle, output=2, dtype="float32", copies=1)


@hook_case("_FusedBatchNormEx", "inference")
def with_sum_and_relu(make: Maker) -> Problem:
    x, mean = make.batch(4, 4, _CHANNELS), make.tensor(_CHANNELS, dtype="float32")
    scale, offset = (make.tensor(_CHANNELS, dtype="float32") for _ in range(2))

    def oracle(*index: Array) -> Array:
        c = index[-1]
        y = (x.at(*index) - mean.at(c)) / 2 * scale.at(c) + offset.at(c)
        return np.asarray(np.maximum(y + x.at(*index), 0))

    arguments: dict[str, Any] = {"x": x, "scale": scale, "offset": offset, "epsilon": _EPSILON}
    arguments |= {"mean": mean, "variance": Given(np.full(_CHANNELS, 4 - _EPSILON), "float32")}
    arguments |= {"side_input": [x], "activation_mode": "Relu", "is_training": False}
    return Problem(arguments, x.shape, oracle, inexact=True)


@case("FusedBatchNormV3", "inference")
def inference(make: Maker) -> Problem:
    x = windows.images(make, 2)
    scale, offset, mean = (make.tensor(windows.DEPTH, dtype="float32") for _ in range(3))
    variance = make.tensor(windows.DEPTH, dtype="float32", unsigned=True)
    statistics = {"scale": scale, "offset": offset, "mean": mean, "variance": variance}

    def oracle(n: Array, h: Array, w: Array, c: Array) -> Array:
        normal = (x.at(n, h, w, c) - mean.at(c)) / np.sqrt(variance.at(c) + 1)
        return np.asarray(normal * scale.at(c) + offset.at(c))

    arguments = {"x": x, **statistics, "epsilon": 1.0, "is_training": False}
    return Problem(arguments, x.shape, oracle, inexact=True)


@fixed_case("FusedBatchNormV3", "inference-NHWC", shape=(5, 4, 4, 3), layout="NHWC")
@fixed_case("FusedBatchNormV3", "inference-NCHW", shape=(5, 3, 4, 4), layout="NCHW")
@fixed_case("FusedBatchNormV3", "batch-of-65536", shape=(65536, 1, 1, 3), layout="NHWC")
def inference_in_layout(draw: Arrays, shape: tuple[int, ...], layout: str) -> Call:
    names = "scale", "offset", "mean", "variance"
    statistics = {name: draw.integers(3, low=1, high=3) for name in names}
    arguments = {
        "x": draw.integers(*shape),
        **statistics,
        "data_format": layout,
        "is_training": False,
    }
    # The other outputs are for the gradient, and differ between the devices.
    return Call(arguments, tolerance=1e-5, outputs=1)
