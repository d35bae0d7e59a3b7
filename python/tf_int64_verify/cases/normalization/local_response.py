"""Local response normalization."""

import numpy as np

from ...comparison import Arrays, Call, on_the_cpu
from ...data import Array
from ...problem import Maker, Problem
from ...registry import fixed_case, hook_case
from ..shared.by_row import WHOLE_NUMBERS, by_row

by_row(
    "LRN",
    row=(4, 4, 8),
    inputs={"input": WHOLE_NUMBERS},
    others={"depth_radius": 1},
    dtype="float32",
)


@hook_case("LRNGrad", dtypes=("float32",))
def response_gradient(make: Maker) -> Problem:
    """One tensor serves as the images, their results and the gradient."""
    x = make.batch(4, 4, 8, striped=True)

    def oracle(*index: Array) -> Array:
        def at(shift: int) -> Array:
            return x.at(*index[:3], index[3] + shift)

        def base(shift: int) -> Array:
            return np.asarray(1 + sum(at(shift + step) ** 2 for step in (-1, 0, 1)))

        around = sum(at(shift) ** 2 / base(shift) for shift in (-1, 0, 1))
        return np.asarray(at(0) * (base(0) ** -0.5 - around))

    arguments = {"input_grads": x, "input_image": x, "output_image": x, "depth_radius": 1}
    return Problem(arguments, x.shape, oracle, inexact=True)


@fixed_case("LRN", "batch-of-65536")
@fixed_case("LRNGrad", "batch-of-65536")
def long_batch(draw: Arrays) -> Call:
    x = draw.integers(65536, 1, 1, 6)
    if draw.op == "LRN":
        return Call({"input": x, "depth_radius": 2}, tolerance=1e-5)
    (y,) = on_the_cpu("LRN", input=x, depth_radius=2)
    arguments = {"input_grads": draw.integers(*x.shape), "input_image": x, "output_image": y}
    return Call({**arguments, "depth_radius": 2}, tolerance=1e-5)


@fixed_case("LRN", "no-sample", inputs=["input"])
@fixed_case("LRNGrad", "no-sample", inputs=["input_grads", "input_image", "output_image"])
def empty_batch(draw: Arrays, inputs: list[str]) -> Call:
    x = draw.integers(0, 3, 3, 4)
    return Call(dict.fromkeys(inputs, x), expected=[x])
