"""Convolutions and their gradients. The first are the GAN's last one, from 64 channels to 1."""

from typing import Any

import numpy as np

from ...comparison import Arrays, Call, on_the_cpu
from ...data import Array
from ...problem import FLOATS, Given, Maker, Problem
from ...registry import case, fixed_case, hook_case
from ..shared import windows
from ..shared.convolutions import convolution_call, empty_filter_gradient

_SETTINGS = {"strides": [1, 1, 1, 1], "padding": "SAME"}
_FILTER = (5, 5, 64, 1)
_TRANSPOSED = 1  # In a function, Grappler may make a copy of the images in NCHW.
_TAPS = [(i, j) for i in range(5) for j in range(5)]


@case("Conv2D", dtypes=FLOATS)
def convolution(make: Maker) -> Problem:
    side = make.pick(250, 7)
    x, f = make.batch(side, side, 64), make.tensor(*_FILTER)

    def oracle(n: Array, h: Array, w: Array, _: Array) -> Array:
        c = np.arange(64)[:, None]
        terms = [(x.at(n, h + i - 2, w + j - 2, c) * f.at(i, j, c, 0)).sum(0) for i, j in _TAPS]
        return np.asarray(np.sum(terms, 0))

    return Problem(
        {"input": x, "filter": f, **_SETTINGS},
        (*x.shape[:3], 1),
        oracle,
        reaches=lambda n, h, w, c: (n, h, w, 0),
        inexact=True,
        copies=_TRANSPOSED,
    )


@hook_case("Conv2D", "large-filter")
def convolution_by_large_filter(make: Maker) -> Problem:
    channels = make.pick(512, 16)
    x, f = make.tensor(1, 2, 2, channels), make.tensor(2, 2, channels, make.count(2, 2, channels))

    def oracle(*index: Array) -> Array:
        i, j, c = (axis[..., None] for axis in np.ogrid[:2, :2, :channels])
        return np.asarray((x.at(0, i, j, c) * f.at(i, j, c, index[-1])).sum((0, 1, 2)))

    arguments = {"input": x, "filter": f, "strides": [1, 1, 1, 1], "padding": "VALID"}
    return Problem(arguments, (1, 1, 1, f.shape[-1]), oracle, inexact=True)


@case("Conv2DBackpropInput", dtypes=FLOATS)
def input_gradient(make: Maker) -> Problem:
    side = make.pick(250, 7)
    shape = (make.count(side, side, 64), side, side, 64)
    f, dy = make.tensor(*_FILTER), make.tensor(*shape[:3], 1)

    def oracle(n: Array, h: Array, w: Array, c: Array) -> Array:
        terms = [dy.at(n, h - i + 2, w - j + 2, 0) * f.at(i, j, c, 0) for i, j in _TAPS]
        return np.asarray(np.sum(terms, 0))

    arguments = {"input_sizes": list(shape), "filter": f, "out_backprop": dy, **_SETTINGS}
    return Problem(arguments, shape, oracle, inexact=True, copies=_TRANSPOSED)


@case("Conv2DBackpropFilter", dtypes=FLOATS)
def filter_gradient(make: Maker) -> Problem:
    side = make.pick(250, 7)
    x = make.batch(side, side, 64)
    # Every sample counts, but only at its first and last pixel and at one that moves, and so do
    # the pixels at each 2^31 boundary. That keeps the oracle cheap.
    starts = np.arange(x.shape[0]) * side**2
    moving = starts + np.arange(x.shape[0]) * 7919 % side**2
    boundaries = np.arange(2**31, x.size, 2**31) // 64
    pixels = np.unique(np.concatenate([starts, starts + side**2 - 1, moving, boundaries]))
    weights = make.tensor(pixels.size).at(np.arange(pixels.size))
    dy = np.zeros((*x.shape[:3], 1), np.int8)
    dy.flat[pixels] = weights
    n, h, w = (axis[:, None] for axis in np.unravel_index(pixels, x.shape[:3]))

    def oracle(i: Array, j: Array, c: Array, _: Array) -> Array:
        return np.asarray(weights @ x.at(n, h + i - 2, w + j - 2, c))

    arguments = {"input": x, "filter_sizes": list(_FILTER), "out_backprop": Given(dy, make.dtype)}
    return Problem({**arguments, **_SETTINGS}, _FILTER, oracle, inexact=True, copies=_TRANSPOSED)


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


def _with_gradients(name: str, *, rank: int = 2, dtype: str = "float32", **form: Any) -> None:
    ops = "Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"
    if rank == 3:
        ops = "Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"
    for op in ops:
        fixed_case(op, name, dtype=dtype, forward=ops[0], **form)(convolution_call)


# Samples of 3x3x3 are cut into pieces that are not aligned, and those of 4x4x2 into views.
_with_gradients("aligned", sample=(4, 4, 2), kernel=(3, 3, 2, 2))
_with_gradients("unaligned", dtype="float16", sample=(3, 3, 3), kernel=(2, 2, 3, 2))
_with_gradients("strided", dtype="bfloat16", sample=(3, 3, 3), kernel=(2, 2, 3, 2), stride=2)
_with_gradients("pointwise", sample=(9, 9, 3), kernel=(1, 1, 3, 2), padding="VALID")
_with_gradients("one-window", sample=(3, 3, 3), kernel=(3, 3, 3, 2), padding="VALID")
_with_gradients("padded", rank=3, sample=(3, 2, 3, 2), kernel=(2, 2, 2, 2, 3))
_with_gradients("pointwise", rank=3, sample=(4, 4, 4, 2), kernel=(1, 1, 1, 2, 3), padding="VALID")
fixed_case(
    "Conv", "pointwise", forward="Conv", sample=(4, 4, 3), kernel=(1, 1, 3, 5), padding="VALID"
)(convolution_call)


@fixed_case("Conv2D", "NCHW")
@fixed_case("Conv2DBackpropInput", "NCHW")
@fixed_case("Conv2DBackpropFilter", "NCHW")
def channels_first(draw: Arrays) -> Call:
    """The CPU has only NHWC. The samples are cubes, so `input_sizes` is the same in both."""
    given = convolution_call(draw, "Conv2D", sample=(3, 3, 3), kernel=(2, 2, 3, 2)).arguments
    (expected,) = on_the_cpu(draw.op, **given)
    if draw.op != "Conv2DBackpropFilter":
        expected = np.moveaxis(expected, -1, 1)
    images = {
        name: np.moveaxis(given[name], -1, 1) for name in {"input", "out_backprop"} & set(given)
    }
    return Call(given | images | {"data_format": "NCHW"}, expected=[expected])


@fixed_case("Conv2DBackpropFilter", "adds-in-float32", dtype="float16")
def sum_of_pieces(draw: Arrays) -> Call:
    """In float16, 2048 + 1 is 2048."""
    x, dy = np.zeros((9, 8, 8, 1), draw.dtype), np.ones((9, 7, 7, 1), draw.dtype)
    x[:, 0, 0, 0] = [2048, *[1] * 8]
    arguments = {"input": x, "filter_sizes": [2, 2, 1, 1], "out_backprop": dy}
    expected = np.reshape([2056, 0, 0, 0], (2, 2, 1, 1))
    return Call(arguments | {"strides": [1, 1, 1, 1], "padding": "VALID"}, expected=[expected])


fixed_case(
    "Conv2DBackpropFilter", "no-window", images=(2, 2, 2, 3), kernel=(3, 3, 3, 2), dy=(2, 0, 0, 2)
)(empty_filter_gradient)
fixed_case(
    "Conv3DBackpropFilterV2",
    "no-sample",
    images=(0, 3, 3, 3, 2),
    kernel=(2, 2, 2, 2, 2),
    dy=(0, 2, 2, 2, 2),
)(empty_filter_gradient)
