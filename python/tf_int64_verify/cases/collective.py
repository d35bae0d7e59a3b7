"""Ops that pass the guard because NCCL, XLA or other ops do their work."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..problem import Maker, Problem, hook_case

_COLUMNS = 1000
#: From the inputs, the number of rows in each, and the output's coordinates.
_ORACLES: dict[str, Callable[..., Any]] = {
    "sum": lambda x, y, _, i, j: x(i, j) + y(i, j),
    "mean": lambda x, y, _, i, j: (x(i, j) + y(i, j)) / 2,
    "first half of mean": lambda x, y, _, i, j: (x(i, j) + y(i, j)) / 2,
    "second": lambda x, y, _, i, j: y(i, j),
    "both": lambda x, y, n, i, j: np.where(i < n, x(i % n, j), y(i % n, j)),
    "first halves": lambda x, y, n, i, j: np.where(2 * i < n, x(i, j), y(i % (n // 2), j)),
}


def _problem(result: str, program: tuple[str, ...], make: Maker) -> Problem:
    half = make.count(2, _COLUMNS)
    rows = half if result == "both" else 2 * half
    x, y = (make.tensor(rows, _COLUMNS, striped=True) for _ in range(2))
    shape = half if result == "first half of mean" else 2 * half, _COLUMNS
    oracle = partial(_ORACLES[result], x.at, y.at, rows)
    # The second GPU has a result too.
    return Problem({"x": x, "y": y}, shape, oracle, program=program, copies=1)


def _add(op: str, result: str, *program: str, is_nccl: bool = False) -> None:
    needs = {"needs_two_gpus": program[0] != "compiled", "needs_nccl": is_nccl}
    hook_case(op, "", ("float16",), is_program=True, **needs)(partial(_problem, result, program))


for _op, _result, _hint in [
    ("CollectiveReduce", "mean", "ring"),
    ("CollectiveReduceV2", "mean", "nccl"),
    ("CollectiveReduceScatterV2", "first half of mean", "nccl"),
    ("CollectiveGather", "both", "ring"),
    ("CollectiveGatherV2", "both", "nccl"),
    ("CollectiveAllToAllV2", "first halves", "ring"),
]:
    _add(_op, _result, "collective", _op, _hint, is_nccl=_hint == "nccl")
for _op, _result in ("CollectiveReduceV3", "sum"), ("CollectiveAllToAllV3", "first halves"):
    _add(_op, _result, "by_communicator", _op)
for _end in "Send", "Recv":
    for _version in "", "V2":
        _add(f"CollectiveBcast{_end}{_version}", "second", "broadcast", _version)
    _add(f"_NcclReduce{_end}", "sum", "nccl", "Reduce", is_nccl=True)
_add("NcclAllReduce", "sum", "nccl", "NcclAllReduce", is_nccl=True)
for _op in "XlaLaunch", "_XlaRun":
    _add(_op, "sum", "compiled", _op)
