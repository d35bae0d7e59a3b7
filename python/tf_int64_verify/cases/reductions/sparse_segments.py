"""Lookups that are summed by segment, and their gradients."""

from functools import partial
from typing import Any

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array
from ...problem import Given, Maker, Problem
from ...registry import fixed_case, hook_case

_LOOKUPS, _PER_SEGMENT, _WIDTH = 40, 4, 200
_DIVISORS = {"Sum": 1, "Mean": _PER_SEGMENT, "SqrtN": _PER_SEGMENT**0.5}


def _lookups(rows: Array) -> dict[str, Any]:
    ids = np.arange(rows.size) // _PER_SEGMENT
    return {"indices": Given(rows, "int32"), "segment_ids": Given(ids, "int32")}


def _bags(divisor: float, counted: bool, make: Maker) -> Problem:
    table = make.batch(_WIDTH)
    rows, segments = make.rows(_LOOKUPS, table.shape[0]), _LOOKUPS // _PER_SEGMENT
    members = np.arange(_PER_SEGMENT)[:, None]
    return Problem(
        {"data": table, **_lookups(rows)} | ({"num_segments": segments} if counted else {}),
        (segments, _WIDTH),
        lambda i, j: table.at(rows[i * _PER_SEGMENT + members], j).sum(0) / divisor,
    )


def _dense_gradient(divisor: float, make: Maker) -> Problem:
    width = make.pick(4096, _WIDTH)
    shape = (make.count(width), width)
    rows, dy = make.rows(_LOOKUPS, shape[0]), make.tensor(_LOOKUPS // _PER_SEGMENT, width)

    def oracle(i: Array, j: Array) -> Array:
        at = np.searchsorted(rows, i)
        return np.where(rows[at] == i, dy.at(at // _PER_SEGMENT, j) / divisor, 0)

    arguments = {"grad": dy, **_lookups(rows), "output_dim0": shape[0]}
    return Problem(arguments, shape, oracle, probes=list(rows * width))


def _sparse_gradient(divisor: float, make: Maker) -> Problem:
    """The gradient is large, and a few of its segments have lookups."""
    dy = make.batch(make.pick(4096, _WIDTH))
    ids = np.repeat(make.rows(_LOOKUPS // _PER_SEGMENT, dy.shape[0]), _PER_SEGMENT)
    arguments = {
        "grad": dy,
        "indices": Given(3 * np.arange(_LOOKUPS), "int32"),
        "segment_ids": Given(ids, "int32"),
        "dense_output_dim0": 3 * _LOOKUPS,
    }
    return Problem(arguments, (_LOOKUPS, dy.shape[1]), lambda i, j: dy.at(ids[i], j) / divisor)


for _name, _divisor in _DIVISORS.items():
    hook_case(f"SparseSegment{_name}")(partial(_bags, _divisor, False))
    hook_case(f"SparseSegment{_name}WithNumSegments")(partial(_bags, _divisor, True))
    hook_case(f"SparseSegment{_name}Grad")(partial(_dense_gradient, _divisor))
    hook_case(f"SparseSegment{_name}GradV2")(partial(_sparse_gradient, _divisor))


@fixed_case("SparseSegmentSum", "narrow-rows", lookups=50, width=3)
@fixed_case("SparseSegmentSum", "long-segments", lookups=1100, width=1)
@fixed_case("SparseSegmentSumGrad", "narrow-rows", lookups=50, width=3)
@fixed_case("SparseSegmentSumGrad", "long-segments", lookups=1100, width=1)
def two_segments(draw: Arrays, lookups: int, width: int) -> Call:
    data = draw.integers(40, width, low=-4, high=4)
    arguments = {
        "indices": draw.integers(lookups, low=0, high=4, dtype="int32"),
        "segment_ids": np.arange(lookups, dtype="int32") * 2 // lookups,
    }
    if draw.op.endswith("Grad"):
        return Call({"grad": data, **arguments, "output_dim0": 9})
    return Call({"data": data, **arguments})
