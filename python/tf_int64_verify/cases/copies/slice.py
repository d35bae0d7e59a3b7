"""Slices that are read, and slices that are written."""

from functools import partial
from typing import Any

import numpy as np

from ...problem import Maker, Problem, Reference, Variable
from ...registry import case, hook_case


@case("Slice")
def slice_columns(make: Maker) -> Problem:
    x = make.batch(1000)
    return Problem(
        {"input": x, "begin": [0, 16], "size": [-1, 984]},
        (x.shape[0], 984),
        lambda i, j: x.at(i, j + 16),
        reaches=lambda i, j: (i, j - 16),
    )


@case("StridedSlice")
def strided_slice(make: Maker) -> Problem:
    x = make.batch(10, 104)
    last = x.shape[0] - 1
    index = {"begin": [0, 1], "end": [0, 10], "strides": [-1, 2], "begin_mask": 1, "end_mask": 1}
    return Problem(
        {"input": x, **index},
        (x.shape[0], 5, 104),
        lambda n, i, j: x.at(last - n, 2 * i + 1, j),
        reaches=lambda n, i, j: (last - n, i // 2, j),
    )


@case("StridedSliceGrad")
def strided_slice_gradient(make: Maker) -> Problem:
    shape = (make.count(10, 104), 10, 104)
    dy = make.tensor(shape[0], 5, 104)
    index = {"begin": [0, 1], "end": [shape[0], 10], "strides": [1, 2]}
    return Problem(
        {"shape": list(shape), "dy": dy, **index},
        shape,
        lambda n, i, j: i % 2 * dy.at(n, i // 2, j),
    )


def _assign_slice(name: str, holder: Any, make: Maker) -> Problem:
    x = make.batch(1000)
    value = make.tensor(x.shape[0], 1)
    index = {"begin": [0, 7], "end": [0, 11], "strides": [-1, 1], "begin_mask": 1, "end_mask": 1}
    return Problem(
        {name: holder(x), "value": value, **index},
        x.shape,
        lambda i, j: np.where((j >= 7) & (j < 11), value.at(x.shape[0] - 1 - i, 0), x.at(i, j)),
        probes=[x.size - 990],
    )


hook_case("ResourceStridedSliceAssign")(partial(_assign_slice, "ref", Variable))
hook_case("StridedSliceAssign")(partial(_assign_slice, "ref", Reference))
hook_case("TensorStridedSliceUpdate")(partial(_assign_slice, "input", lambda x: x))
