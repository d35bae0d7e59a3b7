"""Sparse ops whose dense operand or result is large."""

import numpy as np

from ...data import Array
from ...problem import Given, Maker, Problem, case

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


@case("SparseToDense", "int32-indices", ("int8",))
def to_dense_by_int32(make: Maker) -> Problem:
    return _to_dense(make, "int32")


@case("SparseTensorDenseMatMul", "large-operand")
def product_with_table(make: Maker) -> Problem:
    b = make.batch(_WIDTH)
    columns, values = make.rows(_NONZEROS, b.shape[0]), make.tensor(_NONZEROS)
    return Problem(
        {
            "a_indices": Given(np.stack([np.arange(_NONZEROS), columns], axis=1), "int64"),
            "a_values": values,
            "a_shape": [_NONZEROS, b.shape[0]],
            "b": b,
        },
        (_NONZEROS, _WIDTH),
        lambda i, j: values.at(i) * b.at(columns[i], j),
    )


@case("SparseTensorDenseMatMul", "large-result", ("float32",))
def tall_product(make: Maker) -> Problem:
    height = make.count(_WIDTH)
    rows, values = make.rows(_NONZEROS, height), make.tensor(_NONZEROS)
    b = make.tensor(_NONZEROS, _WIDTH)

    def oracle(i: Array, j: Array) -> Array:
        entry = np.searchsorted(rows, i)
        return np.where(rows[entry] == i, values.at(entry) * b.at(entry, j), 0)

    return Problem(
        {
            "a_indices": Given(np.stack([rows, np.arange(_NONZEROS)], axis=1), "int64"),
            "a_values": values,
            "a_shape": [height, _NONZEROS],
            "b": b,
        },
        (height, _WIDTH),
        oracle,
        probes=list(rows * _WIDTH),
    )


@case("SparseFillEmptyRowsGrad", dtypes=("int8",), needs_patches=True)
def default_value_gradient(make: Maker) -> Problem:
    dy = make.batch()
    original = make.rows(_NONZEROS, dy.size)
    total = dy.run_sums(np.array([0]), dy.size) - int(dy.at(original).sum())
    return Problem(
        {"reverse_index_map": Given(original, "int64"), "grad_values": dy},
        (),
        lambda: total.astype(np.int8),
        copies=1,
        output=1,
    )
