"""Morphological dilation and its gradients."""

from typing import Any

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array, Pattern
from ...problem import Maker, Problem
from ...registry import case, fixed_case
from ..shared import windows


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


@fixed_case("Dilation2D", "atrous")
@fixed_case("Dilation2DBackpropInput", "atrous")
@fixed_case("Dilation2DBackpropFilter", "atrous")
def atrous(draw: Arrays) -> Call:
    arguments = {
        "input": draw.uniform(3, 7, 6, 2),
        "filter": draw.uniform(2, 3, 2),
        "strides": [1, 2, 1, 1],
        "rates": [1, 1, 2, 1],
        "padding": "SAME",
    }
    if draw.op != "Dilation2D":
        arguments["out_backprop"] = draw.integers(3, 4, 6, 2)
    return Call(arguments)
