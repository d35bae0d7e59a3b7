"""The distinct values of a vector."""

import numpy as np

from ...data import Array, Pattern
from ...problem import Maker, Problem
from ..shared.by_sample import case_with_elements
from ..shared.periods import occurrences


def _distinct(x: Pattern) -> Array:
    """In the order of their first coming."""
    period = x.period()[: x.size]
    return np.asarray(period[np.sort(np.unique(period, return_index=True)[1])])


@case_with_elements("Unique", "indices", dtypes=("int8",))
def number_of_each(make: Maker) -> Problem:
    x = make.batch()
    distinct = _distinct(x)

    def oracle(i: Array) -> Array:
        return np.asarray(np.argmax(x.at(i)[:, None] == distinct, axis=1))

    return Problem({"x": x}, x.shape, oracle, dtype="int32", output=1)


@case_with_elements("UniqueWithCounts", "counts", dtypes=("int8",))
def count_of_each(make: Maker) -> Problem:
    x = make.batch()
    counts = np.array([occurrences(x)[x.period() == value].sum() for value in _distinct(x)])
    return Problem({"x": x}, counts.shape, lambda i: counts[i], dtype="int32", output=2, copies=4)
