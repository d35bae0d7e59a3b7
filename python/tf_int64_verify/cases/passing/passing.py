"""Reshaping, copying and assigning whole tensors."""

from functools import partial
from typing import Any

import numpy as np

from ...problem import Maker, Problem, Reference, Variable
from ...registry import case, hook_case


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


def _assignment(name: str, holder: Any, combine: Any, make: Maker) -> Problem:
    x, y = make.batch(1000, striped=True), make.batch(1000, striped=True)
    return Problem({name: holder(x), "value": y}, x.shape, lambda *i: combine(x.at(*i), y.at(*i)))


hook_case("AssignAddVariableOp")(partial(_assignment, "resource", Variable, np.add))
hook_case("Assign")(partial(_assignment, "ref", Reference, lambda _, new: new))
hook_case("AssignAdd")(partial(_assignment, "ref", Reference, np.add))
hook_case("AssignSub")(partial(_assignment, "ref", Reference, np.subtract))
