"""The optimizers' updates, dense and sparse, on resource and on reference variables."""

from functools import partial
from typing import Any

import numpy as np

from .. import on_cpu
from ..data import Array
from ..problem import Given, Maker, Problem, Reference, Variable, hook_case

_WIDTH, _ROWS = 257, 40
_ADAM = {"beta1_power": 0.5, "lr": 0.5, "beta1": 0.5, "beta2": 0.75, "epsilon": 1}
_FTRL = {"lr": 0.5, "l1": 0.25, "l2": 0.25, "lr_power": -0.5}
_RMS = {"lr": 0.5, "rho": 0.5, "momentum": 0.5, "epsilon": 1}
_SIGN = {"lr": 0.5, "sign_decay": 0.5, "beta": 0.5}
_MOMENTUM = {"lr": 0.5, "momentum": 0.5}

#: Each optimizer's slots, and its scalars.
_OPTIMIZERS: dict[str, tuple[str, dict[str, float]]] = {
    "AdaMax": ("m v", _ADAM),
    "Adadelta": ("accum accum_update", {"lr": 0.5, "rho": 0.5, "epsilon": 1}),
    "Adagrad": ("accum", {"lr": 0.5}),
    "AdagradV2": ("accum", {"lr": 0.5, "epsilon": 1}),
    "Adam": ("m v", _ADAM | {"beta2_power": 0.75}),
    "AdamWithAmsgrad": ("m v vhat", _ADAM | {"beta2_power": 0.75}),
    "AddSign": ("m", _SIGN | {"alpha": 1}),
    "CenteredRMSProp": ("mg ms mom", _RMS),
    "Ftrl": ("accum linear", _FTRL),
    "FtrlV2": ("accum linear", _FTRL | {"l2_shrinkage": 0.25}),
    "GradientDescent": ("", {"alpha": 0.5}),
    "KerasMomentum": ("accum", _MOMENTUM),
    "Momentum": ("accum", _MOMENTUM),
    "PowerSign": ("m", _SIGN | {"logbase": 0.5}),
    "ProximalAdagrad": ("accum", {"lr": 0.5, "l1": 0.25, "l2": 0.25}),
    "RMSProp": ("ms mom", _RMS),
}
_SPARSE = {"Adadelta", "Adagrad", "AdagradV2", "Ftrl", "FtrlV2", "ProximalAdagrad"}
_RESOURCE_ONLY = {"AdamWithAmsgrad", "KerasMomentum"}
#: The slots that hold sums of squares.
_POSITIVE = {"accum", "accum_update", "ms", "v", "vhat"}


def _update(name: str, holder: type[Variable | Reference], sparse: bool, make: Maker) -> Problem:
    slots, scalars = _OPTIMIZERS[name]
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


_HOLDERS: dict[str, type[Variable] | type[Reference]] = {"Resource": Variable, "": Reference}
for _name in _OPTIMIZERS:
    for _prefix, _holder in _HOLDERS.items():
        if _holder is Reference and _name in _RESOURCE_ONLY:
            continue
        hook_case(f"{_prefix}Apply{_name}")(partial(_update, _name, _holder, False))
        if _name in _SPARSE:
            hook_case(f"{_prefix}SparseApply{_name}")(partial(_update, _name, _holder, True))
