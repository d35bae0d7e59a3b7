"""Ops that find elements: extremes, true ones, partitions and places in sorted rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...comparison import Arrays, Call
from ...data import PERIOD, Array, Pattern
from ...problem import Given, Maker, Problem
from ...registry import case, fixed_case, hook_case
from ..shared.empty import empty_case, ones


@case("ArgMax")
def arg_max(make: Maker) -> Problem:
    x = make.batch(100)
    return Problem(
        {"input": x, "dimension": 1},
        x.shape[:1],
        lambda i: x.at(i[:, None], np.arange(100)).argmax(1),
        reaches=lambda i, _: (i,),
        dtype="int64",
    )


class _Peak(Pattern):
    """Its one extreme value is its last but 3, in its last stripe."""

    def period(self) -> Array:
        numbers = super().period().copy()
        numbers[(self.size - 4) % PERIOD] = 99 * int(self.scale.real)
        return numbers

    def stripes(self) -> list[range]:
        return [range(max(self.size - PERIOD, 0), self.size)]


def _long_row(make: Maker, sign: int = 1) -> Pattern:
    return _Peak((make.count(1000) * 1000,), make.dtype, make.seed + 1, scale=sign, striped=True)


def _extreme(sign: int, make: Maker) -> Problem:
    x = _long_row(make, sign)
    return Problem({"input": x, "dimension": 0}, (), lambda: np.array([x.size - 4]), dtype="int64")


hook_case("ArgMax", "long-axis")(partial(_extreme, 1))
hook_case("ArgMin", "long-axis")(partial(_extreme, -1))


@hook_case("ApproxTopK", dtypes=("float32",))
@hook_case("TopKV2", dtypes=("float32",))
@case("TopKV2")
def top_k(make: Maker) -> Problem:
    # Long rows and a small k take the heap, which needs no copy of the input.
    x, k = make.batch(make.pick(2**15 + 1, 1025)), 2

    def oracle(i: Array, j: Array) -> Array:
        # A row's first few hundred elements hold the largest value, 8, many times over.
        first = x.at(i[:, None], np.arange(1000))
        return np.argsort(-first, axis=1, kind="stable")[np.arange(i.size), j]

    return Problem({"input": x, "k": k}, (x.shape[0], k), oracle, dtype="int32", output=1)


class _Rare(Pattern):
    """A mask with one true element in each period."""

    def period(self) -> Array:
        mask: Array = np.arange(PERIOD) == self.seed % 1000
        return mask


@case("Where", dtypes=("bool",))
def where(make: Maker) -> Problem:
    # A real size runs a few periods over, so that some true elements lie past the limit.
    extra = 0 if make.size == "under-2^31" else make.pick(3000, 1000)
    x = _Rare((make.count(1000) + extra, 1000), "bool", make.seed + 1)
    true = np.arange(x.seed % 1000, x.size, PERIOD)
    found = np.stack(np.unravel_index(true, x.shape), axis=1)
    return Problem({"condition": x}, found.shape, lambda i, j: found[i, j], dtype="int64")


@hook_case("DynamicPartition")
def partition(make: Maker) -> Problem:
    x = make.batch(make.pick(32768, 200))
    parts = np.random.default_rng(make.seed).integers(2, size=x.shape[0])
    rows = np.flatnonzero(parts)
    arguments = {"data": x, "partitions": Given(parts, "int32"), "num_partitions": 2}
    shape = (rows.size, x.shape[1])
    return Problem(arguments, shape, lambda i, j: x.at(rows[i], j), output=1, copies=1)


class _SortedRows(Pattern):
    """Its period is cut to whole rows. Their length must be odd, so that a wrap shows."""

    def period(self) -> Array:
        numbers, length = super().period(), self.shape[-1]
        return np.sort(numbers[: numbers.size // length * length].reshape(-1, length)).ravel()


def _bound(goes_right: Callable[[Array, Array], Array], make: Maker) -> Problem:
    # The oracle bisects. Rows of 2^k - 1 elements always have a middle one.
    steps = make.pick(12, 6)
    rows = make.count(2**steps - 1) + 8 * (make.size != "under-2^31")
    values = make.tensor(rows, 4)
    x = _SortedRows((rows, 2**steps - 1), make.dtype, values.seed + 1)

    def oracle(i: Array, j: Array) -> Array:
        first = np.zeros_like(i)
        for half in 2 ** np.arange(steps)[::-1]:
            first += half * goes_right(x.at(i, first + half - 1), values.at(i, j))
        return first

    return Problem({"sorted_inputs": x, "values": values}, values.shape, oracle, dtype="int32")


case("UpperBound", dtypes=("int8",))(partial(_bound, np.less_equal))
case("LowerBound", dtypes=("int8",))(partial(_bound, np.less))

empty_case("Unique", "UniqueWithCounts", x=ones(3))


@fixed_case("TopKV2", "short-rows", dtype="float16", rows=23, length=13, k=3)
@fixed_case("TopKV2", "whole-rows", dtype="float16", rows=23, length=13, k=13)
@fixed_case("TopKV2", "long-rows", dtype="float16", rows=3, length=1025, k=3)
def top_of_distinct(draw: Arrays, rows: int, length: int, k: int) -> Call:
    x = np.stack([draw.distinct(length, among=length) + row for row in range(rows)])
    return Call({"input": x, "k": k})


@fixed_case("Where", "vector", dtype="bool", shape=(333,))
@fixed_case("Where", "matrix", dtype="bool", shape=(19, 23))
@fixed_case("Where", "no-row", dtype="bool", shape=(0, 3))
def where_with_gap(draw: Arrays, shape: tuple[int, ...]) -> Call:
    mask = draw.uniform(*shape, dtype="float32") < 1 / 3
    mask.flat[50:150] = False
    return Call({"condition": mask})


@fixed_case("UpperBound", "int64-places")
@fixed_case("LowerBound", "int64-places")
def search_with_ties(draw: Arrays) -> Call:
    rows, values = (draw.integers(5, length, low=-99, high=99) for length in (60, 33))
    return Call({"sorted_inputs": np.sort(rows), "values": values, "out_type": "int64"})
