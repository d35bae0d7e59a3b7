"""Transposes."""

from dataclasses import replace

import numpy as np

from ...comparison import Arrays, Call
from ...data import Pattern
from ...problem import FLOATS, Maker, Problem
from ...registry import case, fixed_case, hook_case


def transposed(x: Pattern, perm: list[int]) -> Problem:
    return Problem(
        {"x": x, "perm": perm},
        tuple(x.shape[axis] for axis in perm),
        lambda *i: x.at(*(i[axis] for axis in np.argsort(perm))),
        reaches=lambda *i: tuple(i[axis] for axis in perm),
        kernel=("transpose", x, perm),
    )


@case("Transpose", "to-NCHW", dtypes=FLOATS)
def channels_first(make: Maker) -> Problem:
    side = make.pick(250, 10)
    return transposed(make.batch(side, side, 64), [0, 3, 1, 2])


@case("Transpose", "to-NHWC", dtypes=FLOATS)
def channels_last(make: Maker) -> Problem:
    side = make.pick(250, 10)
    return transposed(make.batch(64, side, side), [0, 2, 3, 1])


@case("Transpose", "odd-matrix")
def odd_matrix(make: Maker) -> Problem:
    return transposed(make.batch(make.pick(50257, 257)), [1, 0])


@hook_case("Transpose", "odd-matrix", dtypes=("int8",))
def odd_matrix_of_bytes(make: Maker) -> Problem:
    return replace(odd_matrix(make), kernel=())  # Without TensorFlow, only floats are checked.


@case("Transpose", "rows")
def whole_rows(make: Maker) -> Problem:
    return transposed(make.batch(12, 40), [1, 0, 2])


@case("Transpose", "rank-9", dtypes=("int8",))
def many_axes(make: Maker) -> Problem:
    x, perm = make.batch(2, 2, 2, 2, 2, 2, 3, 5), [0, 2, 1, 4, 3, 6, 5, 8, 7]
    shape = tuple(x.shape[axis] for axis in perm)
    return Problem({"x": x, "perm": perm}, shape, lambda *i: x.at(*(i[axis] for axis in perm)))


@hook_case("ConjugateTranspose")
def conjugate_transpose(make: Maker) -> Problem:
    x = make.batch(5, 64)
    shape = (5, x.shape[0], 64)
    return Problem({"x": x, "perm": [1, 0, 2]}, shape, lambda i, j, k: x.at(j, i, k))


@fixed_case("ConjugateTranspose", "rank-1", dtype="complex64", shape=[300])
@fixed_case("ConjugateTranspose", "rank-9", dtype="complex64", shape=[2] * 9)
def conjugate_of_rank(draw: Arrays, shape: list[int]) -> Call:
    x = (draw.normal(*shape) * (1 + 2j)).astype(draw.dtype)
    return Call({"x": x, "perm": list(range(x.ndim))[::-1]})
