"""Convolutions beyond the GAN's."""

import numpy as np

from ...data import Array
from ...problem import Given, Maker, Problem, case, hook_case
from . import windows


def _convolution(make: Maker, rank: int) -> Problem:
    x, f = windows.images(make, rank), make.tensor(*[2] * rank, windows.DEPTH, 1)

    def oracle(*index: Array) -> Array:
        c = np.arange(windows.DEPTH)[:, None]
        weights = np.stack([f.at(*tap, c, 0) for tap in windows.window_taps(rank)])
        return np.asarray((windows.window(x, *index[:-1], c) * weights).sum((0, 1)))

    arguments = {"input": x, "filter": f, **windows.steps(rank)}
    return Problem(arguments, windows.halved(x, 1), oracle, windows.pooled_index, inexact=True)


@case("Conv3D")
def convolution_3d(make: Maker) -> Problem:
    return _convolution(make, 3)


@case("Conv")
def generic_convolution(make: Maker) -> Problem:
    return _convolution(make, 2)


@case("Conv2D", "pointwise-one-sample")
def pointwise_convolution(make: Maker) -> Problem:
    x, f = (
        make.tensor(1, make.count(64, windows.DEPTH), 64, windows.DEPTH),
        make.tensor(1, 1, windows.DEPTH, 2),
    )
    c = np.arange(windows.DEPTH)[:, None]
    return Problem(
        {"input": x, "filter": f, "strides": [1, 1, 1, 1], "padding": "VALID"},
        (*x.shape[:3], 2),
        lambda n, h, w, k: (x.at(n, h, w, c) * f.at(0, 0, c, k)).sum(0),
        reaches=lambda n, h, w, c: (n, h, w, 0),
    )


@case("Conv3DBackpropInputV2")
def input_gradient_3d(make: Maker) -> Problem:
    x, f = windows.images(make, 3), make.tensor(2, 2, 2, windows.DEPTH, 1)
    dy = make.tensor(*windows.halved(x, 1))
    return Problem(
        {"input_sizes": list(x.shape), "filter": f, "out_backprop": dy, **windows.steps(3)},
        x.shape,
        lambda n, d, h, w, c: dy.at(n, d // 2, h // 2, w // 2, 0) * f.at(d % 2, h % 2, w % 2, c, 0),
        inexact=True,
    )


@case("Conv3DBackpropFilterV2")
def filter_gradient_3d(make: Maker) -> Problem:
    x, shape = windows.images(make, 3), (2, 2, 2, windows.DEPTH, 1)
    settings, output = windows.sparse_steps(x, 1)
    dy, (n, d, h, w), weights = windows.few_outputs(make, output)
    step = x.shape[1] // 2
    return Problem(
        {"input": x, "filter_sizes": list(shape), "out_backprop": dy, **settings},
        shape,
        lambda i, j, k, c, _: weights[:, 0] @ x.at(n, step * d + i, step * h + j, step * w + k, c),
        inexact=True,
    )


@case("DepthwiseConv2dNative")
def depthwise(make: Maker) -> Problem:
    x, f = windows.images(make, 2), make.tensor(2, 2, windows.DEPTH, 1)

    def oracle(n: Array, h: Array, w: Array, c: Array) -> Array:
        weights = np.stack([f.at(*tap, c, 0) for tap in windows.window_taps(2)])
        return np.asarray((windows.window(x, n, h, w, c) * weights).sum(0))

    return Problem(
        {"input": x, "filter": f, **windows.steps(2)},
        windows.halved(x),
        oracle,
        windows.pooled_index,
    )


@case("DepthwiseConv2dNativeBackpropInput")
def depthwise_input_gradient(make: Maker) -> Problem:
    x, f = windows.images(make, 2), make.tensor(2, 2, windows.DEPTH, 1)
    dy = make.tensor(*windows.halved(x))
    return Problem(
        {"input_sizes": list(x.shape), "filter": f, "out_backprop": dy, **windows.steps(2)},
        x.shape,
        lambda n, h, w, c: dy.at(n, h // 2, w // 2, c) * f.at(h % 2, w % 2, c, 0),
    )


@case("DepthwiseConv2dNativeBackpropFilter")
def depthwise_filter_gradient(make: Maker) -> Problem:
    x, shape = windows.images(make, 2), (2, 2, windows.DEPTH, 1)
    settings, output = windows.sparse_steps(x, windows.DEPTH)
    dy, (n, h, w), weights = windows.few_outputs(make, output)
    step = x.shape[1] // 2
    return Problem(
        {"input": x, "filter_sizes": list(shape), "out_backprop": dy, **settings},
        shape,
        lambda i, j, c, _: (weights[:, c] * x.at(n, step * h + i, step * w + j, c)).sum(0),
        inexact=True,
    )


def _neighbours(n: Array, d: Array, h: Array, w: Array) -> list[Array]:
    """The 27 places around each, along a new first axis."""
    offsets = np.indices((3, 3, 3)).reshape(3, 27, 1) - 1
    return [n, d + offsets[0], h + offsets[1], w + offsets[2]]


@hook_case("Conv3D", "one-volume")
def convolution_of_volume(make: Maker) -> Problem:
    x, f = windows.volume(make), make.tensor(3, 3, 3, 32, 1)
    taps = np.indices((3, 3, 3)).reshape(3, 27, 1)

    def oracle(n: Array, d: Array, h: Array, w: Array, _: Array) -> Array:
        # Whether SAME pads before an axis depends on its length.
        places = _neighbours(n, 2 * d + 1 - x.shape[1] % 2, 2 * h + 1, 2 * w + 1)
        return np.asarray(sum((x.at(*places, c) * f.at(*taps, c, 0)).sum(0) for c in range(32)))

    shape = (1, *(-(-side // 2) for side in x.shape[1:4]), 1)
    arguments = {"input": x, "filter": f, "strides": [1, 2, 2, 2, 1], "padding": "SAME"}
    return Problem(arguments, shape, oracle, inexact=True)


@hook_case("_FusedConv2D", "bias-and-relu")
def fused_convolution(make: Maker) -> Problem:
    problem = _convolution(make, 2)
    bias, convolved = Given(np.array([3]), make.dtype), problem.oracle
    problem.arguments |= {"args": [bias], "host_args": [], "num_args": 1}
    problem.arguments["fused_ops"] = ["BiasAdd", "Relu"]
    problem.oracle = lambda *i: np.maximum(convolved(*i) + 3, 0)
    return problem
