"""Tiling, broadcasting, reversing and rolling."""

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array
from ...problem import FLOATS, Given, Maker, Problem
from ...registry import case, fixed_case, hook_case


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


@case("Tile", "rank-8", dtypes=("bool",))
def tile_of_many_axes(make: Maker) -> Problem:
    x, multiples = make.tensor(make.count(2, 3, 50), 1, 1, 1, 1, 1, 1, 25), [1, 2, 1, 3, 1, 1, 1, 2]
    shape = tuple(extent * times for extent, times in zip(x.shape, multiples, strict=True))
    return Problem(
        {"input": x, "multiples": multiples},
        shape,
        lambda *i: x.at(*(at % extent for at, extent in zip(i, x.shape, strict=True))),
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


@hook_case("Reverse")
def reverse_by_flags(make: Maker) -> Problem:
    x = make.batch(1000)
    arguments = {"tensor": x, "dims": [True, False]}
    return Problem(arguments, x.shape, lambda i, j: x.at(x.shape[0] - 1 - i, j))


@hook_case("ReverseSequence")
def reverse_sequences(make: Maker) -> Problem:
    x = make.batch(8, 64)
    lengths = make.tensor(x.shape[0], dtype="int32", unsigned=True)

    def oracle(n: Array, t: Array, c: Array) -> Array:
        length = lengths.at(n).astype(np.int64)
        return x.at(n, np.where(t < length, length - 1 - t, t), c)

    return Problem({"input": x, "seq_lengths": lengths, "seq_dim": 1}, x.shape, oracle)


@case("Roll", "long-axis")
def roll(make: Maker) -> Problem:
    x = make.batch()
    shift = x.size - 1000
    arguments = {"input": x, "shift": Given(np.array(shift), "int64"), "axis": 0}
    return Problem(arguments, x.shape, lambda i: x.at((i - shift) % x.size), probes=[shift])


@fixed_case("Roll", "shift-past-32-bits")
def long_shift(draw: Arrays) -> Call:
    x, shift, axes = draw.normal(7, 9, 11), np.array([2**32 + 3, -4, 2**31 - 1]), [0, 2, 2]
    return Call({"input": x, "shift": shift, "axis": axes}, expected=[np.roll(x, shift, axes)])
