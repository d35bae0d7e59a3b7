"""Cases for the ops that have no plan for large tensors. Only their empty variants are run."""

from functools import partial
from typing import Any

import numpy as np

from ...problem import EMPTY, Given, Maker, Problem
from ...registry import Case, add


def ones(*shape: int, dtype: str = "float32") -> Given:
    return Given(np.ones(shape), dtype)


def integers(values: Any, dtype: str = "int64") -> Given:
    return Given(np.array(values), dtype)


def _problem(arguments: dict[str, Any], _: Maker) -> Problem:
    return Problem(arguments, shape=(), oracle=np.zeros)


def empty_case(*ops: str, **arguments: Any) -> None:
    """Registers a small call of each op. `--size empty` sets each of its sizes to 0 in turn."""
    for op in ops:
        add(Case(op, "", "float32", partial(_problem, arguments), sizes=(EMPTY,)))
