"""Rows and Accumulate: the GAN's last convolution, from 64 channels to 1."""

import numpy as np

from ..data import Array
from ..problem import FLOATS, Given, Maker, Problem, case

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
