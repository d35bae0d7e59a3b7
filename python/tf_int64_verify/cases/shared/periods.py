"""Views of a pattern for the oracles of reductions."""

import numpy as np

from ...data import PERIOD, Array, Pattern


def occurrences(x: Pattern) -> Array:
    """How often each element of the period occurs in `x`."""
    counts: Array = x.size // PERIOD + (np.arange(PERIOD) < x.size % PERIOD)
    return counts


def rows_of(x: Pattern, rows: Array) -> Array:
    return x.at(rows[:, None], np.arange(x.shape[1]))
