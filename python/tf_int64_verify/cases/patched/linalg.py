"""The band and diagonals of matrices, and the LSTM cell."""

import numpy as np

from ...data import Array
from ...problem import Given, Maker, Problem, case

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


@case("TridiagonalMatMul", dtypes=("float32",))
def tridiagonal_product(make: Maker) -> Problem:
    x = make.batch(10, 100)
    above, main, below = (make.tensor(x.shape[0], 1, 10) for _ in range(3))
    return Problem(
        {"superdiag": above, "maindiag": main, "subdiag": below, "rhs": x},
        x.shape,
        lambda n, i, j: (
            above.at(n, 0, i) * x.at(n, i + 1, j)
            + main.at(n, 0, i) * x.at(n, i, j)
            + below.at(n, 0, i) * x.at(n, i - 1, j)
        ),
    )


@case("LSTMBlockCell")
def lstm_input_gate(make: Maker) -> Problem:
    """The op copies its wide input beside the state. The gate reads both ends of that copy."""
    width, cells = 1000, 2
    x = make.batch(width)
    state = make.tensor(x.shape[0], cells)
    weights = np.zeros((width + cells, 4 * cells))
    weights[[0, width - 1, -1]] = 1 / 16
    unused = Given(np.zeros(cells), make.dtype)

    def oracle(n: Array, _: Array) -> Array:
        total = x.at(n, 0) + x.at(n, width - 1) + state.at(n, cells - 1)
        return np.asarray(1 / (1 + np.exp(-total / 16)))

    arguments = {
        "x": x,
        "cs_prev": state,
        "h_prev": state,
        "w": Given(weights, make.dtype),
        "b": Given(np.zeros(4 * cells), make.dtype),
        **dict.fromkeys(["wci", "wcf", "wco"], unused),
    }
    return Problem(
        arguments, state.shape, oracle, reaches=lambda n, i: (n, 0 * i), inexact=True, copies=1
    )
