"""Lookups that are summed by segment, their gradients, and partitions."""

from functools import partial
from typing import Any

import numpy as np

from ..data import Array
from ..problem import Given, Maker, Problem, hook_case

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


@hook_case("DynamicPartition")
def partition(make: Maker) -> Problem:
    x = make.batch(make.pick(32768, _WIDTH))
    parts = np.random.default_rng(make.seed).integers(2, size=x.shape[0])
    rows = np.flatnonzero(parts)
    arguments = {"data": x, "partitions": Given(parts, "int32"), "num_partitions": 2}
    shape = (rows.size, x.shape[1])
    return Problem(arguments, shape, lambda i, j: x.at(rows[i], j), output=1, copies=1)
