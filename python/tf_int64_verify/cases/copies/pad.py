"""Padding with a constant, and by mirroring."""

from functools import partial

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array
from ...problem import Given, Maker, Problem
from ...registry import case, fixed_case

_INT32_MAX = 2**31 - 1


@case("PadV2")
def pad(make: Maker) -> Problem:
    rows = make.count(1024)
    x = make.tensor(rows - 3, 1000)
    arguments = {
        "input": x,
        "paddings": [[1, 2], [8, 16]],
        "constant_values": Given(np.array(9), make.dtype),
    }

    def oracle(i: np.ndarray, j: np.ndarray) -> np.ndarray:
        inside = (i >= 1) & (i < rows - 2) & (j >= 8) & (j < 1008)
        return np.where(inside, x.at(i - 1, j - 8), 9)

    return Problem(arguments, (rows, 1024), oracle, reaches=lambda i, j: (i + 1, j + 8))


@case("MirrorPad")
def mirror_pad(make: Maker) -> Problem:
    x = make.tensor(make.count(200), 180)
    return Problem(
        {"input": x, "paddings": [[0, 0], [8, 12]], "mode": "REFLECT"},
        (x.shape[0], 200),
        lambda i, j: x.at(i, 179 - abs(179 - abs(j - 8))),
    )


@case("MirrorPadGrad")
def mirror_pad_gradient(make: Maker) -> Problem:
    # The widest padding leaves the smallest result: each dimension folds in three.
    dy = make.batch(12, 24)

    def oracle(n: Array, i: Array, j: Array) -> Array:
        folds = [dy.at(n, h, w) for h in (3 - i, 4 + i, 11 - i) for w in (7 - j, 8 + j, 23 - j)]
        return sum(folds, np.zeros(n.shape))

    arguments = {"input": dy, "paddings": [[0, 0], [4, 4], [8, 8]], "mode": "SYMMETRIC"}
    return Problem(arguments, (dy.shape[0], 4, 8), oracle, copies=1)


def _pad(index_type: str, make: Maker) -> Problem:
    x = make.tensor(1, 1, 1000)
    total = make.count() - x.size * (make.size == "under-2^31")
    # Two int32 paddings whose sum needs more bits, or one int64 padding that does.
    before, after = (min(total // 2, _INT32_MAX),) * 2 if index_type == "int32" else (total, 0)
    paddings = Given(np.array([[0, 0], [0, 0], [before, after]]), index_type)
    return Problem(
        {"input": x, "paddings": paddings},
        (1, 1, before + x.size + after),
        lambda n, i, j: x.at(n, i, j - before),
        probes=[before, before + x.size],
    )


case("Pad", "wide-int32", dtypes=("int8",))(partial(_pad, "int32"))
case("Pad", "wide-int64", dtypes=("int8",))(partial(_pad, "int64"))


@fixed_case("Pad", "merged-axes")
def last_axis_only(draw: Arrays) -> Call:
    return Call(
        {"input": draw.normal(4, 5, 9), "paddings": np.array([[0, 0], [0, 0], [3, 1]], "int64")}
    )


@fixed_case("MirrorPad", "int64-paddings")
@fixed_case("MirrorPadGrad", "int64-paddings")
def mirror_by_int64(draw: Arrays) -> Call:
    x = draw.integers(2, 8, 7, 6, low=-99, high=99)
    paddings = np.array([[0, 0], [1, 2], [2, 0], [1, 1]], "int64")
    return Call({"input": x, "paddings": paddings, "mode": "REFLECT"})
