"""Joining and splitting."""

from functools import partial
from typing import Any

import numpy as np

from ...comparison import Arrays, Call
from ...problem import Maker, Problem
from ...registry import case, fixed_case, hook_case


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


@hook_case("Concat")
def concat_with_axis_first(make: Maker) -> Problem:
    x = make.tensor(make.count(1000), 300)
    y = make.tensor(x.shape[0], 700)
    return Problem(
        {"concat_dim": 1, "values": [x, y]},
        (x.shape[0], 1000),
        lambda i, j: x.at(i, j) + y.at(i, j - 300),
    )


@hook_case("_ParallelConcatUpdate")
def update_row(make: Maker) -> Problem:
    x = make.batch(1000)
    row, last = make.tensor(1, 1000), x.shape[0] - 1
    return Problem(
        {"value": x, "update": row, "loc": last},
        x.shape,
        lambda i, j: np.where(i == last, row.at(0, j), x.at(i, j)),
    )


@case("Pack", "many", dtypes=("bool",))
def pack_many(make: Maker) -> Problem:
    x, y = make.tensor(make.count(16)), make.tensor(make.count(16))
    return Problem(
        {"values": [x, y] * 8, "axis": 0},
        (16, x.size),
        lambda n, i: np.where(n % 2, y.at(i), x.at(i)),
    )


@case("ConcatV2", "many-unequal", dtypes=("int8",))
def concat_many(make: Maker) -> Problem:
    pair = make.count(8)
    x, y = make.tensor(pair - 100), make.tensor(100)
    return Problem(
        {"values": [x, y] * 8, "axis": 0},
        (8 * pair,),
        lambda i: x.at(i % pair) + y.at(i % pair - x.size),
    )


def _last_columns(
    make: Maker, widths: list[int], arguments: dict[str, Any], copies: int = 1
) -> Problem:
    x, start = make.batch(sum(widths)), sum(widths[:-1])
    return Problem(
        {"value": x, "axis": 1, "num_split": len(widths), **arguments},
        (x.shape[0], widths[-1]),
        lambda i, j: x.at(i, j + start),
        reaches=lambda i, j: (i, j - start),
        copies=copies,
        output=len(widths) - 1,
    )


def _split_v(widths: list[int], make: Maker, copies: int = 1) -> Problem:
    return _last_columns(make, widths, {"size_splits": widths}, copies)


case("Split")(lambda make: _last_columns(make, [25] * 8, {}))
case("SplitV", "two")(partial(_split_v, [8, 192], copies=0))
case("SplitV", "many-equal")(partial(_split_v, [12] * 17))
case("SplitV", "many-unequal")(partial(_split_v, list(range(10, 27))))


@case("Unpack", dtypes=("bool",))
def unpack(make: Maker) -> Problem:
    x = make.batch(2, 100)
    return Problem(
        {"value": x, "num": 2, "axis": 1},
        (x.shape[0], 100),
        lambda i, j: x.at(i, 1, j),
        reaches=lambda i, _, j: (i, j),
        copies=1,
        output=1,
    )


@fixed_case("ConcatV2", "many-equal")
def concat_of_equals(draw: Arrays) -> Call:
    return Call({"values": list(draw.normal(20, 7, 3)), "axis": 1})


@fixed_case("SplitV", "int8-sizes", size_type="int8")
@fixed_case("SplitV", "int32-sizes", size_type="int32")
@fixed_case("SplitV", "int64-sizes", size_type="int64")
def split_by_sizes(draw: Arrays, size_type: str) -> Call:
    """The last offsets pass the range of int8."""
    x, sizes = draw.normal(3, 150, 5), np.array([*range(17), -1], size_type)
    arguments = {"value": x, "size_splits": sizes, "axis": 1, "num_split": sizes.size}
    return Call(arguments, expected=np.split(x, np.cumsum(range(17)), axis=1))


@fixed_case("Split", "empty-long-axis")
def empty_halves(draw: Arrays) -> Call:
    arguments = {"value": draw.normal(0, 2**33), "axis": 1, "num_split": 2}
    return Call(arguments, expected=[np.zeros((0, 2**32))] * 2)


@fixed_case("SplitV", "empty-long-axis")
def empty_parts(draw: Arrays) -> Call:
    x, sizes = draw.normal(0, 2**32 + 9), np.array([4, -1], "int32")
    arguments = {"value": x, "size_splits": sizes, "axis": 1, "num_split": 2}
    return Call(arguments, expected=np.split(x, [4], axis=1))
