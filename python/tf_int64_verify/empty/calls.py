"""Small calls of the ops that have no plan, and so no case. Only their empty variants are run."""

from functools import partial
from typing import Any

import numpy as np

from ..problem import Case, Given, Maker, Problem


def _floats(*shape: int, dtype: str = "float32") -> Given:
    return Given(np.ones(shape), dtype)


def _integers(values: Any, dtype: str = "int64") -> Given:
    return Given(np.array(values), dtype)


_COMPLEX, _REAL = _floats(5, 4, 4, 4, dtype="complex64"), _floats(5, 4, 4, 4)
_SQUARES = Given(np.tile(np.eye(4), (3, 1, 1)), "float32")
_INDICES, _VALUES = _integers([[0, 0], [1, 2], [3, 1]]), _floats(3)
_SHAPE, _ONE = _integers([4, 5]), _floats()
_SPARSE = {"indices": _INDICES, "values": _VALUES}
_BOXES = {"boxes": _floats(3, 4), "scores": _floats(3), "max_output_size": 2}
_BOXES |= {"iou_threshold": _ONE}
_STATES, _GATES = _floats(3, 2), _floats(7, 3, 2)
_LSTM = {"cs_prev": _STATES, "h_prev": _STATES, "w": _floats(7, 8), "b": _floats(8)}
_LSTM |= dict.fromkeys(("wci", "wcf", "wco"), _floats(2))
_BLOCK = _LSTM | {"seq_len_max": _integers(0), "x": _floats(7, 3, 5)}
_LSTM_RESULTS = "i", "cs", "f", "o", "ci", "co", "cs_grad", "h_grad"
_GRU = {"x": _floats(3, 5), "h_prev": _STATES, "w_ru": _floats(7, 4), "w_c": _floats(7, 2)}
_GRU |= {"b_ru": _floats(4), "b_c": _floats(2)}

#: The ops, and their arguments.
_CALLS: list[tuple[str, dict[str, Any]]] = [
    ("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", {"input": _COMPLEX}),
    *(
        (f"{name}{suffix}", {"input": x, "fft_length": [4] * rank})
        for name, x in [("RFFT", _REAL), ("IRFFT", _COMPLEX)]
        for rank, suffix in enumerate(["", "2D", "3D"], 1)
    ),
    ("FFTND IFFTND IRFFTND", {"input": _COMPLEX, "fft_length": [4, 4], "axes": [2, 3]}),
    ("RFFTND", {"input": _REAL, "fft_length": [4, 4], "axes": [2, 3]}),
    (
        "Cholesky LogMatrixDeterminant Lu MatrixDeterminant MatrixInverse SelfAdjointEigV2 Svd",
        {"input": _SQUARES},
    ),
    ("MatrixSolve MatrixTriangularSolve", {"matrix": _SQUARES, "rhs": _floats(3, 4, 2)}),
    ("Unique UniqueWithCounts", {"x": _VALUES}),
    ("DebugNumericSummaryV2", {"input": _STATES, "tensor_debug_mode": 3}),
    ("NonMaxSuppressionV2", _BOXES),
    ("NonMaxSuppressionV3 NonMaxSuppressionV4", _BOXES | {"score_threshold": _ONE}),
    ("SparseFillEmptyRows", _SPARSE | {"dense_shape": _SHAPE, "default_value": _ONE}),
    (
        "SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad",
        {"reverse_index_map": _integers([0, 1, 3]), "grad_values": _floats(4)},
    ),
    (
        "RaggedFillEmptyRows",
        {
            "value_rowids": _integers([0, 1, 3]),
            "values": _VALUES,
            "nrows": 4,
            "default_value": _ONE,
        },
    ),
    ("SparseReorder", {"input_indices": _INDICES, "input_values": _VALUES, "input_shape": _SHAPE}),
    ("SparseReshape", {"input_indices": _INDICES, "input_shape": _SHAPE, "new_shape": [20]}),
    ("SparseSlice", _SPARSE | {"shape": _SHAPE, "start": [1, 1], "size": [4, 5]}),
    (
        "SparseSliceGrad",
        {"backprop_val_grad": _floats(1), "input_indices": _INDICES, "input_start": [0, 0]}
        | {"output_indices": _integers([[0, 0]])},
    ),
    ("SparseSplit", _SPARSE | {"split_dim": 0, "shape": _SHAPE, "num_split": 2}),
    (
        "SparseConcat",
        {
            "indices": [_INDICES] * 2,
            "values": [_VALUES] * 2,
            "shapes": [_SHAPE] * 2,
            "concat_dim": 0,
        },
    ),
    (
        "CTCLossV2",
        {"inputs": _floats(7, 3, 5), "labels_indices": _integers([[0, 0], [1, 0], [2, 0]])}
        | {"labels_values": _integers([1] * 3, "int32")}
        | {"sequence_length": _integers([7] * 3, "int32")},
    ),
    ("BlockLSTM BlockLSTMV2", _BLOCK),
    (
        "BlockLSTMGrad BlockLSTMGradV2",
        _BLOCK | dict.fromkeys([*_LSTM_RESULTS, "h"], _GATES) | {"use_peephole": True},
    ),
    (
        "LSTMBlockCellGrad",
        _LSTM | dict.fromkeys(_LSTM_RESULTS, _STATES) | {"x": _floats(3, 5), "use_peephole": True},
    ),
    ("GRUBlockCell", _GRU),
    ("GRUBlockCellGrad", _GRU | dict.fromkeys(("r", "u", "c", "d_h"), _STATES)),
    ("DenseToCSRSparseMatrix", {"dense_input": _floats(4, 5), "indices": _INDICES}),
    ("SparseMatrixZeros", {"dense_shape": _SHAPE, "type": "float32"}),
]


def _problem(arguments: dict[str, Any], _: Maker) -> Problem:
    return Problem(arguments, (), np.zeros)


CALLS = {
    case.name: case
    for ops, arguments in _CALLS
    for case in (Case(op, "", "float32", partial(_problem, arguments)) for op in ops.split())
}
