"""Cases for the ops that treat each row by itself, so the CPU can run just the checked rows."""

from typing import Any

import numpy as np

from ... import on_cpu
from ...data import Array
from ...problem import Maker, Problem
from ...registry import hook_case

#: An input that holds a pattern's numbers as they are, from -8 to 8.
WHOLE_NUMBERS: dict[str, Any] = {}


def by_row(
    op: str,
    *,
    row: tuple[int, ...],
    inputs: dict[str, dict[str, Any]],
    others: dict[str, Any] | None = None,
    dtype: str = "float16",
    output: int = 0,
) -> None:
    """Registers a case that only the hook runs.

    Each of `inputs` is a large batch of the shape `row`, with those fields of `Pattern`. `others`
    are the op's small inputs and attributes, and `output` is the one that is checked.
    """
    small = others or {}

    @hook_case(op, "by-row", dtypes=(dtype,))
    def build(make: Maker) -> Problem:
        patterns = {name: make.batch(*row, striped=True, **how) for name, how in inputs.items()}

        def oracle(n: Array, *within: Array) -> Array:
            rows, where = np.unique(n, return_inverse=True)
            index = np.ix_(rows, *map(np.arange, row))
            given: dict[str, Any] = {name: x.at(*index) for name, x in patterns.items()}
            results = on_cpu.evaluate(op, make.dtype, output=output, **given, **small)
            return np.asarray(results[(where, *within)])

        shape = next(iter(patterns.values())).shape
        return Problem(patterns | small, shape, oracle, inexact=True, output=output)
