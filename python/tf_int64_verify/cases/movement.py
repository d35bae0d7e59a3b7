"""Strided copy."""

from dataclasses import replace

import numpy as np

from ..data import Pattern
from ..problem import FLOATS, Given, Maker, Problem, case, hook_case


def transposed(x: Pattern, perm: list[int]) -> Problem:
    return Problem(
        {"x": x, "perm": perm},
        tuple(x.shape[axis] for axis in perm),
        lambda *i: x.at(*(i[axis] for axis in np.argsort(perm))),
        reaches=lambda *i: tuple(i[axis] for axis in perm),
        kernel=("transpose", x, perm),
    )


@case("Transpose", "to-NCHW", FLOATS)
def channels_first(make: Maker) -> Problem:
    side = make.pick(250, 10)
    return transposed(make.batch(side, side, 64), [0, 3, 1, 2])


@case("Transpose", "to-NHWC", FLOATS)
def channels_last(make: Maker) -> Problem:
    side = make.pick(250, 10)
    return transposed(make.batch(64, side, side), [0, 2, 3, 1])


@case("Transpose", "odd-matrix")
def odd_matrix(make: Maker) -> Problem:
    return transposed(make.batch(make.pick(50257, 257)), [1, 0])


@hook_case("Transpose", "odd-matrix", ("int8",))
def odd_matrix_of_bytes(make: Maker) -> Problem:
    return replace(odd_matrix(make), kernel=())  # Without TensorFlow, only floats are checked.


@case("Transpose", "rows")
def whole_rows(make: Maker) -> Problem:
    return transposed(make.batch(12, 40), [1, 0, 2])


@case("Tile", dtypes=FLOATS)
def tile(make: Maker) -> Problem:
    rows, columns, multiples = make.pick(250, 5), make.pick(50, 3), [1, 1, 1, 5, 1]
    x = make.tensor(make.count(rows, columns, 5, 64), rows, columns, 1, 64)
    return Problem(
        {"input": x, "multiples": multiples},
        (*x.shape[:3], 5, 64),
        lambda n, h, w, _, c: x.at(n, h, w, 0, c),
        kernel=("tile", x, multiples),
    )


@case("BroadcastTo")
def broadcast(make: Maker) -> Problem:
    x = make.tensor(make.count(100, 24), 1, 24)
    shape = (x.shape[0], 100, 24)
    return Problem({"input": x, "shape": list(shape)}, shape, lambda n, _, c: x.at(n, 0, c))


@case("ReverseV2")
def reverse(make: Maker) -> Problem:
    x = make.batch(1000)
    last = x.shape[0] - 1
    return Problem(
        {"tensor": x, "axis": [0]},
        x.shape,
        lambda i, j: x.at(last - i, j),
        reaches=lambda i, j: (last - i, j),
    )


@case("ConcatV2")
def concat(make: Maker) -> Problem:
    rows = make.count(1000)
    x, y = make.tensor(rows, 600), make.tensor(rows, 400)
    return Problem(
        {"values": [x, y], "axis": 1}, (rows, 1000), lambda i, j: x.at(i, j) + y.at(i, j - 600)
    )


@case("Pack")
def pack(make: Maker) -> Problem:
    rows = make.count(2, 1000)
    x, y = make.tensor(rows, 1000), make.tensor(rows, 1000)
    return Problem(
        {"values": [x, y], "axis": 0},
        (2, rows, 1000),
        lambda n, i, j: np.where(n, y.at(i, j), x.at(i, j)),
    )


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


@case("Slice")
def slice_columns(make: Maker) -> Problem:
    x = make.batch(1000)
    return Problem(
        {"input": x, "begin": [0, 16], "size": [-1, 984]},
        (x.shape[0], 984),
        lambda i, j: x.at(i, j + 16),
        reaches=lambda i, j: (i, j - 16),
    )


@case("StridedSlice")
def strided_slice(make: Maker) -> Problem:
    x = make.batch(10, 104)
    last = x.shape[0] - 1
    index = {"begin": [0, 1], "end": [0, 10], "strides": [-1, 2], "begin_mask": 1, "end_mask": 1}
    return Problem(
        {"input": x, **index},
        (x.shape[0], 5, 104),
        lambda n, i, j: x.at(last - n, 2 * i + 1, j),
        reaches=lambda n, i, j: (last - n, i // 2, j),
    )


@case("StridedSliceGrad")
def strided_slice_gradient(make: Maker) -> Problem:
    shape = (make.count(10, 104), 10, 104)
    dy = make.tensor(shape[0], 5, 104)
    index = {"begin": [0, 1], "end": [shape[0], 10], "strides": [1, 2]}
    return Problem(
        {"shape": list(shape), "dy": dy, **index},
        shape,
        lambda n, i, j: i % 2 * dy.at(n, i // 2, j),
    )
