"""TensorFlow 1's tensor arrays, and batches of lists. They exist only within a graph."""

from functools import partial

import numpy as np

from ...data import Array
from ...problem import Maker, Problem
from ...registry import hook_case

_PARTS = 18  # From 16 on, stock joins them in one kernel.
_COLUMNS = 100
_case = partial(hook_case, is_program=True)


def _joined(op: str, make: Maker) -> Problem:
    rows = make.count(_PARTS, _COLUMNS)
    x, y = (make.tensor(rows, _COLUMNS) for _ in range(2))

    def stacked(n: Array, i: Array, j: Array) -> Array:
        return np.where(n % 2, y.at(i, j), x.at(i, j))

    problem = partial(Problem, {"x": x, "y": y}, program=("joined_array", op, _PARTS))
    if "Gather" in op:
        return problem((_PARTS, *x.shape), stacked)
    return problem((_PARTS * rows, _COLUMNS), lambda i, j: stacked(*np.divmod(i, rows), j))


def _parted(op: str, make: Maker) -> Problem:
    """The result is the last part."""
    rows = make.count(_PARTS, _COLUMNS)
    x, before = make.tensor(_PARTS * rows, _COLUMNS, striped=True), (_PARTS - 1) * rows
    return Problem(
        {"x": x},
        (rows, _COLUMNS),
        lambda i, j: x.at(before + i, j),
        reaches=lambda i, j: (np.maximum(i - before, 0), j),
        copies=1,
        program=("parted_array", op, _PARTS),
    )


for _op in "TensorArrayGatherV3", "TensorArrayConcatV3":
    _case(_op)(partial(_joined, _op))
for _op in "TensorArrayScatterV3", "TensorArraySplitV3":
    _case(_op)(partial(_parted, _op))


@_case("TensorArrayWriteV3")
def added(make: Maker) -> Problem:
    """An array of gradients adds what is written to one place."""
    x, y = (make.batch(1000, striped=True) for _ in range(2))
    arguments, program = {"x": x, "y": y}, ("added_in_array",)
    return Problem(arguments, x.shape, lambda *i: x.at(*i) + y.at(*i), program=program)


@_case("TensorArrayReadV3", "unset")
def unset(make: Maker) -> Problem:
    shape = (make.count(1000), 1000)
    arguments = {"shape": list(shape), "dtype": make.dtype}
    return Problem(arguments, shape, lambda i, _: 0 * i, program=("unset_in_array",))


@_case("TensorListPushBackBatch", dtypes=("bool",))
def pushed(make: Maker) -> Problem:
    x = make.tensor(1, make.count(1000), 1000)
    program = ("pushed_to_lists",)
    return Problem({"x": x}, x.shape[1:], partial(x.at, 0), copies=1, program=program)
