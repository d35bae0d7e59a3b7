"""Pooling and its gradients."""

import math
from functools import partial
from typing import Any

import numpy as np

from ...comparison import Arrays, Call, on_the_cpu
from ...data import Array, Pattern
from ...problem import Given, Maker, Problem
from ...registry import case, fixed_case, hook_case
from ..shared import windows


def _pooling(rank: int) -> dict[str, Any]:
    return {"ksize": [1, *[2] * rank, 1], **windows.steps(rank)}


def _flat_argmax(x: Pattern, n: Array, h: Array, w: Array, c: Array) -> Array:
    tap = windows.window(x, n, h, w, c).argmax(0)
    return np.asarray(np.ravel_multi_index((n, 2 * h + tap // 2, 2 * w + tap % 2, c), x.shape))


def _max_pool(rank: int, make: Maker) -> Problem:
    x = windows.images(make, rank)
    arguments = {"input": x, **_pooling(rank)}
    return Problem(
        arguments, windows.halved(x), lambda *i: windows.window(x, *i).max(0), windows.pooled_index
    )


case("MaxPoolV2")(partial(_max_pool, 2))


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


def _max_pool_gradient_call(draw: Arrays, x: Array, settings: dict[str, Any]) -> Call:
    (y,) = on_the_cpu(draw.op.partition("Grad")[0], input=x, **settings)
    gradient = draw.integers(*(x if draw.op.endswith("GradGrad") else y).shape)
    return Call({"orig_input": x, "orig_output": y, "grad": gradient, **settings})


@fixed_case("MaxPool", "overlapping", rank=2)
@fixed_case("MaxPoolGrad", "overlapping", rank=2)
@fixed_case("MaxPoolGradGrad", "overlapping", rank=2)
@fixed_case("MaxPool3D", "overlapping", rank=3)
@fixed_case("MaxPool3DGrad", "overlapping", rank=3)
@fixed_case("MaxPool3DGradGrad", "overlapping", rank=3)
def overlapping_windows(draw: Arrays, rank: int) -> Call:
    shape = (7, *[3] * rank, 3)
    x = draw.distinct(math.prod(shape), among=math.prod(shape)).reshape(shape)
    settings = _pooling(rank) | {"strides": [1] * (rank + 2)}
    if "Grad" in draw.op:
        return _max_pool_gradient_call(draw, x, settings)
    return Call({"input": x, **settings})


@fixed_case("MaxPoolWithArgmax", "index-in-sample", include_batch=False)
@fixed_case("MaxPoolWithArgmax", "index-in-batch", include_batch=True)
@fixed_case("MaxPoolGradWithArgmax", "index-in-sample", include_batch=False)
@fixed_case("MaxPoolGradWithArgmax", "index-in-batch", include_batch=True)
def padded_argmax(draw: Arrays, include_batch: bool) -> Call:
    arguments = _pooling(2) | {"padding": "SAME", "include_batch_in_index": include_batch}
    arguments["input"] = draw.uniform(4, 5, 5, 3)
    if "Grad" in draw.op:
        arguments["grad"], arguments["argmax"] = on_the_cpu("MaxPoolWithArgmax", **arguments)
    return Call(arguments)


def _pairs(rank: int) -> dict[str, Any]:
    """A window of two rows."""
    return {"ksize": [1, 2, *[1] * rank], "strides": [1] * (rank + 2), "padding": "VALID"}


@fixed_case("AvgPool", "batch-of-65536")
def average_of_long_batch(draw: Arrays) -> Call:
    return Call({"value": draw.integers(65536, 2, 1, 1), **_pairs(2)})


@fixed_case("MaxPool", "batch-of-65536", rank=2)
@fixed_case("MaxPoolGrad", "batch-of-65536", rank=2)
@fixed_case("MaxPool3D", "batch-of-65536", rank=3)
@fixed_case("MaxPool3DGrad", "batch-of-65536", rank=3)
def maximum_of_long_batch(draw: Arrays, rank: int) -> Call:
    x = draw.integers(65536, 2, *[1] * (rank - 1), 2)
    x[:, 1] += 0.5  # No window has a tie.
    if "Grad" in draw.op:
        return _max_pool_gradient_call(draw, x, _pairs(rank))
    # Channels first is the layout that cuDNN computes.
    (y,) = on_the_cpu(draw.op, input=x, **_pairs(rank))
    layout = {
        "ksize": [1, 1, 2, *[1] * (rank - 1)],
        "data_format": "NCDHW" if rank == 3 else "NCHW",
    }
    return Call(
        {"input": np.moveaxis(x, -1, 1), **_pairs(rank), **layout}, expected=[np.moveaxis(y, -1, 1)]
    )


@fixed_case("AvgPoolGrad", "no-window")
def gradient_of_nothing(draw: Arrays) -> Call:
    arguments = {
        "orig_input_shape": [2, 2, 2, 3],
        "grad": draw.integers(2, 0, 0, 3),
        "ksize": [1, 3, 3, 1],
        "strides": [1, 1, 1, 1],
        "padding": "VALID",
    }
    return Call(arguments, expected=[np.zeros((2, 2, 2, 3))])
