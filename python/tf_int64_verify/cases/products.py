"""Product."""

from functools import partial
from typing import Any

import numpy as np

from ..data import PERIOD, Array
from ..problem import Given, Maker, Problem, hook_case

_INNER = 8
_K = np.arange(_INNER)[:, None]


def _outer(make: Maker, names: tuple[str, str], **attributes: Any) -> Problem:
    """A large product of small matrices."""
    width = make.pick(32769, 257)
    a, b = make.tensor(make.count(width), _INNER), make.tensor(_INNER, width)
    arguments = dict(zip(names, (a, b), strict=True)) | attributes
    return Problem(arguments, (a.shape[0], width), lambda i, j: (a.at(i, _K) * b.at(_K, j)).sum(0))


hook_case("MatMul", "large-output")(partial(_outer, names=("a", "b")))
hook_case("BatchMatMul", "large-output")(partial(_outer, names=("x", "y")))


@hook_case("_FusedMatMul", "bias-and-relu")
def fused(make: Maker) -> Problem:
    problem = _outer(make, ("a", "b"), fused_ops=["BiasAdd", "Relu"])
    bias, product = make.tensor(problem.shape[1]), problem.oracle
    problem.arguments["args"] = [bias]
    problem.oracle = lambda i, j: np.maximum(product(i, j) + bias.at(j), 0)
    return problem


@hook_case("MatMul", "long-inner-axis", ("bfloat16",))
def weight_gradient(make: Maker) -> Problem:
    x = make.batch(16, unsigned=True)
    dy = make.tensor(x.shape[0], 2, unsigned=True)
    # The products repeat with the period.
    rows = np.arange(min(PERIOD, x.shape[0]))[:, None]
    times = x.shape[0] // PERIOD + (rows < x.shape[0] % PERIOD)
    return Problem(
        {"a": x, "b": dy, "transpose_a": True},
        (16, 2),
        lambda i, j: (x.at(rows, np.arange(16)).T @ (times * dy.at(rows, np.arange(2))))[i, j],
        inexact=True,
    )


def _batched(make: Maker, op: str) -> Problem:
    side = make.pick(512, 16)
    a = make.tensor(make.count(4, side, side), 4, side, _INNER)
    b = make.tensor(4, side, _INNER)
    arguments: dict[str, Any] = {"x": a, "y": b, "adj_y": True}
    if op == "Einsum":
        arguments = {"inputs": [a, b], "equation": "...qd,...kd->...qk"}
    return Problem(
        arguments | ({"Tout": make.dtype} if op == "BatchMatMulV3" else {}),
        (*a.shape[:3], side),
        lambda n, h, i, j: (a.at(n, h, i, _K) * b.at(h, j, _K)).sum(0),
    )


for _op in "BatchMatMulV2", "BatchMatMulV3", "Einsum":
    hook_case(_op, "attention")(partial(_batched, op=_op))


@hook_case("SparseTensorDenseMatMul", "many-values", ("float32",))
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
