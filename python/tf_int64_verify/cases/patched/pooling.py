"""Pooling, dilation, and batch norm in inference."""

from functools import partial
from typing import Any

import numpy as np

from ...data import Array, Pattern
from ...problem import Given, Maker, Problem, case, hook_case
from . import windows


def _pooling(rank: int) -> dict[str, Any]:
    return {"ksize": [1, *[2] * rank, 1], **windows.steps(rank)}


def _flat_argmax(x: Pattern, n: Array, h: Array, w: Array, c: Array) -> Array:
    tap = windows.window(x, n, h, w, c).argmax(0)
    return np.asarray(np.ravel_multi_index((n, 2 * h + tap // 2, 2 * w + tap % 2, c), x.shape))


@case("MaxPoolV2")
def max_pool(make: Maker) -> Problem:
    x = windows.images(make, 2)
    arguments = {"input": x, **_pooling(2)}
    return Problem(
        arguments, windows.halved(x), lambda *i: windows.window(x, *i).max(0), windows.pooled_index
    )


@case("MaxPoolWithArgmax")
def max_pool_argmax(make: Maker) -> Problem:
    x, stride = windows.images(make, 2), 4
    arguments = {
        "input": x,
        **_pooling(2),
        "strides": [1, stride, stride, 1],
        "include_batch_in_index": True,
    }
    return Problem(
        arguments,
        (x.shape[0], x.shape[1] // stride, x.shape[2] // stride, windows.DEPTH),
        lambda n, h, w, c: _flat_argmax(x, n, 2 * h, 2 * w, c),
        reaches=lambda n, h, w, c: (n, h // stride, w // stride, c),
        dtype="int64",
        output=1,
    )


@case("MaxPoolGradWithArgmax")
def max_pool_argmax_gradient(make: Maker) -> Problem:
    x, dy, argmax, settings = _one_window_each(make)
    return Problem(
        {"input": x, "grad": dy, "argmax": argmax, **settings},
        x.shape,
        lambda n, h, w, c: dy.at(n, 0, 0, 0) * (argmax.at(n, 0, 0, 0) == h * x.shape[2] + w),
        probes=[x.size - x.shape[1] * x.shape[2]],
    )


@case("MaxPoolGradGradWithArgmax")
def max_pool_argmax_second_gradient(make: Maker) -> Problem:
    x, dy, argmax, settings = _one_window_each(make)

    def oracle(n: Array, *_: Array) -> Array:
        return x.at(n, *np.divmod(argmax.at(n, 0, 0, 0).astype(np.int64), x.shape[2]), 0)

    return Problem({"input": x, "grad": x, "argmax": argmax, **settings}, dy.shape, oracle)


def _one_window_each(make: Maker) -> tuple[Pattern, Pattern, Pattern, dict[str, Any]]:
    """Images of one channel and one window, a pooled gradient, indices into each, the settings."""
    x = make.batch(8, 8, 1)
    pooled = (x.shape[0], 1, 1, 1)
    settings = {"ksize": [1, 8, 8, 1], "strides": [1, 8, 8, 1], "padding": "VALID"}
    return x, make.tensor(*pooled), make.tensor(*pooled, dtype="int64", unsigned=True), settings


def _second_gradient(make: Maker, rank: int) -> Problem:
    # The windows are single pixels, far apart, so the host can state the pooled values.
    x = windows.images(make, rank)
    settings, shape = windows.sparse_steps(x, windows.DEPTH)
    step = x.shape[1] // 2

    def oracle(n: Array, *rest: Array) -> Array:
        return x.at(n, *(step * p for p in rest[:-1]), rest[-1])

    pooled: Any = np.empty(shape, np.int8)
    for place in windows.window_taps(rank):
        index = np.arange(shape[0])[:, None], *map(np.array, place), np.arange(windows.DEPTH)
        pooled[(slice(None), *place)] = oracle(*index)
    arguments = {"orig_input": x, "orig_output": Given(pooled, make.dtype), "grad": x}
    return Problem({**arguments, "ksize": [1] * (rank + 2), **settings}, shape, oracle)


@case("MaxPoolGradGrad")
def max_pool_second_gradient(make: Maker) -> Problem:
    return _second_gradient(make, 2)


@case("MaxPool3DGradGrad")
def max_pool_3d_second_gradient(make: Maker) -> Problem:
    return _second_gradient(make, 3)


@case("MaxPool", "explicit-padding")
def padded_max_pool(make: Maker) -> Problem:
    x = make.batch(*windows.images(make, 2).shape[1:], unsigned=True)
    padding = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 0, 1, 0, 0, 0, 0]}
    arguments = {"input": x, **_pooling(2), **padding}
    return Problem(
        arguments, windows.halved(x), lambda *i: windows.window(x, *i).max(0), windows.pooled_index
    )


def _max_pool(rank: int, make: Maker) -> Problem:
    x = windows.images(make, rank)
    arguments = {"input": x, **_pooling(rank)}
    return Problem(
        arguments, windows.halved(x), lambda *i: windows.window(x, *i).max(0), windows.pooled_index
    )


hook_case("MaxPool", "unpadded")(partial(_max_pool, 2))
case("MaxPool3D")(partial(_max_pool, 3))


def _average_pool(make: Maker, rank: int, name: str) -> Problem:
    # The samples are small, so that a real size also has a batch above 65,535.
    x = make.batch(*[8] * rank, windows.DEPTH)
    arguments = {name: x, **_pooling(rank)}
    return Problem(
        arguments, windows.halved(x), lambda *i: windows.window(x, *i).mean(0), windows.pooled_index
    )


@case("AvgPool")
def average_pool(make: Maker) -> Problem:
    return _average_pool(make, 2, "value")


@case("AvgPool3D")
def average_pool_3d(make: Maker) -> Problem:
    return _average_pool(make, 3, "input")


def _average_pool_gradient(make: Maker, rank: int) -> Problem:
    x = make.batch(*[8] * rank, windows.DEPTH)
    dy = make.tensor(*windows.halved(x))
    arguments = {"orig_input_shape": list(x.shape), "grad": dy, **_pooling(rank)}
    return Problem(arguments, x.shape, lambda *i: dy.at(*windows.pooled_index(*i)) / 2**rank)


@case("AvgPoolGrad")
def average_pool_gradient(make: Maker) -> Problem:
    return _average_pool_gradient(make, 2)


@case("AvgPool3DGrad")
def average_pool_3d_gradient(make: Maker) -> Problem:
    return _average_pool_gradient(make, 3)


@case("FusedBatchNormV3", "inference")
def batch_norm(make: Maker) -> Problem:
    x = windows.images(make, 2)
    scale, offset, mean = (make.tensor(windows.DEPTH, dtype="float32") for _ in range(3))
    variance = make.tensor(windows.DEPTH, dtype="float32", unsigned=True)
    statistics = {"scale": scale, "offset": offset, "mean": mean, "variance": variance}

    def oracle(n: Array, h: Array, w: Array, c: Array) -> Array:
        normal = (x.at(n, h, w, c) - mean.at(c)) / np.sqrt(variance.at(c) + 1)
        return np.asarray(normal * scale.at(c) + offset.at(c))

    arguments = {"x": x, **statistics, "epsilon": 1.0, "is_training": False}
    return Problem(arguments, x.shape, oracle, inexact=True)


def _dilation(make: Maker) -> tuple[Pattern, Pattern, dict[str, Any]]:
    x, f = windows.images(make, 2), make.tensor(2, 2, windows.DEPTH)
    return x, f, {"input": x, "filter": f, "rates": [1, 1, 1, 1]}


def _dilated(x: Pattern, f: Pattern, n: Any, h: Any, w: Any, c: Array) -> Array:
    return np.stack([x.at(n, h + i, w + j, c) + f.at(i, j, c) for i, j in windows.window_taps(2)])


@case("Dilation2D")
def dilation(make: Maker) -> Problem:
    x, f, arguments = _dilation(make)
    return Problem(
        {**arguments, **windows.steps(2)},
        windows.halved(x),
        lambda n, h, w, c: _dilated(x, f, n, 2 * h, 2 * w, c).max(0),
        windows.pooled_index,
    )


@case("Dilation2DBackpropInput")
def dilation_input_gradient(make: Maker) -> Problem:
    x, f, arguments = _dilation(make)
    dy = make.tensor(x.shape[0], x.shape[1] // 4, x.shape[2] // 4, windows.DEPTH)

    def oracle(n: Array, h: Array, w: Array, c: Array) -> Array:
        tap = _dilated(x, f, n, h - h % 4, w - w % 4, c).argmax(0)
        chosen = (h % 4 == tap // 2) & (w % 4 == tap % 2)
        return np.asarray(dy.at(n, h // 4, w // 4, c) * chosen)

    settings = {"strides": [1, 4, 4, 1], "padding": "VALID"}
    return Problem({**arguments, "out_backprop": dy, **settings}, x.shape, oracle)


@case("Dilation2DBackpropFilter")
def dilation_filter_gradient(make: Maker) -> Problem:
    x, f, arguments = _dilation(make)
    settings, output = windows.sparse_steps(x, windows.DEPTH)
    dy, (n, h, w), weights = windows.few_outputs(make, output)
    step = x.shape[1] // 2

    def oracle(i: Array, j: Array, c: Array) -> Array:
        tap = _dilated(x, f, n, step * h, step * w, c).argmax(0)
        return np.asarray((weights[:, c] * (tap == 2 * i + j)).sum(0))

    return Problem({**arguments, "out_backprop": dy, **settings}, f.shape, oracle)


def _max_pool_gradient(make: Maker, rank: int) -> Problem:
    """Each window is one pixel, which is its maximum."""
    problem = _second_gradient(make, rank)
    x, step = problem.arguments["orig_input"], problem.arguments["strides"][1]
    dy = problem.arguments["grad"] = make.tensor(*problem.shape)

    def oracle(n: Array, *rest: Array) -> Array:
        chosen = np.all([p % step == 0 for p in rest[:-1]], axis=0)
        return np.asarray(chosen * dy.at(n, *(p // step for p in rest[:-1]), rest[-1]))

    return Problem(problem.arguments, x.shape, oracle, probes=[x.size - x.size // x.shape[0]])


hook_case("MaxPoolGrad")(lambda make: _max_pool_gradient(make, 2))
hook_case("MaxPoolGradV2")(lambda make: _max_pool_gradient(make, 2))
hook_case("MaxPool3DGrad")(lambda make: _max_pool_gradient(make, 3))
hook_case("MaxPoolGradGradV2")(lambda make: _second_gradient(make, 2))


@hook_case("MaxPool3D", "one-volume")
def pooling_of_volume(make: Maker) -> Problem:
    x = windows.volume(make)
    return Problem(
        {"input": x, **_pooling(3)}, windows.halved(x, 32), lambda *i: windows.window(x, *i).max(0)
    )
