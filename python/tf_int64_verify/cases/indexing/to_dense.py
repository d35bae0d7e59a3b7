"""Dense tensors that are a constant but at given indices."""

from functools import partial

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array
from ...problem import Given, Maker, Problem
from ...registry import case, fixed_case, hook_case
from ..shared.sparse import sparse_tensor

_NONZEROS = 8
_WIDTH = 64


def _to_dense(make: Maker, index_type: str) -> Problem:
    shape = (make.count(_WIDTH), _WIDTH)
    rows = make.rows(_NONZEROS, shape[0])
    columns = _WIDTH - _NONZEROS + np.arange(_NONZEROS)
    values, default = make.tensor(_NONZEROS), 9

    def oracle(row: Array, column: Array) -> Array:
        entry = np.searchsorted(rows, row)
        return np.where(
            (rows[entry] == row) & (columns[entry] == column), values.at(entry), default
        )

    return Problem(
        {
            "sparse_indices": Given(np.stack([rows, columns], axis=1), index_type),
            "output_shape": Given(np.array(shape), index_type),
            "sparse_values": values,
            "default_value": Given(np.array(default), make.dtype),
        },
        shape,
        oracle,
        probes=list(rows * _WIDTH + columns),
    )


@case("SparseToDense", dtypes=("int8",))
def to_dense(make: Maker) -> Problem:
    return _to_dense(make, "int64")


@case("SparseToDense", "int32-indices", dtypes=("int8",))
def to_dense_by_int32(make: Maker) -> Problem:
    return _to_dense(make, "int32")


def _one_hot(index_type: str, make: Maker) -> Problem:
    hot = np.random.default_rng(make.seed).integers(30, size=make.count(30), dtype=np.uint8)
    on, off = (Given(np.array(value), make.dtype) for value in (5, -1))
    arguments = {"indices": Given(hot, index_type), "depth": 30, "on_value": on, "off_value": off}
    return Problem(arguments, (hot.size, 30), lambda i, j: np.where(hot[i] == j, 5, -1))


case("OneHot")(partial(_one_hot, "uint8"))
hook_case("OneHot", "int32")(partial(_one_hot, "int32"))


@fixed_case("SparseToDense", "rank-3-int32", index_type="int32", count=150)
@fixed_case("SparseToDense", "rank-3-int64", index_type="int64", count=150)
@fixed_case("SparseToDense", "no-value-int32", index_type="int32", count=0)
@fixed_case("SparseToDense", "no-value-int64", index_type="int64", count=0)
def volume_to_dense(draw: Arrays, index_type: str, count: int) -> Call:
    indices, values, shape = sparse_tensor(draw, 7, 8, 9, count=count)
    return Call(
        {
            "sparse_indices": indices.astype(index_type),
            "output_shape": shape.astype(index_type),
            "sparse_values": values,
            "default_value": -1.0,
        }
    )
