"""Eigenvalues and singular values of diagonal matrices.

XLA rotates a matrix until it is diagonal. On full ones, a run would take the simulator over three
hours, as extrapolated from runs of up to 2^20 elements.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...data import Array, Pattern
from ...problem import Maker, Problem
from ..shared.by_sample import case_with_elements

#: A prime, as a pattern's own period is.
_DISTINCT_MATRICES = 431


@dataclass(frozen=True)
class _Diagonal(Pattern):
    def period(self) -> Array:
        side = self.shape[-1]
        diagonals = super().period()[: _DISTINCT_MATRICES * side]
        return np.ravel(diagonals.reshape(-1, side, 1) * np.eye(side))


def _spectrum(make: Maker, side: int, vectors: str, order: Callable[[Array], Array]) -> Problem:
    """`vectors` is the attribute that asks for them, and `order` sorts rows of diagonals."""
    shape = make.count(side, side), side, side
    matrices = _Diagonal(shape, make.dtype, make.seed, striped=True)

    def oracle(matrix: Array, place: Array) -> Array:
        diagonals = matrices.at(matrix[:, None], np.arange(side), np.arange(side))
        return order(diagonals)[np.arange(place.size), place]

    return Problem({"input": matrices, vectors: False}, shape[:2], oracle, inexact=True)


@case_with_elements("SelfAdjointEigV2", "diagonal", dtypes=("float32",))
def eigenvalues(make: Maker) -> Problem:
    return _spectrum(make, 48, "compute_v", np.sort)


@case_with_elements("Svd", "diagonal", dtypes=("float32",))
def singular_values(make: Maker) -> Problem:
    return _spectrum(make, 8, "compute_uv", lambda diagonals: -np.sort(-np.abs(diagonals)))
