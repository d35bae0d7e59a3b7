"""Reductions by segment, sorted and unsorted."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array
from ...problem import Given, Maker, Problem
from ...registry import case, fixed_case, hook_case
from ..shared import tables

_WIDTH = 64


def _segments(reduce: Callable[..., Array], make: Maker) -> Problem:
    """Segments of 4 rows, with int32 ids."""
    width = make.pick(4096, _WIDTH)
    x = make.tensor(4 * make.count(4, width), width)
    return Problem(
        {"data": x, "segment_ids": Given(np.arange(x.shape[0]) // 4, "int32")},
        (x.shape[0] // 4, width),
        lambda i, j: reduce(x.at(4 * i[:, None] + np.arange(4), j[:, None]), axis=1),
        reaches=lambda i, j: (i // 4, j),
    )


case("SegmentSum")(partial(_segments, np.sum))
case("SegmentMax")(partial(_segments, np.max))
case("SegmentMean")(partial(_segments, np.mean))


def _spread(empty: float, counted: bool, make: Maker) -> Problem:
    """A few rows, each a segment of its own, among very many empty segments."""
    width = make.pick(4096, _WIDTH)
    segments = make.count(width)
    ids = make.rows(100, segments)
    x = make.tensor(ids.size, width)

    def oracle(i: Array, j: Array) -> Array:
        row = np.searchsorted(ids, i)
        return np.where(ids[row] == i, x.at(row, j), empty)

    arguments = {"data": x, "segment_ids": Given(ids, "int32")}
    count = {"num_segments": segments} if counted else {}
    return Problem(arguments | count, (segments, width), oracle, probes=list(ids * width))


case("SegmentProd", "large-output")(partial(_spread, 1, False))
case("SegmentMin", "large-output")(partial(_spread, 0, False))
case("UnsortedSegmentProd", "large-output")(partial(_spread, 1, True))
case("UnsortedSegmentMax", "large-output")(partial(_spread, -65504, True))
case("UnsortedSegmentMin", "large-output")(partial(_spread, 65504, True))


@hook_case("SegmentMean", "long-column")
def means_of_many_segments(make: Maker) -> Problem:
    """A hundred segments have two rows each, and the others none."""
    shape = (make.count(),)
    ids = make.rows(100, shape[0])
    x = make.tensor(2 * ids.size)

    def oracle(i: Array) -> Array:
        at = np.searchsorted(ids, i)
        return np.where(ids[at] == i, (x.at(2 * at) + x.at(2 * at + 1)) / 2, 0)

    arguments = {"data": x, "segment_ids": Given(ids.repeat(2), "int64")}
    return Problem(arguments, shape, oracle, probes=list(ids), mostly_zero=True)


@case("UnsortedSegmentSum")
def segment_sum(make: Maker) -> Problem:
    rows, problem = tables.scattered(make, make.pick(1000, 200))
    data, ids = problem.arguments["updates"], Given(rows, "int32")
    problem.arguments = {"data": data, "segment_ids": ids, "num_segments": problem.shape[0]}
    return problem


@fixed_case("SegmentMean", "gaps")
@fixed_case("SegmentMin", "gaps")
def segments_with_gaps(draw: Arrays) -> Call:
    ids = np.sort(draw.integers(50, low=0, high=39, dtype="int32"))
    return Call({"data": draw.integers(50, 7, low=-4, high=4), "segment_ids": ids}, tolerance=1e-6)
