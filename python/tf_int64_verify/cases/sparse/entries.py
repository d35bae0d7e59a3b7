"""Sparse tensors with so many entries that their indices are large."""

from functools import partial
from typing import Any

import numpy as np

from ...data import Array, Pattern
from ...problem import Given, Maker, Output, Problem
from ..shared.by_sample import case_with_elements
from ..shared.empty import integers

_SIDE, _RANK = 10, 2
_SHAPE = integers([_SIDE] * _RANK)
_case = partial(case_with_elements, variant="many-entries", dtypes=("int8",))


def _entries(make: Maker, **options: Any) -> tuple[Pattern, Pattern]:
    """Most are at the origin."""
    indices = make.batch(_RANK, dtype="int64", unsigned=True, striped=True, **options)
    return indices, make.tensor(indices.shape[0])


def _from_row(indices: Pattern, row: int) -> Array:
    """The numbers of the entries in that row or a later one."""
    period = indices.period()
    is_kept, done, kept = np.tile(period, _RANK)[::_RANK] >= row, 0, []
    for run in indices.stripes():
        first, done = max(run.start // _RANK, done), run.stop // _RANK
        kept.append(first + np.flatnonzero(np.resize(np.roll(is_kept, -first), done - first)))
    return np.concatenate(kept)


@_case("SparseReshape")
def flat_indices(make: Maker) -> Problem:
    indices, _ = _entries(make)
    return Problem(
        {"input_indices": indices, "input_shape": _SHAPE, "new_shape": integers([-1])},
        (indices.shape[0], 1),
        lambda n, _: _SIDE * indices.at(n, 0) + indices.at(n, 1),
        dtype="int64",
        mostly_zero=True,
    )


@_case("SparseSlice")
def values_of_last_rows(make: Maker) -> Problem:
    indices, values = _entries(make)
    kept = _from_row(indices, 7)
    arguments = {"indices": indices, "values": values, "shape": _SHAPE, "size": _SHAPE}
    arguments |= {"start": integers([7, 0])}
    return Problem(arguments, kept.shape, lambda i: values.at(kept[i]), output=1)


@_case("SparseSplit")
def values_of_second_half(make: Maker) -> Problem:
    indices, values = _entries(make)
    kept = _from_row(indices, _SIDE // 2)
    arguments = {"indices": indices, "values": values, "shape": _SHAPE}
    halves = {"split_dim": 0, "num_split": 2}
    return Problem(arguments | halves, kept.shape, lambda i: values.at(kept[i]), output=3, copies=1)


@case_with_elements("SparseSliceGrad", "many-entries", dtypes=("float32",))
def gradient_of_a_diagonal(make: Maker) -> Problem:
    indices, values = _entries(make)
    steps = np.arange(_SIDE - 1)
    arguments = {
        "backprop_val_grad": Given(steps + 1, make.dtype),
        "input_indices": indices,
        "input_start": integers([1, 1]),
        "output_indices": integers(np.stack([steps, steps], 1)),
    }

    def oracle(n: Array) -> Array:
        return np.where(indices.at(n, 0) == indices.at(n, 1), indices.at(n, 0), 0)

    return Problem(arguments, values.shape, oracle, mostly_zero=True)


@_case("SparseReorder")
def first_entries_go_last(make: Maker) -> Problem:
    """All others are at the origin, and keep their order."""
    count, moved = make.count(_RANK), np.arange(_SIDE - 1)
    falling_rows = {
        "sparse_indices": integers(np.stack([moved, 0 * moved], 1)),
        "output_shape": integers([count, _RANK]),
        "sparse_values": integers(_SIDE - 1 - moved),
        "default_value": integers(0),
    }
    values = make.tensor(count)
    indices = Output("SparseToDense", falling_rows)

    def oracle(n: Array) -> Array:
        return values.at(np.where(n < count - moved.size, n + moved.size, count - 1 - n))

    arguments = {"input_indices": indices, "input_values": values, "input_shape": _SHAPE}
    return Problem(arguments, values.shape, oracle, unseen=count * _RANK, output=1, copies=4)


@_case("SparseConcat")
def before_one_entry(make: Maker) -> Problem:
    indices, values = _entries(make)
    arguments = {
        "indices": [indices, integers([[0, 0]])],
        "values": [values, Given(np.array([0]), make.dtype)],
        "shapes": [_SHAPE] * 2,
        "concat_dim": 0,
    }
    return Problem(arguments, (values.size + 1,), values.at, output=1, copies=1)


def _filled(is_ragged: bool, make: Maker) -> Problem:
    """The result has an int64 for each row, and the host holds a copy."""
    count = make.count(1 if is_ragged else _RANK)
    rows, values = make.rows(8, count), Given(np.arange(1, 9), make.dtype)
    if is_ragged:
        arguments = {"value_rowids": integers(rows), "nrows": integers(count)}
    else:
        places = np.stack([rows, rows % _SIDE], 1)
        arguments = {"indices": integers(places), "dense_shape": integers([count, _SIDE])}

    def oracle(n: Array) -> Array:
        return np.where(np.isin(n, rows), np.searchsorted(rows, n) + 1, -1)

    arguments |= {"values": values, "default_value": Given(np.array(-1), make.dtype)}
    unseen = count * (1 if is_ragged else _RANK)
    return Problem(
        arguments, (count,), oracle, unseen=unseen, probes=list(rows), output=1, copies=50
    )


_case("SparseFillEmptyRows")(partial(_filled, False))
_case("RaggedFillEmptyRows")(partial(_filled, True))
