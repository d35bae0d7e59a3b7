"""The optimizers' updates, dense and sparse, on resource and on reference variables."""

from functools import partial
from typing import Any

import numpy as np

from ... import on_cpu
from ...comparison import Arrays, Call
from ...data import Array
from ...problem import Given, Maker, Problem, Reference, Variable
from ...registry import case, fixed_case, hook_case

_WIDTH, _ROWS = 257, 40
_ADAM = {"beta1_power": 0.5, "lr": 0.5, "beta1": 0.5, "beta2": 0.75, "epsilon": 1}
_FTRL = {"lr": 0.5, "l1": 0.25, "l2": 0.25, "lr_power": -0.5}
_RMS = {"lr": 0.5, "rho": 0.5, "momentum": 0.5, "epsilon": 1}
_SIGN = {"lr": 0.5, "sign_decay": 0.5, "beta": 0.5}
_MOMENTUM = {"lr": 0.5, "momentum": 0.5}
#: The slots that hold sums of squares.
_POSITIVE = {"accum", "accum_update", "ms", "v", "vhat"}


def _update(
    name: str,
    slots: str,
    scalars: dict[str, float],
    holder: type[Variable | Reference],
    sparse: bool,
    make: Maker,
) -> Problem:
    states = {
        slot: make.batch(_WIDTH, striped=True, unsigned=True, offset=2)
        if slot in _POSITIVE
        else make.batch(_WIDTH, striped=True, scale=1 / 8)
        for slot in ["var", *slots.split()]
    }
    shape, gradient_name = states["var"].shape, "delta" if name == "GradientDescent" else "grad"
    rows = make.rows(_ROWS, shape[0])
    gradient = make.tensor(_ROWS, _WIDTH) if sparse else make.tensor(*shape, striped=True)

    def oracle(i: Array, j: Array) -> Array:
        row = np.searchsorted(rows, i) if sparse else i
        values: dict[str, Any] = {slot: x.at(i, j) for slot, x in states.items()}
        values |= {gradient_name: gradient.at(row, j)}
        values |= {scalar: np.array(value) for scalar, value in scalars.items()}
        updated = on_cpu.evaluate(f"ResourceApply{name}", make.dtype, tuple(states), **values)
        return np.where(rows[row] == i, updated, values["var"]) if sparse else updated

    arguments: dict[str, Any] = {slot: holder(x) for slot, x in states.items()}
    arguments |= {gradient_name: gradient, **make.scalars(**scalars)}
    arguments |= {"indices": Given(rows, "int32")} if sparse else {}
    return Problem(arguments, shape, oracle, probes=list(rows * _WIDTH), inexact=True)


def _optimizer(
    name: str,
    *,
    slots: str,
    scalars: dict[str, float],
    has_sparse: bool = False,
    has_reference: bool = True,
) -> None:
    """Registers each of an optimizer's ops."""
    holders: dict[str, type[Variable | Reference]] = {"Resource": Variable}
    if has_reference:
        holders[""] = Reference
    for prefix, holder in holders.items():
        update = partial(_update, name, slots, scalars, holder)
        hook_case(f"{prefix}Apply{name}")(partial(update, False))
        if has_sparse:
            hook_case(f"{prefix}SparseApply{name}")(partial(update, True))


_optimizer("AdaMax", slots="m v", scalars=_ADAM)
_optimizer(
    "Adadelta",
    slots="accum accum_update",
    scalars={"lr": 0.5, "rho": 0.5, "epsilon": 1},
    has_sparse=True,
)
_optimizer("Adagrad", slots="accum", scalars={"lr": 0.5}, has_sparse=True)
_optimizer("AdagradV2", slots="accum", scalars={"lr": 0.5, "epsilon": 1}, has_sparse=True)
_optimizer("Adam", slots="m v", scalars=_ADAM | {"beta2_power": 0.75})
_optimizer(
    "AdamWithAmsgrad", slots="m v vhat", scalars=_ADAM | {"beta2_power": 0.75}, has_reference=False
)
_optimizer("AddSign", slots="m", scalars=_SIGN | {"alpha": 1})
_optimizer("CenteredRMSProp", slots="mg ms mom", scalars=_RMS)
_optimizer("Ftrl", slots="accum linear", scalars=_FTRL, has_sparse=True)
_optimizer("FtrlV2", slots="accum linear", scalars=_FTRL | {"l2_shrinkage": 0.25}, has_sparse=True)
_optimizer("GradientDescent", slots="", scalars={"alpha": 0.5})
_optimizer("KerasMomentum", slots="accum", scalars=_MOMENTUM, has_reference=False)
_optimizer("Momentum", slots="accum", scalars=_MOMENTUM)
_optimizer("PowerSign", slots="m", scalars=_SIGN | {"logbase": 0.5})
_optimizer(
    "ProximalAdagrad", slots="accum", scalars={"lr": 0.5, "l1": 0.25, "l2": 0.25}, has_sparse=True
)
_optimizer("RMSProp", slots="ms mom", scalars=_RMS)


@case("ResourceSparseApplyKerasMomentum", "int32-indices")
def sparse_momentum(make: Maker) -> Problem:
    width = 257
    table = make.batch(width, striped=True)
    rows = make.rows(40, table.shape[0])
    gradient = make.tensor(len(rows), width)

    def oracle(row: Array, column: Array) -> Array:
        position = np.searchsorted(rows, row)
        step = table.at(row, column) - 2 * gradient.at(position, column)
        return table.at(row, column) + np.where(rows[position] == row, step, 0)

    arguments = {
        "var": Variable(table),
        "accum": Variable(table),
        "grad": gradient,
        "indices": Given(rows, "int32"),
        **make.scalars(lr=2, momentum=1),
    }
    probes = [int(row) * width for row in rows]
    return Problem(arguments, table.shape, oracle, probes=probes, mostly_zero=True, copies=1)


@case("ResourceApplyAdam", "dense")
def adam(make: Maker) -> Problem:
    x, v = make.batch(1001), make.batch(1001, unsigned=True)
    arguments = {
        "var": Variable(x),
        "m": Variable(x),
        "v": Variable(v),
        "grad": x,
        **make.scalars(beta1_power=0, beta2_power=0, lr=1, beta1=0.5, beta2=0.5, epsilon=1),
    }

    def oracle(*index: Array) -> Array:
        value = x.at(*index)
        updated: Array = value - value / (1 + np.sqrt((v.at(*index) + value**2) / 2))
        return updated

    return Problem(arguments, x.shape, oracle, inexact=True, copies=1)


_every_slot = partial(fixed_case, variant="every-slot")


@_every_slot(
    "ResourceApplyAdam", slots="m v", scalars="beta1_power beta2_power lr beta1 beta2 epsilon"
)
@_every_slot("ResourceSparseApplyAdagradV2", slots="accum", scalars="lr epsilon")
@_every_slot("ResourceSparseApplyProximalAdagrad", slots="accum", scalars="lr l1 l2")
@_every_slot("ResourceSparseApplyAdadelta", slots="accum accum_update", scalars="lr rho epsilon")
@_every_slot("ResourceSparseApplyFtrl", slots="accum linear", scalars="lr l1 l2", lr_power=-0.5)
@_every_slot(
    "ResourceSparseApplyKerasMomentum", slots="accum", scalars="lr momentum", index_type="int64"
)
def one_step(
    draw: Arrays, slots: str, scalars: str, index_type: str = "int32", **others: Any
) -> Call:
    variables = ("var", *slots.split())
    states = {name: np.abs(draw.normal(20, 33, deviation=4)) + 1 for name in variables}
    if "Sparse" in draw.op:
        others["indices"] = np.array([19, 0, 7, 3, 11], index_type)
    others["grad"] = draw.normal(5 if "Sparse" in draw.op else 20, 33, deviation=4)
    arguments = states | dict.fromkeys(scalars.split(), 0.25) | others
    return Call(arguments, tolerance=1e-4, variables=variables)
