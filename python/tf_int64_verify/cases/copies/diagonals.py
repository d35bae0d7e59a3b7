"""The band and the diagonals of matrices: of a batch of small ones, then of one large one."""

import math
from functools import partial
from typing import Any

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array
from ...problem import SIZES, Given, Maker, Problem
from ...registry import case, fixed_case, hook_case

_ROWS, _COLUMNS = 30, 33
#: Diagonals -1 to 2 of such a matrix. Only the lowest is shorter than _ROWS, and it is padded last.
_BAND = {"k": [-1, 2], "align": "RIGHT_LEFT"}
_DIAGONALS = 4
_PADDING = 9


def _in_band(row: Array, column: Array) -> Array:
    return np.asarray((column - row >= -1) & (column - row <= 2))


def _packed(row: Array, column: Array) -> tuple[Array, Array]:
    """Where an element of the band is among the packed diagonals."""
    return 2 - (column - row), np.minimum(row, column)


@case("MatrixBandPart")
def band_part(make: Maker) -> Problem:
    x = make.batch(_ROWS, _COLUMNS)
    return Problem(
        {"input": x, "num_lower": 11, "num_upper": 17},
        x.shape,
        lambda n, i, j: np.where((i - j <= 11) & (j - i <= 17), x.at(n, i, j), 0),
    )


@case("MatrixDiagV3")
def diag(make: Maker) -> Problem:
    diagonals = make.tensor(make.count(_ROWS, _COLUMNS), _DIAGONALS, _ROWS)
    arguments = {
        "diagonal": diagonals,
        "num_rows": _ROWS,
        "num_cols": _COLUMNS,
        "padding_value": Given(np.array(_PADDING), make.dtype),
    }
    return Problem(
        {**arguments, **_BAND},
        (diagonals.shape[0], _ROWS, _COLUMNS),
        lambda n, i, j: np.where(_in_band(i, j), diagonals.at(n, *_packed(i, j)), _PADDING),
    )


@case("MatrixDiagPartV3")
def diag_part(make: Maker) -> Problem:
    x = make.batch(_ROWS, _COLUMNS)

    def oracle(n: Array, diagonal: Array, along: Array) -> Array:
        row, column = along + np.maximum(diagonal - 2, 0), along + np.maximum(2 - diagonal, 0)
        return np.where(row < _ROWS, x.at(n, row, column), _PADDING)

    return Problem(
        {"input": x, "padding_value": Given(np.array(_PADDING), make.dtype), **_BAND},
        (x.shape[0], _DIAGONALS, _ROWS),
        oracle,
        reaches=lambda n, i, _: (n, 0 * i, i),
    )


@case("MatrixSetDiagV3")
def set_diag(make: Maker) -> Problem:
    x = make.batch(_ROWS, _COLUMNS)
    diagonals = make.tensor(x.shape[0], _DIAGONALS, _ROWS)
    return Problem(
        {"input": x, "diagonal": diagonals, **_BAND},
        x.shape,
        lambda n, i, j: np.where(_in_band(i, j), diagonals.at(n, *_packed(i, j)), x.at(n, i, j)),
    )


def _side(make: Maker) -> int:
    """Of one square matrix of the wanted size."""
    return math.isqrt(SIZES[make.size]) + (make.size != "under-2^31")


@hook_case("MatrixBandPart", "one-matrix", dtypes=("bool",))
def causal_mask(make: Maker) -> Problem:
    x = make.tensor(*[_side(make)] * 2)
    arguments = {"input": x, "num_lower": -1, "num_upper": 0}
    return Problem(arguments, x.shape, lambda i, j: x.at(i, j) * (j <= i))


def _diagonal(name: str, make: Maker, **arguments: Any) -> Problem:
    x = make.tensor(*[_side(make)] * 2)
    arguments |= make.scalars(padding_value=0) if arguments else {}
    return Problem({name: x, **arguments}, x.shape[:1], lambda i: x.at(i, i))


hook_case("DiagPart")(partial(_diagonal, "input"))
hook_case("MatrixDiagPart")(partial(_diagonal, "input"))
hook_case("MatrixDiagPartV2")(partial(_diagonal, "input", k=0))


def _with_diagonal(onto_matrix: bool, make: Maker, **arguments: Any) -> Problem:
    side = _side(make)
    x, diagonal = make.tensor(side, side), make.tensor(side)
    arguments |= make.scalars(padding_value=0) if "num_rows" in arguments else {}
    return Problem(
        {"diagonal": diagonal, **arguments} | ({"input": x} if onto_matrix else {}),
        x.shape,
        lambda i, j: np.where(i == j, diagonal.at(i), onto_matrix * x.at(i, j)),
        probes=[i * (side + 1) for i in range(0, side, 1000)],
    )


hook_case("MatrixDiag")(partial(_with_diagonal, False))
hook_case("MatrixDiagV2")(partial(_with_diagonal, False, k=0, num_rows=-1, num_cols=-1))
hook_case("MatrixSetDiag")(partial(_with_diagonal, True))
hook_case("MatrixSetDiagV2")(partial(_with_diagonal, True, k=0))


@case("Diag")
def diagonal_matrix(make: Maker) -> Problem:
    side = _side(make)
    x = make.tensor(side)
    return Problem(
        {"diagonal": x},
        (side, side),
        lambda i, j: np.where(i == j, x.at(i), 0),
        probes=[i * (side + 1) for i in range(0, side, 1000)],
    )


@fixed_case("MatrixBandPart", "lower-triangle", lower=-1, upper=0)
@fixed_case("MatrixBandPart", "upper-triangle", lower=0, upper=-1)
@fixed_case("MatrixBandPart", "narrow", lower=2, upper=3)
def band_of_tall_matrices(draw: Arrays, lower: int, upper: int) -> Call:
    return Call({"input": draw.normal(5, 9, 7), "num_lower": lower, "num_upper": upper})


def _aligned_diagonals(draw: Arrays, align: str) -> Call:
    matrices, diagonals, padding = draw.normal(5, 9, 7), draw.normal(5, 10, 7), np.float32(3)
    by_op: dict[str, dict[str, Any]] = {
        "MatrixDiagPartV3": {"input": matrices, "padding_value": padding},
        "MatrixSetDiagV3": {"input": matrices, "diagonal": diagonals},
        "MatrixDiagV3": {
            "diagonal": diagonals,
            "num_rows": 9,
            "num_cols": 7,
            "padding_value": padding,
        },
    }
    return Call(by_op[draw.op] | {"k": [-4, 5], "align": align})


for _op in "MatrixDiagPartV3", "MatrixSetDiagV3", "MatrixDiagV3":
    fixed_case(_op, "left-right", align="LEFT_RIGHT")(_aligned_diagonals)
    fixed_case(_op, "right-left", align="RIGHT_LEFT")(_aligned_diagonals)


@fixed_case("DiagPart", "square")
def diagonal_of_square(draw: Arrays) -> Call:
    return Call({"input": draw.normal(120, 120)})
