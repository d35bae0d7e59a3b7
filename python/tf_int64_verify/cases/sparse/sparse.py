"""Ops that fill or rearrange the entries of a sparse or ragged tensor."""

from typing import Any

import numpy as np

from ...comparison import Arrays, Call
from ...problem import Given, Maker, Problem
from ...registry import case, fixed_case
from ..shared.by_sample import case_with_elements
from ..shared.empty import empty_case, integers, ones
from ..shared.sparse import sparse_tensor

_NONZEROS = 8


@case("SparseFillEmptyRowsGrad", dtypes=("int8",))
@case_with_elements("RaggedFillEmptyRowsGrad", dtypes=("int8",))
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


_INDICES, _VALUES, _SHAPE = integers([[0, 0], [1, 2], [3, 1]]), ones(3), integers([4, 5])
_ENTRIES = {"indices": _INDICES, "values": _VALUES}

empty_case("SparseFillEmptyRows", **_ENTRIES, dense_shape=_SHAPE, default_value=ones())
empty_case(
    "RaggedFillEmptyRows",
    value_rowids=integers([0, 1, 3]),
    values=_VALUES,
    nrows=4,
    default_value=ones(),
)
empty_case(
    "SparseFillEmptyRowsGrad",
    "RaggedFillEmptyRowsGrad",
    reverse_index_map=integers([0, 1, 3]),
    grad_values=ones(4),
)
empty_case("SparseReorder", input_indices=_INDICES, input_values=_VALUES, input_shape=_SHAPE)
empty_case("SparseReshape", input_indices=_INDICES, input_shape=_SHAPE, new_shape=[20])
empty_case("SparseSlice", **_ENTRIES, shape=_SHAPE, start=[1, 1], size=[4, 5])
empty_case(
    "SparseSliceGrad",
    backprop_val_grad=ones(1),
    input_indices=_INDICES,
    input_start=[0, 0],
    output_indices=integers([[0, 0]]),
)
empty_case("SparseSplit", **_ENTRIES, split_dim=0, shape=_SHAPE, num_split=2)
empty_case(
    "SparseConcat", indices=[_INDICES] * 2, values=[_VALUES] * 2, shapes=[_SHAPE] * 2, concat_dim=0
)


@fixed_case("SparseFillEmptyRows", "many-empty")
def filled_rows(draw: Arrays) -> Call:
    indices, values, shape = sparse_tensor(draw, 300, 4)
    return Call({"indices": indices, "values": values, "dense_shape": shape, "default_value": -1.0})


@fixed_case("SparseFillEmptyRowsGrad", "no-value", count=0)
@fixed_case("SparseFillEmptyRowsGrad", "100-values", count=100)
@fixed_case("SparseFillEmptyRowsGrad", "333-values", count=333)
def every_third_value(draw: Arrays, count: int) -> Call:
    dy = np.arange(1, count + 1, dtype=draw.dtype)
    return Call({"reverse_index_map": np.arange(0, count, 3), "grad_values": dy})


def _with_large_dense_shape(draw: Arrays) -> Call:
    indices, values, shape = sparse_tensor(draw, 2**17, 2**17)
    tensor = {"indices": indices, "values": values, "shape": shape}
    by_op: dict[str, dict[str, Any]] = {
        "SparseReorder": {
            "input_indices": indices[::-1],
            "input_values": values,
            "input_shape": shape,
        },
        "SparseReshape": {"input_indices": indices, "input_shape": shape, "new_shape": [2, -1]},
        "SparseConcat": {
            "indices": [indices] * 2,
            "values": [values] * 2,
            "shapes": [shape] * 2,
            "concat_dim": 1,
        },
        "SparseSplit": {**tensor, "split_dim": 1, "num_split": 3},
        "SparseSlice": {**tensor, "start": [5, 2**15], "size": [2**16, 2**16]},
        "SparseSliceGrad": {
            "backprop_val_grad": values[50:],
            "input_indices": indices,
            "input_start": [0, 0],
            "output_indices": indices[50:],
        },
    }
    return Call(by_op[draw.op])


for _name in "Reorder", "Reshape", "Concat", "Split", "Slice", "SliceGrad":
    fixed_case(f"Sparse{_name}", "large-dense-shape")(_with_large_dense_shape)
