"""The product of a sparse and a dense matrix."""

from functools import partial

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array
from ...problem import Given, Maker, Problem
from ...registry import case, fixed_case, hook_case
from ..shared.sparse import sparse_tensor

_NONZEROS = 8
_WIDTH = 64


def _product_with_table(width: int, make: Maker) -> Problem:
    b = make.batch(width)
    columns, values = make.rows(_NONZEROS, b.shape[0]), make.tensor(_NONZEROS)
    return Problem(
        {
            "a_indices": Given(np.stack([np.arange(_NONZEROS), columns], axis=1), "int64"),
            "a_values": values,
            "a_shape": [_NONZEROS, b.shape[0]],
            "b": b,
        },
        (_NONZEROS, width),
        lambda i, j: values.at(i) * b.at(columns[i], j),
    )


case("SparseTensorDenseMatMul", "large-operand")(partial(_product_with_table, _WIDTH))
hook_case("SparseTensorDenseMatMul", "long-column")(partial(_product_with_table, 1))


@case("SparseTensorDenseMatMul", "large-result", dtypes=("float32",))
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


@hook_case("SparseTensorDenseMatMul", "many-values", dtypes=("float32",))
def many_values(make: Maker) -> Problem:
    """No tensor is large, but the kernel counts a column of the result for each stored value."""
    columns, per_row = make.pick(1024, 64), 8
    count = per_row * make.count(per_row, columns)
    places = np.stack([np.arange(count) // per_row, np.arange(count) % 61], axis=1)
    values, b = make.tensor(count), make.tensor(61, columns)

    def oracle(i: Array, j: Array) -> Array:
        entries = i * per_row + np.arange(per_row)[:, None]
        return np.asarray((values.at(entries) * b.at(entries % 61, j)).sum(0))

    shape = (count // per_row, columns)
    arguments = {"a_indices": Given(places, "int64"), "a_values": values, "a_shape": [shape[0], 61]}
    return Problem(arguments | {"b": b}, shape, oracle, unseen=count * columns)


@fixed_case("SparseTensorDenseMatMul", "plain")
@fixed_case("SparseTensorDenseMatMul", "adjoint-a", adjoint_a=True)
@fixed_case("SparseTensorDenseMatMul", "adjoint-b", adjoint_b=True)
def with_adjoints(draw: Arrays, adjoint_a: bool = False, adjoint_b: bool = False) -> Call:
    indices, values, shape = sparse_tensor(draw, 20, 30)
    b = draw.integers(20 if adjoint_a else 30, 7, low=0, high=8)
    return Call(
        {
            "a_indices": indices,
            "a_values": values,
            "a_shape": shape,
            "b": b.T if adjoint_b else b,
            "adjoint_a": adjoint_a,
            "adjoint_b": adjoint_b,
        }
    )


@fixed_case("SparseTensorDenseMatMul", "empty-long-axis")
def empty_result(draw: Arrays) -> Call:
    a = {"a_indices": np.array([[2**32, 1]]), "a_values": np.ones(1, draw.dtype)}
    return Call({**a, "a_shape": [2**32 + 1, 2], "b": draw.normal(2, 0)})
