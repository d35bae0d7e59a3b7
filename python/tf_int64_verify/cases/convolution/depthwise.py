"""Depthwise convolution and its gradients."""

from functools import partial

import numpy as np

from ...data import Array
from ...problem import Maker, Problem
from ...registry import case, fixed_case
from ..shared import windows
from ..shared.convolutions import convolution_call, empty_filter_gradient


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


_FORWARD = "DepthwiseConv2dNative"
for _op in _FORWARD, f"{_FORWARD}BackpropInput", f"{_FORWARD}BackpropFilter":
    _case = partial(fixed_case, _op, forward=_FORWARD)
    _case("unaligned", sample=(3, 3, 3), kernel=(2, 2, 3, 2))(convolution_call)
    _case("one-channel", sample=(4, 4, 1), kernel=(3, 3, 1, 2))(convolution_call)
fixed_case(
    f"{_FORWARD}BackpropFilter",
    "no-sample",
    images=(0, 3, 3, 2),
    kernel=(2, 2, 2, 1),
    dy=(0, 2, 2, 2),
)(empty_filter_gradient)
