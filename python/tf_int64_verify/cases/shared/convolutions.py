"""The fixed calls of plain and of depthwise convolution."""

from typing import Any

import numpy as np

from ...comparison import Arrays, Call, on_the_cpu


def convolution_call(
    draw: Arrays,
    forward: str,
    sample: tuple[int, ...],
    kernel: tuple[int, ...],
    stride: int = 1,
    padding: str = "SAME",
) -> Call:
    """A call of the op `forward` on 7 samples, or of one of its two gradients."""
    x, f = draw.integers(7, *sample), draw.integers(*kernel)
    settings: dict[str, Any] = {
        "strides": [1, *[stride] * (len(sample) - 1), 1],
        "padding": padding,
    }
    if draw.op == forward:
        return Call({"input": x, "filter": f, **settings})
    (y,) = on_the_cpu(forward, input=x, filter=f, **settings)
    settings["out_backprop"] = draw.integers(*y.shape)
    if "BackpropInput" in draw.op:
        return Call({"input_sizes": list(x.shape), "filter": f, **settings})
    return Call({"input": x, "filter_sizes": list(f.shape), **settings})


def empty_filter_gradient(
    draw: Arrays, images: tuple[int, ...], kernel: tuple[int, ...], dy: tuple[int, ...]
) -> Call:
    """A sum of no terms, which the CPU may leave unwritten."""
    arguments = {
        "input": draw.integers(*images),
        "filter_sizes": list(kernel),
        "out_backprop": draw.integers(*dy),
        "strides": [1] * len(images),
        "padding": "VALID",
    }
    return Call(arguments, expected=[np.zeros(kernel)])
