"""Gathers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...comparison import Arrays, Call
from ...data import Pattern
from ...problem import Given, Maker, Problem, Variable
from ...registry import case, fixed_case
from ..shared import tables

_INT32_MAX = 2**31 - 1


def _gather(make: Maker, index_type: str, in_variable: bool) -> Problem:
    x = make.batch(make.pick(1000, 200))
    rows = make.rows(tables.ROWS, x.shape[0])
    table = (
        {"resource": Variable(x), "dtype": make.dtype} if in_variable else {"params": x, "axis": 0}
    )
    arguments = {**table, "indices": Given(rows, index_type)}
    return Problem(arguments, (tables.ROWS, x.shape[1]), lambda i, j: x.at(rows[i], j))


case("GatherV2", "int32")(lambda make: _gather(make, "int32", False))
case("GatherV2", "int64")(lambda make: _gather(make, "int64", False))
case("ResourceGather", "int64")(lambda make: _gather(make, "int64", True))


@case("GatherV2", "large-output")
def gather_many(make: Maker) -> Problem:
    x = make.tensor(17, 1000)
    rows = np.random.default_rng(make.seed).integers(17, size=make.count(1000))
    arguments = {"params": x, "indices": Given(rows, "int32"), "axis": 0}
    return Problem(arguments, (rows.size, 1000), lambda i, j: x.at(rows[i], j))


@case("GatherNd")
def gather_nd(make: Maker) -> Problem:
    x = make.batch(10, 20)
    rows = make.rows(tables.ROWS, x.shape[0])
    arguments = {"params": x, "indices": Given(np.stack([rows, rows % 10], 1), "int64")}
    return Problem(arguments, (tables.ROWS, 20), lambda i, j: x.at(rows[i], rows[i] % 10, j))


def _gather_odd_rows(
    make: Maker, table: Callable[[Pattern], dict[str, Any]], nd: bool = False
) -> Problem:
    x = tables.with_odd_rows(make)
    rows = make.rows(tables.ROWS, x.shape[0])
    arguments = {**table(x), "indices": Given(rows[:, None] if nd else rows, "int32")}
    return Problem(arguments, (tables.ROWS, tables.ODD_WIDTH), lambda i, j: x.at(rows[i], j))


def _in_variable(x: Pattern) -> dict[str, Any]:
    return {"resource": Variable(x), "dtype": x.dtype}


case("Gather", "int32", dtypes=("bool",))(partial(_gather_odd_rows, table=lambda x: {"params": x}))
case("GatherV2", "odd-rows", dtypes=("bool",))(
    partial(_gather_odd_rows, table=lambda x: {"params": x, "axis": 0})
)
case("ResourceGather", "int32")(partial(_gather_odd_rows, table=_in_variable))
case("GatherNd", "int32")(partial(_gather_odd_rows, table=lambda x: {"params": x}, nd=True))
case("ResourceGatherNd", "int32")(partial(_gather_odd_rows, table=_in_variable, nd=True))


@case("GatherV2", "batched", dtypes=("bool",))
def gather_batched(make: Maker) -> Problem:
    x = make.batch(9, make.pick(1001, 11))
    rows = np.random.default_rng(make.seed).integers(9, size=x.shape[0])
    rows[-1] = 8
    return Problem(
        {"params": x, "indices": Given(rows[:, None], "int32"), "axis": 1, "batch_dims": 1},
        (x.shape[0], 1, x.shape[2]),
        lambda n, _, j: x.at(n, rows[n], j),
    )


@case("GatherV2", "long-axis", dtypes=("bool",))
def gather_from_long_axis(make: Maker) -> Problem:
    x = make.batch()
    rows = make.rows(tables.ROWS, min(x.size, _INT32_MAX))
    arguments = {"params": x, "indices": Given(rows, "int32"), "axis": 0}
    return Problem(arguments, (tables.ROWS,), lambda i: x.at(rows[i]))


@fixed_case("GatherV2", "inner-axis", batch_dims=0)
@fixed_case("GatherV2", "inner-axis-batched", batch_dims=1)
def inner_axis(draw: Arrays, batch_dims: int) -> Call:
    indices = draw.distinct(12, among=13, dtype="int64").reshape(4, 3)
    return Call(
        {
            "params": draw.normal(4, 5, 13, 6),
            "indices": indices,
            "axis": 2,
            "batch_dims": batch_dims,
        }
    )


@fixed_case("GatherNd", "three-coordinates")
def three_coordinates(draw: Arrays) -> Call:
    indices = np.stack([draw.distinct(5, among=side, dtype="int64") for side in (6, 7, 8)], axis=1)
    return Call({"params": draw.normal(6, 7, 8, 3), "indices": indices})
