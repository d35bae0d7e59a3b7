"""Products of dense matrices and of vectors."""

from functools import partial
from typing import Any

import numpy as np

from ...comparison import Arrays, Call
from ...data import PERIOD
from ...problem import Maker, Problem
from ...registry import case, fixed_case, hook_case
from ..shared.by_row import WHOLE_NUMBERS, by_row
from ..shared.periods import occurrences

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


@hook_case("_FusedMatMul", "long-inner-axis", dtypes=("float32",))
def fused_sum_of_squares(make: Maker) -> Problem:
    x, bias = make.batch(1), make.tensor(1)
    total = occurrences(x) @ np.square(x.period(), dtype=np.float64) + bias.at(0)
    settings = {"transpose_a": True, "fused_ops": ["BiasAdd", "Relu"]}
    arguments = {"a": x, "b": x, "args": [bias], **settings}
    return Problem(arguments, (1, 1), lambda i, _: np.full(i.shape, total), inexact=True)


@hook_case("MatMul", "long-inner-axis", dtypes=("bfloat16",))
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


@case("TridiagonalMatMul", dtypes=("float32",))
def tridiagonal_product(make: Maker) -> Problem:
    x = make.batch(10, 100, striped=True)
    above, main, below = (make.tensor(x.shape[0], 1, 10) for _ in range(3))
    return Problem(
        {"superdiag": above, "maindiag": main, "subdiag": below, "rhs": x},
        x.shape,
        lambda n, i, j: (
            above.at(n, 0, i) * x.at(n, i + 1, j)
            + main.at(n, 0, i) * x.at(n, i, j)
            + below.at(n, 0, i) * x.at(n, i - 1, j)
        ),
        mostly_zero=True,
    )


by_row("Cross", row=(3,), inputs={"a": WHOLE_NUMBERS, "b": WHOLE_NUMBERS})


@fixed_case("MatMul", "fractions")
def plain_product(draw: Arrays) -> Call:
    return Call({"a": draw.normal(20, 7), "b": draw.normal(7, 30)}, tolerance=1e-2)


@fixed_case("BatchMatMulV2", "broadcast")
def broadcast_product(draw: Arrays) -> Call:
    return Call({"x": draw.normal(3, 20, 7), "y": draw.normal(1, 7, 30)}, tolerance=1e-2)


@fixed_case("Einsum", "batched")
def batched_einsum(draw: Arrays) -> Call:
    inputs = [draw.normal(3, 20, 7), draw.normal(3, 7, 9)]
    return Call({"inputs": inputs, "equation": "bij,bjk->bik"}, tolerance=1e-2)


@fixed_case("TridiagonalMatMul", "fractions", batch=5)
@fixed_case("TridiagonalMatMul", "no-sample", batch=0)
def tridiagonal_of_batch(draw: Arrays, batch: int) -> Call:
    diagonals = {name: draw.normal(batch, 1, 9) for name in ("superdiag", "maindiag", "subdiag")}
    return Call(diagonals | {"rhs": draw.normal(batch, 9, 70)}, tolerance=1e-5)
