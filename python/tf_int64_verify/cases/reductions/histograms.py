"""Counts of values."""

import numpy as np

from ...comparison import Arrays, Call
from ...problem import Given, Maker, Problem
from ...registry import case, fixed_case
from ..shared.periods import occurrences, rows_of

_WIDTH = 64


@case("Bincount", dtypes=("int32",))
def bincount(make: Maker) -> Problem:
    x = make.batch(unsigned=True)
    counts = np.bincount(x.period(), occurrences(x), 9)
    arguments = {"arr": x, "size": 9, "weights": Given(np.zeros(0), "int32")}
    return Problem(arguments, (9,), lambda i: counts[i], under_xla={"copies": 2})


@case("DenseBincount", "large-output", dtypes=("int32",))
def dense_bincount(make: Maker) -> Problem:
    bins = make.pick(4096, _WIDTH)
    x = make.tensor(make.count(bins), 4, unsigned=True)
    arguments = {"input": x, "size": bins, "weights": Given(np.zeros(0), "int32")}
    return Problem(
        arguments,
        (x.shape[0], bins),
        lambda i, j: (rows_of(x, i) == j[:, None]).sum(1),
        probes=[(x.shape[0] - 1) * bins],
    )


@case("HistogramFixedWidth", dtypes=("float32",))
def histogram(make: Maker) -> Problem:
    x = make.batch()
    counts = np.bincount(x.period() + 8, occurrences(x), 17)
    arguments = {"values": x, "value_range": Given(np.array([-8.5, 8.5]), x.dtype), "nbins": 17}
    return Problem(arguments, (17,), lambda i: counts[i], dtype="int32")


_NO_WEIGHTS = np.zeros(0, "int32")


@fixed_case("Bincount", "past-last-bin", dtype="int32")
def count_of_matrix(draw: Arrays) -> Call:
    return Call({"arr": draw.integers(19, 23, low=0, high=11), "size": 10, "weights": _NO_WEIGHTS})


@fixed_case("DenseBincount", "weighted", dtype="int32", shape=(19, 23), bins=10, weighted=True)
@fixed_case("DenseBincount", "many-bins", dtype="int32", shape=(19, 23), bins=1000)
@fixed_case("DenseBincount", "binary", dtype="int32", shape=(437,), bins=20, binary_output=True)
def dense_count(
    draw: Arrays, shape: tuple[int, ...], bins: int, weighted: bool = False, **attributes: bool
) -> Call:
    x = draw.integers(*shape, low=0, high=11)
    return Call({"input": x, "size": bins, "weights": x if weighted else _NO_WEIGHTS, **attributes})


@fixed_case("HistogramFixedWidth", "past-both-ends")
def clamped_histogram(draw: Arrays) -> Call:
    values, limits = draw.integers(333, low=-4, high=4), np.array([-3.5, 3.5], draw.dtype)
    return Call({"values": values, "value_range": limits, "nbins": 7})
