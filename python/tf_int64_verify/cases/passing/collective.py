"""Ops that pass the guard because NCCL, XLA or other ops do their work."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...problem import Maker, Problem
from ...registry import hook_case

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


def _add(
    op: str, variant: str = "", *, result: str, program: tuple[str, ...], needs_nccl: bool = False
) -> None:
    register = hook_case(
        op, variant, is_program=True, needs_two_gpus=program[0] != "compiled", needs_nccl=needs_nccl
    )
    register(partial(_problem, result, program))


def _collective(op: str, *, result: str, hint: str) -> None:
    _add(op, result=result, program=("collective", op, hint), needs_nccl=hint == "nccl")


_collective("CollectiveReduce", result="mean", hint="ring")
_collective("CollectiveReduceV2", result="mean", hint="nccl")
_collective("CollectiveReduceScatterV2", result="first half of mean", hint="nccl")
_collective("CollectiveGather", result="both", hint="ring")
_collective("CollectiveGatherV2", result="both", hint="nccl")
_collective("CollectiveAllToAllV2", result="first halves", hint="ring")
for _op, _result in {"CollectiveReduceV3": "sum", "CollectiveAllToAllV3": "first halves"}.items():
    _add(_op, result=_result, program=("by_communicator", _op))
for _end in "Send", "Recv":
    for _version in "", "V2":
        _add(
            f"CollectiveBcast{_end}{_version}",
            result="second",
            program=("broadcast", _version, "ring"),
        )
        _add(
            f"CollectiveBcast{_end}{_version}",
            "nccl",
            result="second",
            program=("broadcast", _version, "nccl"),
            needs_nccl=True,
        )
    _add(f"_NcclBroadcast{_end}", result="second", program=("nccl", "Broadcast"), needs_nccl=True)
    _add(f"_NcclReduce{_end}", result="sum", program=("nccl", "Reduce"), needs_nccl=True)
_add("NcclAllReduce", result="sum", program=("nccl", "NcclAllReduce"), needs_nccl=True)
for _op in "XlaLaunch", "_XlaRun":
    _add(_op, result="sum", program=("compiled", _op))
