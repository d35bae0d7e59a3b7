"""Large tables, of which a case reads or writes a few rows."""

import numpy as np

from ...data import Array, Pattern
from ...problem import Maker, Problem

ROWS = 40
#: Gathers move an even row in vectors, which would keep their offsets small.
ODD_WIDTH = 201


def with_odd_rows(make: Maker) -> Pattern:
    """Where it is over a power of two, so is the start of its last row."""
    return make.tensor(make.count(ODD_WIDTH) + (make.size != "under-2^31"), ODD_WIDTH)


def scattered(make: Maker, width: int) -> tuple[Array, Problem]:
    """Some rows of a large table, and a problem whose result is 0 but for an update to those."""
    shape = (make.count(width), width)
    rows, updates = make.rows(ROWS, shape[0]), make.tensor(ROWS, width)

    def oracle(i: Array, j: Array) -> Array:
        at = np.searchsorted(rows, i)
        return np.where(rows[at] == i, updates.at(at, j), 0)

    return rows, Problem({"updates": updates}, shape, oracle, probes=list(rows * width))
