"""Scatters into variables, tensors and zeros, and updates in place."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array
from ...problem import Given, Maker, Problem, Reference, Variable
from ...registry import case, fixed_case, hook_case
from ..shared import tables


@case("ResourceScatterAdd")
def scatter_add(make: Maker) -> Problem:
    rows, problem = tables.scattered(make, make.pick(1000, 200))
    x, added = make.tensor(*problem.shape), problem.oracle
    problem.arguments |= {"resource": Variable(x), "indices": Given(rows, "int64")}
    problem.oracle = lambda i, j: x.at(i, j) + added(i, j)
    return problem


def _scatter(
    combine: Callable[[Array, Array], Array], table: str, make: Maker, scalar: bool = False
) -> Problem:
    """Updates some rows of a large table, which is the op's argument of that name."""
    x = tables.with_odd_rows(make)
    rows, updates = make.rows(tables.ROWS, x.shape[0]), make.tensor(tables.ROWS, tables.ODD_WIDTH)
    forms = {"resource": Variable(x), "ref": Variable(x), "shape": list(x.shape)}
    arguments = {
        table: forms.get(table, x),
        "indices": Given(rows if table == "resource" else rows[:, None], "int32"),
        "updates": Given(np.array(2), make.dtype) if scalar else updates,
    }

    def oracle(i: Array, j: Array) -> Array:
        at, old = np.searchsorted(rows, i), x.at(i, j) * (table != "shape")
        return np.where(
            rows[at] == i, combine(old, np.array(2) if scalar else updates.at(at, j)), old
        )

    return Problem(arguments, x.shape, oracle, probes=list(rows * tables.ODD_WIDTH))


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
case("TensorScatterAdd", "int32", dtypes=("float32",))(partial(_scatter, np.add, "tensor"))


@case("ScatterNd", "through-host", dtypes=("int8",))
def scatter_integers(make: Maker) -> Problem:
    shape = (make.count(100), 100)
    rows, updates = make.rows(tables.ROWS, shape[0]), make.tensor(tables.ROWS)
    indices = Given(np.stack([rows, np.full(tables.ROWS, 99)], 1), "int32")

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


case("InplaceUpdate", dtypes=("bool",))(partial(_inplace, _COMBINE["Update"]))
case("InplaceAdd")(partial(_inplace, np.add))
case("InplaceSub")(partial(_inplace, np.subtract))


@case("DynamicStitch")
def stitch(make: Maker) -> Problem:
    x = make.batch(make.pick(10**7 + 1, 1000))  # XLA compiles a slice for each row.
    rows = np.arange(x.shape[0])[::-1]
    arguments = {"indices": [Given(rows, "int32")], "data": [x]}
    return Problem(arguments, x.shape, lambda i, j: x.at(rows[i], j))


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


@fixed_case("ResourceScatterUpdate", "wrapping-index", update_shape=(2, 20))
@fixed_case("ResourceScatterUpdate", "wrapping-index-scalar", update_shape=())
def index_out_of_range(draw: Arrays, update_shape: tuple[int, ...]) -> Call:
    """The GPU ignores an index that is out of range, also if its low 32 bits are in range."""
    table, updates = draw.normal(10, 20), np.full(update_shape, 5, draw.dtype)
    expected = table.copy()
    expected[3] = 5
    arguments = {"resource": table, "indices": np.array([2**32 + 1, 3]), "updates": updates}
    return Call(arguments, expected=[expected], variables=("resource",))


@fixed_case("TensorScatterUpdate", "two-coordinates")
@fixed_case("TensorScatterMax", "two-coordinates")
def two_coordinates(draw: Arrays) -> Call:
    indices = np.stack([draw.distinct(8, among=side, dtype="int64") for side in (9, 11)], axis=1)
    return Call({"tensor": draw.normal(9, 11, 4), "indices": indices, "updates": draw.normal(8, 4)})
