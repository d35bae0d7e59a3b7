"""Reductions along axes."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ...comparison import Arrays, Call
from ...data import PERIOD, Array, Pattern
from ...problem import FLOATS, Maker, Problem
from ...registry import case, fixed_case
from ..shared.periods import occurrences

_WIDTH = 64


def sums_of(x: Pattern, outer_terms: int, kept: int, inner_terms: int) -> Callable[[Array], Array]:
    """Sums of `x`, seen as [any, outer_terms, kept, inner_terms], by flat output index."""

    def oracle(index: Array) -> Array:
        first = (index // kept * outer_terms * kept + index % kept) * inner_terms
        # Each PERIOD outer terms run through the whole period, and so add up to 0.
        steps = np.arange(outer_terms % PERIOD) * kept * inner_terms
        parts = np.array_split(first, math.ceil(first.size * max(steps.size, 1) / 2**22))
        return np.concatenate([x.run_sums(p[:, None] + steps, inner_terms).sum(1) for p in parts])

    return oracle


def summed(x: Pattern, axes: list[int], sums: Callable[[Array], Array]) -> Problem:
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    shape = tuple(x.shape[axis] for axis in kept)
    return Problem(
        {"input": x, "axis": axes},
        shape,
        lambda *i: sums(np.ravel_multi_index(i, shape) if i else np.array([0])),
        reaches=lambda *i: tuple(i[axis] for axis in kept),
        inexact=True,
        kernel=("sum", x, axes),
    )


@case("BiasAddGrad", "NCHW")
def bias_gradient_planes(make: Maker) -> Problem:
    # With planes that fell in step with the period, the sums would pass float16's range.
    channels, plane = 8, make.pick(77_251, 101)
    x = make.batch(channels, plane)

    def oracle(channel: Array) -> Array:
        planes = np.arange(x.shape[0])[:, None] * channels + channel
        sums: Array = x.run_sums(planes * plane, plane).sum(axis=0)
        return sums

    return Problem({"out_backprop": x, "data_format": "NCHW"}, (channels,), oracle, inexact=True)


def _middle(reduce: Callable[..., Array], terms: int, make: Maker) -> Problem:
    x = make.batch(terms, _WIDTH)
    return Problem(
        {"input": x, "axis": [1]},
        (x.shape[0], _WIDTH),
        lambda i, j: reduce(x.at(i[:, None], np.arange(terms), j[:, None]), axis=1),
        reaches=lambda i, _, j: (i, j),
        inexact=reduce is np.linalg.norm,
    )


case("Max", "middle")(partial(_middle, np.max, 8))
case("Prod", "middle")(partial(_middle, np.prod, 3))
case("EuclideanNorm", "middle")(partial(_middle, np.linalg.norm, 16))
case("All", "middle", dtypes=("bool",))(partial(_middle, np.all, 3))


def _few_rows(reduce: Callable[..., Array], rows: int, make: Maker) -> Problem:
    x = make.tensor(rows, make.count(rows))
    return Problem(
        {"input": x, "axis": [0]},
        x.shape[1:],
        lambda j: reduce(x.at(np.arange(rows), j[:, None]), axis=1),
        reaches=lambda _, j: (j,),
    )


case("Min", "few-rows")(partial(_few_rows, np.min, 8))
case("Any", "few-rows", dtypes=("bool",))(partial(_few_rows, np.any, 3))


@case("Sum", "long-rows")
def sum_of_long_rows(make: Maker) -> Problem:
    x = make.tensor(2, make.count(2))
    length = x.shape[1]
    return Problem(
        {"input": x, "axis": [1]}, (2,), lambda i: x.run_sums(i * length, length), inexact=True
    )


@case("Mean", "all")
def mean_of_all(make: Maker) -> Problem:
    x = make.batch(unsigned=True)
    return Problem(
        {"input": x, "axis": [0]},
        (),
        lambda: x.run_sums(np.array([0]), x.size) / x.size,
        inexact=True,
    )


@case("L2Loss", dtypes=("bfloat16",))
def l2_loss(make: Maker) -> Problem:
    x = make.batch()
    loss = occurrences(x) @ np.square(x.period(), dtype=np.float64) / 2
    return Problem({"t": x}, (), lambda: np.array([loss]), inexact=True)


@case("Sum", "middle", dtypes=FLOATS)
def gradient_of_tile(make: Maker) -> Problem:
    x = make.batch(1, make.pick(250, 5), 1, make.pick(50, 3), 5, 1, 1, 64)
    return summed(x, [1, 3, 5, 6], sums_of(x, 5, 64, 1))


@case("Sum", "all")
def sum_of_all(make: Maker) -> Problem:
    x = make.batch(1000)
    return summed(x, [0, 1], sums_of(x, 1, 1, x.size))


@case("Sum", "odd-columns")
def sum_of_columns(make: Maker) -> Problem:
    x = make.batch(3)
    return summed(x, [0], sums_of(x, x.shape[0], 3, 1))


@case("Sum", "outer-and-inner")
def sum_around(make: Maker) -> Problem:
    x = make.batch(8, make.pick(4096, 40))
    return summed(x, [0, 2], sums_of(x, *x.shape))


@case("Mean", "rows")
def mean_of_rows(make: Maker) -> Problem:
    x = make.batch(1000)
    sums = sums_of(x, 1, 1, 1000)
    problem = summed(x, [1], lambda index: sums(index) / 1000)
    problem.kernel = ()
    return problem


@case("BiasAddGrad")
def bias_gradient(make: Maker) -> Problem:
    x = make.batch(32)
    return Problem({"out_backprop": x}, (32,), sums_of(x, x.shape[0], 32, 1), inexact=True)


@fixed_case("Sum", "vector", shape=(1001,), axes=[0])
@fixed_case("Sum", "short-rows", shape=(41, 7), axes=[1])
@fixed_case("Sum", "three-rows", shape=(3, 257), axes=[1])
@fixed_case("Sum", "long-columns", shape=(16385, 3), axes=[0])
@fixed_case("Sum", "no-row", shape=(0, 300), axes=[0])
@fixed_case("Sum", "short-middle", shape=(13, 5, 3), axes=[1])
@fixed_case("Sum", "long-middle", shape=(2, 131, 3), axes=[1])
@fixed_case("Sum", "long-outer", shape=(129, 3, 5), axes=[0, 2])
@fixed_case("Sum", "long-inner", shape=(3, 5, 259), axes=[0, 2])
def sum_of_shape(draw: Arrays, shape: tuple[int, ...], axes: list[int]) -> Call:
    return Call({"input": draw.integers(*shape, low=-4, high=4), "axis": axes})


@fixed_case("Mean", "three-rows", dtype="float16", shape=(3, 257), axes=[1])
@fixed_case("Mean", "outer-and-inner", dtype="float16", shape=(3, 5, 59), axes=[0, 2])
def mean_that_divides_once(draw: Arrays, shape: tuple[int, ...], axes: list[int]) -> Call:
    x = draw.integers(*shape, low=0, high=4)
    return Call(
        {"input": x, "axis": axes}, tolerance=7e-4, expected=[x.mean(tuple(axes), np.float64)]
    )


@fixed_case("Max", "nan")
def last_piece_and_nan(draw: Arrays) -> Call:
    """In float16, stock's comparison loses a NaN."""
    x = draw.integers(3, 257)
    x[0, -1], x[1, 150] = 99, np.nan
    return Call({"input": x, "axis": [1]})


@fixed_case("BiasAddGrad", "NCHW-rank-2", shape=(50, 7))
@fixed_case("BiasAddGrad", "NCHW-rank-6", shape=(2, 7, 2, 3, 2, 3))
@fixed_case("BiasAddGrad", "NCHW-no-sample", shape=(0, 7, 3))
def bias_gradient_of_rank(draw: Arrays, shape: tuple[int, ...]) -> Call:
    dy = draw.integers(*shape, low=-99, high=99)
    sums = dy.sum(axis=(0, *range(2, dy.ndim)))
    return Call({"out_backprop": dy, "data_format": "NCHW"}, expected=[sums])
