"""Factorizations and solvers."""

import numpy as np

from ...comparison import Arrays, Call
from ...problem import Given
from ...registry import fixed_case
from ..shared.empty import empty_case, ones

_SQUARES = Given(np.tile(np.eye(4), (3, 1, 1)), "float32")
empty_case("Cholesky", "Lu", "SelfAdjointEigV2", "Svd", input=_SQUARES)
empty_case("LogMatrixDeterminant", "MatrixDeterminant", "MatrixInverse", input=_SQUARES)
empty_case("MatrixSolve", "MatrixTriangularSolve", matrix=_SQUARES, rhs=ones(3, 4, 2))


@fixed_case("Svd", "no-column", needs_patches=True)
def singular_vectors_of_nothing(draw: Arrays) -> Call:
    """The left ones are the identity."""
    expected = [np.zeros((3, 0)), np.broadcast_to(np.eye(11), (3, 11, 11)), np.zeros((3, 0, 0))]
    return Call({"input": draw.normal(3, 11, 0), "full_matrices": True}, expected=expected)


@fixed_case("TridiagonalSolve", "one-row", rows=1, needs_patches=True)
@fixed_case("TridiagonalSolve", "two-rows", rows=2, needs_patches=True)
def short_system(draw: Arrays, rows: int) -> Call:
    """TensorFlow solves these itself, and leaves longer ones to cuSPARSE."""
    diagonals = draw.normal(3, rows)
    diagonals[1] += 4  # Far from singular.
    return Call({"diagonals": diagonals, "rhs": draw.normal(rows, 3000)}, tolerance=1e-4)
