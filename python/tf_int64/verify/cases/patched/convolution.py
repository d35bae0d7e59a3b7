"""Convolutions beyond the GAN's, pooling, normalization and dilation."""

import itertools
from typing import Any

import numpy as np

from ...data import Array, Pattern
from ...problem import Given, Maker, Problem, case, hook_case

_DEPTH = 8


def _images(make: Maker, rank: int) -> Pattern:
    side = make.pick(64, 8) if rank == 2 else make.pick(16, 4)
    return make.batch(*[side] * rank, _DEPTH)


def _halved(x: Pattern, depth: int = _DEPTH) -> tuple[int, ...]:
    return (x.shape[0], *(side // 2 for side in x.shape[1:-1]), depth)


def _steps(rank: int) -> dict[str, Any]:
    return {"strides": [1, *[2] * rank, 1], "padding": "VALID"}


def _pooling(rank: int) -> dict[str, Any]:
    return {"ksize": [1, *[2] * rank, 1], **_steps(rank)}


def _taps(rank: int) -> list[tuple[int, ...]]:
    return list(itertools.product((0, 1), repeat=rank))


def _window(x: Pattern, n: Any, *rest: Any) -> Array:
    """The values that an output element of a window of 2 reads, stacked along a new first axis."""
    *place, c = rest
    return np.stack(
        [
            x.at(n, *(2 * p + t for p, t in zip(place, tap, strict=True)), c)
            for tap in _taps(len(place))
        ]
    )


def _pooled_index(n: Array, *rest: Array) -> tuple[Array, ...]:
    return (n, *(p // 2 for p in rest[:-1]), rest[-1])


def _flat_argmax(x: Pattern, n: Array, h: Array, w: Array, c: Array) -> Array:
    tap = _window(x, n, h, w, c).argmax(0)
    return np.asarray(np.ravel_multi_index((n, 2 * h + tap // 2, 2 * w + tap % 2, c), x.shape))


def _few_outputs(make: Maker, shape: tuple[int, ...]) -> tuple[Given, list[Array], Array]:
    """A gradient that is 0 but at one moving pixel of some samples; those pixels; their values."""
    samples = make.rows(min(shape[0], 64), shape[0])
    index = [samples, *(samples * 7919 % side for side in shape[1:-1])]
    weights = make.tensor(samples.size, shape[-1]).at(*np.indices((samples.size, shape[-1])))
    dy = np.zeros(shape, np.int8)
    dy[tuple(index)] = weights
    return Given(dy, make.dtype), [axis[:, None] for axis in index], weights


def _sparse_steps(x: Pattern, depth: int) -> tuple[dict[str, Any], tuple[int, ...]]:
    """Strides that leave 2 outputs along each axis, so that the host can state a gradient."""
    sides = x.shape[1:-1]
    settings = {"strides": [1, *(side // 2 for side in sides), 1], "padding": "VALID"}
    return settings, (x.shape[0], *[2] * len(sides), depth)


def _convolution(make: Maker, rank: int) -> Problem:
    x, f = _images(make, rank), make.tensor(*[2] * rank, _DEPTH, 1)

    def oracle(*index: Array) -> Array:
        c = np.arange(_DEPTH)[:, None]
        weights = np.stack([f.at(*tap, c, 0) for tap in _taps(rank)])
        return np.asarray((_window(x, *index[:-1], c) * weights).sum((0, 1)))

    arguments = {"input": x, "filter": f, **_steps(rank)}
    return Problem(arguments, _halved(x, 1), oracle, _pooled_index, inexact=True)


@case("Conv3D")
def convolution_3d(make: Maker) -> Problem:
    return _convolution(make, 3)


@case("Conv")
def generic_convolution(make: Maker) -> Problem:
    return _convolution(make, 2)


@case("Conv2D", "pointwise-one-sample")
def pointwise_convolution(make: Maker) -> Problem:
    x, f = make.tensor(1, make.count(64, _DEPTH), 64, _DEPTH), make.tensor(1, 1, _DEPTH, 2)
    c = np.arange(_DEPTH)[:, None]
    return Problem(
        {"input": x, "filter": f, "strides": [1, 1, 1, 1], "padding": "VALID"},
        (*x.shape[:3], 2),
        lambda n, h, w, k: (x.at(n, h, w, c) * f.at(0, 0, c, k)).sum(0),
        reaches=lambda n, h, w, c: (n, h, w, 0),
    )


@case("Conv3DBackpropInputV2")
def input_gradient_3d(make: Maker) -> Problem:
    x, f = _images(make, 3), make.tensor(2, 2, 2, _DEPTH, 1)
    dy = make.tensor(*_halved(x, 1))
    return Problem(
        {"input_sizes": list(x.shape), "filter": f, "out_backprop": dy, **_steps(3)},
        x.shape,
        lambda n, d, h, w, c: dy.at(n, d // 2, h // 2, w // 2, 0) * f.at(d % 2, h % 2, w % 2, c, 0),
        inexact=True,
    )


@case("Conv3DBackpropFilterV2")
def filter_gradient_3d(make: Maker) -> Problem:
    x, shape = _images(make, 3), (2, 2, 2, _DEPTH, 1)
    settings, output = _sparse_steps(x, 1)
    dy, (n, d, h, w), weights = _few_outputs(make, output)
    step = x.shape[1] // 2
    return Problem(
        {"input": x, "filter_sizes": list(shape), "out_backprop": dy, **settings},
        shape,
        lambda i, j, k, c, _: weights[:, 0] @ x.at(n, step * d + i, step * h + j, step * w + k, c),
        inexact=True,
    )


# A 2x2 depthwise filter goes to TensorFlow's own kernels, and not to cuDNN.
@case("DepthwiseConv2dNative")
def depthwise(make: Maker) -> Problem:
    x, f = _images(make, 2), make.tensor(2, 2, _DEPTH, 1)

    def oracle(n: Array, h: Array, w: Array, c: Array) -> Array:
        weights = np.stack([f.at(*tap, c, 0) for tap in _taps(2)])
        return np.asarray((_window(x, n, h, w, c) * weights).sum(0))

    return Problem({"input": x, "filter": f, **_steps(2)}, _halved(x), oracle, _pooled_index)


@case("DepthwiseConv2dNativeBackpropInput")
def depthwise_input_gradient(make: Maker) -> Problem:
    x, f = _images(make, 2), make.tensor(2, 2, _DEPTH, 1)
    dy = make.tensor(*_halved(x))
    return Problem(
        {"input_sizes": list(x.shape), "filter": f, "out_backprop": dy, **_steps(2)},
        x.shape,
        lambda n, h, w, c: dy.at(n, h // 2, w // 2, c) * f.at(h % 2, w % 2, c, 0),
    )


@case("DepthwiseConv2dNativeBackpropFilter")
def depthwise_filter_gradient(make: Maker) -> Problem:
    x, shape = _images(make, 2), (2, 2, _DEPTH, 1)
    settings, output = _sparse_steps(x, _DEPTH)
    dy, (n, h, w), weights = _few_outputs(make, output)
    step = x.shape[1] // 2
    return Problem(
        {"input": x, "filter_sizes": list(shape), "out_backprop": dy, **settings},
        shape,
        lambda i, j, c, _: (weights[:, c] * x.at(n, step * h + i, step * w + j, c)).sum(0),
        inexact=True,
    )


@case("MaxPoolV2")
def max_pool(make: Maker) -> Problem:
    x = _images(make, 2)
    arguments = {"input": x, **_pooling(2)}
    return Problem(arguments, _halved(x), lambda *i: _window(x, *i).max(0), _pooled_index)


@case("MaxPoolWithArgmax")
def max_pool_argmax(make: Maker) -> Problem:
    x, stride = _images(make, 2), 4
    arguments = {
        "input": x,
        **_pooling(2),
        "strides": [1, stride, stride, 1],
        "include_batch_in_index": True,
    }
    return Problem(
        arguments,
        (x.shape[0], x.shape[1] // stride, x.shape[2] // stride, _DEPTH),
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
    x = _images(make, rank)
    settings, shape = _sparse_steps(x, _DEPTH)
    step = x.shape[1] // 2

    def oracle(n: Array, *rest: Array) -> Array:
        return x.at(n, *(step * p for p in rest[:-1]), rest[-1])

    pooled: Any = np.empty(shape, np.int8)
    for place in _taps(rank):
        index = np.arange(shape[0])[:, None], *map(np.array, place), np.arange(_DEPTH)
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
    x = make.batch(*_images(make, 2).shape[1:], unsigned=True)
    padding = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 0, 1, 0, 0, 0, 0]}
    arguments = {"input": x, **_pooling(2), **padding}
    return Problem(arguments, _halved(x), lambda *i: _window(x, *i).max(0), _pooled_index)


@case("MaxPool3D")
def max_pool_3d(make: Maker) -> Problem:
    x = _images(make, 3)
    arguments = {"input": x, **_pooling(3)}
    return Problem(arguments, _halved(x), lambda *i: _window(x, *i).max(0), _pooled_index)


def _average_pool(make: Maker, rank: int, name: str) -> Problem:
    # The samples are small, so that a real size also has a batch above 65,535.
    x = make.batch(*[8] * rank, _DEPTH)
    arguments = {name: x, **_pooling(rank)}
    return Problem(arguments, _halved(x), lambda *i: _window(x, *i).mean(0), _pooled_index)


@case("AvgPool")
def average_pool(make: Maker) -> Problem:
    return _average_pool(make, 2, "value")


@case("AvgPool3D")
def average_pool_3d(make: Maker) -> Problem:
    return _average_pool(make, 3, "input")


def _average_pool_gradient(make: Maker, rank: int) -> Problem:
    x = make.batch(*[8] * rank, _DEPTH)
    dy = make.tensor(*_halved(x))
    arguments = {"orig_input_shape": list(x.shape), "grad": dy, **_pooling(rank)}
    return Problem(arguments, x.shape, lambda *i: dy.at(*_pooled_index(*i)) / 2**rank)


@case("AvgPoolGrad")
def average_pool_gradient(make: Maker) -> Problem:
    return _average_pool_gradient(make, 2)


@case("AvgPool3DGrad")
def average_pool_3d_gradient(make: Maker) -> Problem:
    return _average_pool_gradient(make, 3)


@case("FusedBatchNormV3", "inference")
def batch_norm(make: Maker) -> Problem:
    x = _images(make, 2)
    scale, offset, mean = (make.tensor(_DEPTH, dtype="float32") for _ in range(3))
    variance = make.tensor(_DEPTH, dtype="float32", unsigned=True)
    statistics = {"scale": scale, "offset": offset, "mean": mean, "variance": variance}

    def oracle(n: Array, h: Array, w: Array, c: Array) -> Array:
        normal = (x.at(n, h, w, c) - mean.at(c)) / np.sqrt(variance.at(c) + 1)
        return np.asarray(normal * scale.at(c) + offset.at(c))

    arguments = {"x": x, **statistics, "epsilon": 1.0, "is_training": False}
    return Problem(arguments, x.shape, oracle, inexact=True)


def _dilation(make: Maker) -> tuple[Pattern, Pattern, dict[str, Any]]:
    x, f = _images(make, 2), make.tensor(2, 2, _DEPTH)
    return x, f, {"input": x, "filter": f, "rates": [1, 1, 1, 1]}


def _dilated(x: Pattern, f: Pattern, n: Any, h: Any, w: Any, c: Array) -> Array:
    return np.stack([x.at(n, h + i, w + j, c) + f.at(i, j, c) for i, j in _taps(2)])


@case("Dilation2D")
def dilation(make: Maker) -> Problem:
    x, f, arguments = _dilation(make)
    return Problem(
        {**arguments, **_steps(2)},
        _halved(x),
        lambda n, h, w, c: _dilated(x, f, n, 2 * h, 2 * w, c).max(0),
        _pooled_index,
    )


@case("Dilation2DBackpropInput")
def dilation_input_gradient(make: Maker) -> Problem:
    x, f, arguments = _dilation(make)
    dy = make.tensor(x.shape[0], x.shape[1] // 4, x.shape[2] // 4, _DEPTH)

    def oracle(n: Array, h: Array, w: Array, c: Array) -> Array:
        tap = _dilated(x, f, n, h - h % 4, w - w % 4, c).argmax(0)
        chosen = (h % 4 == tap // 2) & (w % 4 == tap % 2)
        return np.asarray(dy.at(n, h // 4, w // 4, c) * chosen)

    settings = {"strides": [1, 4, 4, 1], "padding": "VALID"}
    return Problem({**arguments, "out_backprop": dy, **settings}, x.shape, oracle)


@case("Dilation2DBackpropFilter")
def dilation_filter_gradient(make: Maker) -> Problem:
    x, f, arguments = _dilation(make)
    settings, output = _sparse_steps(x, _DEPTH)
    dy, (n, h, w), weights = _few_outputs(make, output)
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


def _volume(make: Maker) -> Pattern:
    """One sample that is large by itself."""
    side = make.pick(1280, 16)
    return make.tensor(1, make.count(side, side, 32), side, side, 32)


def _neighbours(n: Array, d: Array, h: Array, w: Array) -> list[Array]:
    """The 27 places around each, along a new first axis."""
    offsets = np.indices((3, 3, 3)).reshape(3, 27, 1) - 1
    return [n, d + offsets[0], h + offsets[1], w + offsets[2]]


@hook_case("Conv3D", "one-volume")
def convolution_of_volume(make: Maker) -> Problem:
    x, f = _volume(make), make.tensor(3, 3, 3, 32, 1)
    taps = np.indices((3, 3, 3)).reshape(3, 27, 1)

    def oracle(n: Array, d: Array, h: Array, w: Array, _: Array) -> Array:
        # Whether SAME pads before an axis depends on its length.
        places = _neighbours(n, 2 * d + 1 - x.shape[1] % 2, 2 * h + 1, 2 * w + 1)
        return np.sum([(x.at(*places, c) * f.at(*taps, c, 0)).sum(0) for c in range(32)], axis=0)

    shape = (1, *(-(-side // 2) for side in x.shape[1:4]), 1)
    arguments = {"input": x, "filter": f, "strides": [1, 2, 2, 2, 1], "padding": "SAME"}
    return Problem(arguments, shape, oracle, inexact=True)


@hook_case("MaxPool3D", "one-volume")
def pooling_of_volume(make: Maker) -> Problem:
    x = _volume(make)
    return Problem({"input": x, **_pooling(3)}, _halved(x, 32), lambda *i: _window(x, *i).max(0))


@hook_case("_FusedConv2D", "bias-and-relu")
def fused_convolution(make: Maker) -> Problem:
    problem = _convolution(make, 2)
    bias, convolved = Given(np.array([3]), make.dtype), problem.oracle
    problem.arguments |= {"args": [bias], "host_args": [], "num_args": 1}
    problem.arguments["fused_ops"] = ["BiasAdd", "Relu"]
    problem.oracle = lambda *i: np.maximum(convolved(*i) + 3, 0)
    return problem
