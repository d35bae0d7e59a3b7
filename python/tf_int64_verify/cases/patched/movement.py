"""Ops that move data: joins and splits, gathers and scatters, and rearrangements."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...data import Array, Pattern
from ...problem import SIZES, Given, Maker, Problem, Reference, Variable, case, hook_case

_BOOL, _BYTE = ("bool",), ("int8",)
_ROWS = 40
_INT32_MAX = 2**31 - 1
# Gathers move an even row in vectors, which would keep their offsets small.
_ODD_WIDTH = 201


@case("Transpose", "rank-9", _BYTE)
def transpose(make: Maker) -> Problem:
    x, perm = make.batch(2, 2, 2, 2, 2, 2, 3, 5), [0, 2, 1, 4, 3, 6, 5, 8, 7]
    shape = tuple(x.shape[axis] for axis in perm)
    return Problem({"x": x, "perm": perm}, shape, lambda *i: x.at(*(i[axis] for axis in perm)))


@case("Tile", "rank-8", _BOOL)
def tile(make: Maker) -> Problem:
    x, multiples = make.tensor(make.count(2, 3, 50), 1, 1, 1, 1, 1, 1, 25), [1, 2, 1, 3, 1, 1, 1, 2]
    shape = tuple(extent * times for extent, times in zip(x.shape, multiples, strict=True))
    return Problem(
        {"input": x, "multiples": multiples},
        shape,
        lambda *i: x.at(*(at % extent for at, extent in zip(i, x.shape, strict=True))),
    )


@case("Pack", "many", _BOOL)
def pack_many(make: Maker) -> Problem:
    x, y = make.tensor(make.count(16)), make.tensor(make.count(16))
    return Problem(
        {"values": [x, y] * 8, "axis": 0},
        (16, x.size),
        lambda n, i: np.where(n % 2, y.at(i), x.at(i)),
    )


@case("ConcatV2", "many-unequal", _BYTE)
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


@case("Unpack", dtypes=_BOOL)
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


def _table(make: Maker) -> Pattern:
    """Where it is over a power of two, so is the start of its last row."""
    return make.tensor(make.count(_ODD_WIDTH) + (make.size != "under-2^31"), _ODD_WIDTH)


def _gather(make: Maker, table: Callable[[Pattern], dict[str, Any]], nd: bool = False) -> Problem:
    x = _table(make)
    rows = make.rows(_ROWS, x.shape[0])
    arguments = {**table(x), "indices": Given(rows[:, None] if nd else rows, "int32")}
    return Problem(arguments, (_ROWS, _ODD_WIDTH), lambda i, j: x.at(rows[i], j))


def _in_variable(x: Pattern) -> dict[str, Any]:
    return {"resource": Variable(x), "dtype": x.dtype}


case("Gather", "int32", _BOOL)(partial(_gather, table=lambda x: {"params": x}))
case("GatherV2", "odd-rows", _BOOL)(partial(_gather, table=lambda x: {"params": x, "axis": 0}))
case("ResourceGather", "int32")(partial(_gather, table=_in_variable))
case("GatherNd", "int32")(partial(_gather, table=lambda x: {"params": x}, nd=True))
case("ResourceGatherNd", "int32")(partial(_gather, table=_in_variable, nd=True))


@case("GatherV2", "batched", _BOOL)
def gather_batched(make: Maker) -> Problem:
    x = make.batch(9, make.pick(1001, 11))
    rows = np.random.default_rng(make.seed).integers(9, size=x.shape[0])
    rows[-1] = 8
    return Problem(
        {"params": x, "indices": Given(rows[:, None], "int32"), "axis": 1, "batch_dims": 1},
        (x.shape[0], 1, x.shape[2]),
        lambda n, _, j: x.at(n, rows[n], j),
    )


@case("GatherV2", "long-axis", _BOOL)
def gather_from_long_axis(make: Maker) -> Problem:
    x = make.batch()
    rows = make.rows(_ROWS, min(x.size, _INT32_MAX))
    arguments = {"params": x, "indices": Given(rows, "int32"), "axis": 0}
    return Problem(arguments, (_ROWS,), lambda i: x.at(rows[i]))


def _scatter(
    combine: Callable[[Array, Array], Array], table: str, make: Maker, scalar: bool = False
) -> Problem:
    """Updates some rows of a large table, which is the op's argument of that name."""
    x = _table(make)
    rows, updates = make.rows(_ROWS, x.shape[0]), make.tensor(_ROWS, _ODD_WIDTH)
    tables = {"resource": Variable(x), "ref": Variable(x), "shape": list(x.shape)}
    arguments = {
        table: tables.get(table, x),
        "indices": Given(rows if table == "resource" else rows[:, None], "int32"),
        "updates": Given(np.array(2), make.dtype) if scalar else updates,
    }

    def oracle(i: Array, j: Array) -> Array:
        at, old = np.searchsorted(rows, i), x.at(i, j) * (table != "shape")
        return np.where(
            rows[at] == i, combine(old, np.array(2) if scalar else updates.at(at, j)), old
        )

    return Problem(arguments, x.shape, oracle, probes=list(rows * _ODD_WIDTH))


_COMBINE: dict[str, Callable[[Array, Array], Array]] = {
    "Update": lambda _, new: new,
    "Add": np.add,
    "Sub": np.subtract,
    "Min": np.minimum,
    "Max": np.maximum,
}
for _name, _combine in _COMBINE.items():
    case(f"ResourceScatter{_name}", "int32")(partial(_scatter, _combine, "resource"))
    case(f"ResourceScatterNd{_name}", "int32")(partial(_scatter, _combine, "ref"))
case("ResourceScatterMul", "int32")(partial(_scatter, np.multiply, "resource"))
case("ResourceScatterDiv", "scalar")(partial(_scatter, np.divide, "resource", scalar=True))
case("ScatterNd", "int32")(partial(_scatter, np.add, "shape"))
case("TensorScatterAdd", "int32", ("float32",))(partial(_scatter, np.add, "tensor"))


@case("ScatterNd", "through-host", _BYTE)
def scatter_integers(make: Maker) -> Problem:
    shape = (make.count(100), 100)
    rows, updates = make.rows(_ROWS, shape[0]), make.tensor(_ROWS)
    indices = Given(np.stack([rows, np.full(_ROWS, 99)], 1), "int32")

    def oracle(i: Array, j: Array) -> Array:
        at = np.searchsorted(rows, i)
        return np.where((rows[at] == i) & (j == 99), updates.at(at), 0)

    arguments = {"indices": indices, "updates": updates, "shape": list(shape)}
    return Problem(arguments, shape, oracle, probes=list(rows * 100 + 99), copies=1)


def _inplace(combine: Callable[[Array, Array], Array], make: Maker) -> Problem:
    x, v = make.batch(1000), make.batch(1000)
    rows = np.arange(x.shape[0])[::-1]
    return Problem(
        {"x": x, "i": Given(rows, "int32"), "v": v},
        x.shape,
        lambda i, j: combine(x.at(i, j), v.at(rows[i], j)),
        copies=-1,  # The result is x itself.
    )


case("InplaceUpdate", dtypes=_BOOL)(partial(_inplace, _COMBINE["Update"]))
case("InplaceAdd")(partial(_inplace, np.add))
case("InplaceSub")(partial(_inplace, np.subtract))


@case("DynamicStitch")
def stitch(make: Maker) -> Problem:
    x = make.batch(make.pick(10**7 + 1, 1000))  # XLA compiles a slice for each row.
    rows = np.arange(x.shape[0])[::-1]
    arguments = {"indices": [Given(rows, "int32")], "data": [x]}
    return Problem(arguments, x.shape, lambda i, j: x.at(rows[i], j))


class _SortedRows(Pattern):
    """Its period is cut to whole rows. Their length must be odd, so that a wrap shows."""

    def period(self) -> Array:
        numbers, length = super().period(), self.shape[-1]
        return np.sort(numbers[: numbers.size // length * length].reshape(-1, length)).ravel()


def _bound(goes_right: Callable[[Array, Array], Array], make: Maker) -> Problem:
    # The oracle bisects. Rows of 2^k - 1 elements always have a middle one.
    steps = make.pick(12, 6)
    rows = make.count(2**steps - 1) + 8 * (make.size != "under-2^31")
    values = make.tensor(rows, 4)
    x = _SortedRows((rows, 2**steps - 1), make.dtype, values.seed + 1)

    def oracle(i: Array, j: Array) -> Array:
        first = np.zeros_like(i)
        for half in 2 ** np.arange(steps)[::-1]:
            first += half * goes_right(x.at(i, first + half - 1), values.at(i, j))
        return first

    return Problem({"sorted_inputs": x, "values": values}, values.shape, oracle, dtype="int32")


case("UpperBound", dtypes=_BYTE)(partial(_bound, np.less_equal))
case("LowerBound", dtypes=_BYTE)(partial(_bound, np.less))


@case("Roll", "long-axis")
def roll(make: Maker) -> Problem:
    x = make.batch()
    shift = x.size - 1000
    arguments = {"input": x, "shift": Given(np.array(shift), "int64"), "axis": 0}
    return Problem(arguments, x.shape, lambda i: x.at((i - shift) % x.size), probes=[shift])


def _depth_to_space(layout: str, make: Maker) -> Problem:
    side = make.pick(100, 5)
    arguments = {"block_size": 2, "data_format": layout}
    if layout == "NCHW":
        x = make.batch(12, side, side)
        return Problem(
            {"input": x, **arguments},
            (x.shape[0], 3, 2 * side, 2 * side),
            lambda n, c, h, w: x.at(n, h % 2 * 6 + w % 2 * 3 + c, h // 2, w // 2),
        )
    x = make.batch(side, side, 12)
    return Problem(
        {"input": x, **arguments},
        (x.shape[0], 2 * side, 2 * side, 3),
        lambda n, h, w, c: x.at(n, h // 2, w // 2, h % 2 * 6 + w % 2 * 3 + c),
    )


def _space_to_depth(layout: str, make: Maker) -> Problem:
    side = make.pick(100, 5)
    arguments = {"block_size": 2, "data_format": layout}
    if layout == "NCHW":
        x = make.batch(3, 2 * side, 2 * side, unsigned=True)
        return Problem(
            {"input": x, **arguments},
            (x.shape[0], 12, side, side),
            lambda n, c, h, w: x.at(n, c % 3, 2 * h + c // 6, 2 * w + c // 3 % 2),
        )
    x = make.batch(2 * side, 2 * side, 3, unsigned=True)
    return Problem(
        {"input": x, **arguments},
        (x.shape[0], side, side, 12),
        lambda n, h, w, c: x.at(n, 2 * h + c // 6, 2 * w + c // 3 % 2, c % 3),
    )


for _layout in ("NHWC", "NCHW"):
    case("DepthToSpace", _layout)(partial(_depth_to_space, _layout))
    case("SpaceToDepth", _layout, ("uint8",))(partial(_space_to_depth, _layout))


@case("SpaceToBatchND")
def space_to_batch(make: Maker) -> Problem:
    batch = make.count(100, 8)
    x = make.tensor(batch, 97, 8)
    return Problem(
        {"input": x, "block_shape": [2], "paddings": [[1, 2]]},
        (2 * batch, 50, 8),
        lambda n, i, c: x.at(n % batch, 2 * i + n // batch - 1, c),
    )


@case("BatchToSpaceND")
def batch_to_space(make: Maker) -> Problem:
    batch = make.count(100, 8)
    x = make.tensor(2 * batch, 50, 8)
    return Problem(
        {"input": x, "block_shape": [2], "crops": [[1, 2]]},
        (batch, 97, 8),
        lambda n, i, c: x.at((i + 1) % 2 * batch + n, (i + 1) // 2, c),
    )


@case("Diag")
def diagonal(make: Maker) -> Problem:
    side = math.isqrt(SIZES[make.size]) + (make.size != "under-2^31")
    x = make.tensor(side)
    return Problem(
        {"diagonal": x},
        (side, side),
        lambda i, j: np.where(i == j, x.at(i), 0),
        probes=[i * (side + 1) for i in range(0, side, 1000)],
    )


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


case("Pad", "wide-int32", _BYTE)(partial(_pad, "int32"))
case("Pad", "wide-int64", _BYTE)(partial(_pad, "int64"))


def _scatter_to_reference(
    combine: Callable[[Array, Array], Array], nd: bool, make: Maker
) -> Problem:
    problem = _scatter(combine, "ref" if nd else "resource", make, scalar=combine is np.divide)
    problem.arguments["ref"] = Reference(problem.arguments.pop("ref" if nd else "resource").initial)
    return problem


for _name, _combine in (_COMBINE | {"Mul": np.multiply, "Div": np.divide}).items():
    hook_case(f"Scatter{_name}")(partial(_scatter_to_reference, _combine, False))
for _name, _combine in _COMBINE.items():
    hook_case(f"ScatterNd{_name}")(partial(_scatter_to_reference, _combine, True))
    if _name != "Add":
        hook_case(f"TensorScatter{_name}", dtypes=("float32",))(
            partial(_scatter, _combine, "tensor")
        )
hook_case("ScatterNdNonAliasingAdd")(partial(_scatter, np.add, "input"))
