"""Factorizations and solvers."""

from dataclasses import dataclass

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array, Pattern
from ...problem import Given, Maker, Problem
from ...registry import CASES, Case, fixed_case
from ..shared.by_sample import Samples, by_sample, case_with_elements
from ..shared.empty import empty_case, ones

#: A prime, as a pattern's own period is.
_DISTINCT_MATRICES = 251


@dataclass(frozen=True)
class _Regular(Pattern):
    """Matrices near the identity. One of three rows holds the diagonals of such a matrix."""

    def period(self) -> Array:
        rows, columns = self.shape[-2:]
        identity = np.eye(rows) if rows == columns else np.eye(3)[:, 1:2]
        numbers = super().period()[: _DISTINCT_MATRICES * rows * columns]
        return np.ravel(numbers.reshape(-1, rows, columns) / 256 + identity)


def _regular(rows: int, columns: int) -> Samples:
    return Samples((None, rows, columns), {}, _Regular)


for _op in "Cholesky", "Lu", "MatrixInverse":
    by_sample(_op, inputs={"input": _regular(16, 16)}, result=(None, 16, 16))
by_sample("MatrixDeterminant", inputs={"input": _regular(16, 16)}, result=(None,))
by_sample("LogMatrixDeterminant", inputs={"input": _regular(16, 16)}, result=(None,), output=1)
for _op, _side, _vectors in ("SelfAdjointEigV2", 48, "compute_v"), ("Svd", 16, "compute_uv"):
    _matrices = {"input": Samples((None, _side, _side))}
    by_sample(_op, inputs=_matrices, result=(None, _side), others={_vectors: False})
for _op, _matrix, _sides in [
    ("MatrixSolve", {"matrix": _regular(8, 8)}, Samples((None, 8, 500))),
    ("MatrixTriangularSolve", {"matrix": _regular(8, 8)}, Samples((None, 8, 500))),
    ("TridiagonalSolve", {"diagonals": _regular(3, 40)}, Samples((None, 40, 300))),
]:
    by_sample(_op, inputs=_matrix | {"rhs": _sides}, result=_sides.sides, mostly_zero=True)


@case_with_elements("TridiagonalSolve", "no-pivoting", dtypes=("float32",))
def without_pivoting(make: Maker) -> Problem:
    pivoting = CASES["TridiagonalSolve/by-sample/float32"]
    assert isinstance(pivoting, Case)
    problem = pivoting.build(make)
    problem.arguments["partial_pivoting"] = False
    return problem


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
