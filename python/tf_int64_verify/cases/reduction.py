"""Reduce."""

import math
from collections.abc import Callable

import numpy as np

from ..data import PERIOD, Array, Pattern
from ..problem import FLOATS, Maker, Problem, case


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


@case("Sum", "middle", FLOATS)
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
