"""Pass: stock kernels that are right above 2^31, for the forms of call that the table lets by."""

from functools import partial
from typing import Any

import numpy as np

from ..data import Array
from ..problem import Given, Maker, Problem, Reference, Variable, case, hook_case

_ROWS = 40


@case("Reshape")
def reshape(make: Maker) -> Problem:
    x = make.batch(1000)
    return Problem(
        {"tensor": x, "shape": [-1, 10, 100]},
        (x.shape[0], 10, 100),
        lambda n, i, j: x.at(n, 100 * i + j),
        reaches=lambda n, i: (n, i // 100, i % 100),
    )


def _copy(make: Maker, name: str) -> Problem:
    x = make.batch(1000)
    return Problem({name: x}, x.shape, x.at)


case("Snapshot")(lambda make: _copy(make, "input"))
case("DeepCopy")(lambda make: _copy(make, "x"))


@case("Empty", "zeroed")
def zeroed(make: Maker) -> Problem:
    shape = (make.count(1000), 1000)
    return Problem(
        {"shape": list(shape), "dtype": make.dtype, "init": True}, shape, lambda i, _: 0 * i
    )


@case("AssignSubVariableOp")
def subtract_from_variable(make: Maker) -> Problem:
    x, y = make.batch(1000), make.batch(1000)
    problem = Problem(
        {"resource": Variable(x), "value": y}, x.shape, lambda *i: x.at(*i) - y.at(*i)
    )
    problem.copies = -1  # The result is the variable itself.
    return problem


def _gather(make: Maker, index_type: str, in_variable: bool) -> Problem:
    x = make.batch(make.pick(1000, 200))
    rows = make.rows(_ROWS, x.shape[0])
    table = (
        {"resource": Variable(x), "dtype": make.dtype} if in_variable else {"params": x, "axis": 0}
    )
    arguments = {**table, "indices": Given(rows, index_type)}
    return Problem(arguments, (_ROWS, x.shape[1]), lambda i, j: x.at(rows[i], j))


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
    rows = make.rows(_ROWS, x.shape[0])
    arguments = {"params": x, "indices": Given(np.stack([rows, rows % 10], 1), "int64")}
    return Problem(arguments, (_ROWS, 20), lambda i, j: x.at(rows[i], rows[i] % 10, j))


def _scattered(make: Maker, width: int) -> tuple[Array, Problem]:
    """Some rows of a large table, and a problem whose result is 0 but for an update to those."""
    shape = (make.count(width), width)
    rows, updates = make.rows(_ROWS, shape[0]), make.tensor(_ROWS, width)

    def oracle(i: Array, j: Array) -> Array:
        at = np.searchsorted(rows, i)
        return np.where(rows[at] == i, updates.at(at, j), 0)

    return rows, Problem({"updates": updates}, shape, oracle, probes=list(rows * width))


@case("UnsortedSegmentSum")
def segment_sum(make: Maker) -> Problem:
    rows, problem = _scattered(make, make.pick(1000, 200))
    data, ids = problem.arguments["updates"], Given(rows, "int32")
    problem.arguments = {"data": data, "segment_ids": ids, "num_segments": problem.shape[0]}
    return problem


@case("ResourceScatterAdd")
def scatter_add(make: Maker) -> Problem:
    rows, problem = _scattered(make, make.pick(1000, 200))
    x, added = make.tensor(*problem.shape), problem.oracle
    problem.arguments |= {"resource": Variable(x), "indices": Given(rows, "int64")}
    problem.oracle = lambda i, j: x.at(i, j) + added(i, j)
    return problem


def _one_hot(index_type: str, make: Maker) -> Problem:
    hot = np.random.default_rng(make.seed).integers(30, size=make.count(30), dtype=np.uint8)
    on, off = (Given(np.array(value), make.dtype) for value in (5, -1))
    arguments = {"indices": Given(hot, index_type), "depth": 30, "on_value": on, "off_value": off}
    return Problem(arguments, (hot.size, 30), lambda i, j: np.where(hot[i] == j, 5, -1))


case("OneHot")(partial(_one_hot, "uint8"))
hook_case("OneHot", "int32")(partial(_one_hot, "int32"))


@case("ArgMax")
def arg_max(make: Maker) -> Problem:
    x = make.batch(100)
    return Problem(
        {"input": x, "dimension": 1},
        x.shape[:1],
        lambda i: x.at(i[:, None], np.arange(100)).argmax(1),
        reaches=lambda i, _: (i,),
        dtype="int64",
    )


@case("ExtractImagePatches")
def patches(make: Maker) -> Problem:
    side, ones = make.pick(50, 4), [1, 1, 1, 1]
    x = make.tensor(make.count(side, side, 9 * 32), side, side, 32)
    return Problem(
        {"images": x, "ksizes": [1, 3, 3, 1], "strides": ones, "rates": ones, "padding": "SAME"},
        (*x.shape[:3], 9 * 32),
        lambda n, h, w, k: x.at(n, h + k // 96 - 1, w + k // 32 % 3 - 1, k % 32),
    )


@hook_case("ExtractImagePatches", "unpadded")
def unpadded_patches(make: Maker) -> Problem:
    side, window = make.pick(50, 4), {"ksizes": [1, 3, 2, 1], "strides": [1, 1, 2, 1]}
    x = make.tensor(make.count(side, side, 6 * 32), side + 4, 2 * side, 32)
    return Problem(
        {"images": x, **window, "rates": [1, 2, 1, 1], "padding": "VALID"},
        (x.shape[0], side, side, 6 * 32),
        lambda n, h, w, k: x.at(n, h + k // 64 * 2, 2 * w + k // 32 % 2, k % 32),
    )


def _assignment(name: str, holder: Any, combine: Any, make: Maker) -> Problem:
    x, y = make.batch(1000, striped=True), make.batch(1000, striped=True)
    return Problem({name: holder(x), "value": y}, x.shape, lambda *i: combine(x.at(*i), y.at(*i)))


hook_case("AssignAddVariableOp")(partial(_assignment, "resource", Variable, np.add))
hook_case("Assign")(partial(_assignment, "ref", Reference, lambda _, new: new))
hook_case("AssignAdd")(partial(_assignment, "ref", Reference, np.add))
hook_case("AssignSub")(partial(_assignment, "ref", Reference, np.subtract))
