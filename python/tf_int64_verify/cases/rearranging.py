"""Strided copy: the ops' older versions, slices that are written, and tensor lists."""

import math
from functools import partial
from typing import Any

import numpy as np

from ..data import Array
from ..problem import SIZES, Given, Maker, Output, Problem, Reference, Variable, hook_case


@hook_case("Concat")
def concat(make: Maker) -> Problem:
    x = make.tensor(make.count(1000), 300)
    y = make.tensor(x.shape[0], 700)
    return Problem(
        {"concat_dim": 1, "values": [x, y]},
        (x.shape[0], 1000),
        lambda i, j: x.at(i, j) + y.at(i, j - 300),
    )


@hook_case("Reverse")
def reverse(make: Maker) -> Problem:
    x = make.batch(1000)
    arguments = {"tensor": x, "dims": [True, False]}
    return Problem(arguments, x.shape, lambda i, j: x.at(x.shape[0] - 1 - i, j))


@hook_case("ConjugateTranspose")
def conjugate_transpose(make: Maker) -> Problem:
    x = make.batch(5, 64)
    shape = (5, x.shape[0], 64)
    return Problem({"x": x, "perm": [1, 0, 2]}, shape, lambda i, j, k: x.at(j, i, k))


@hook_case("ReverseSequence")
def reverse_sequences(make: Maker) -> Problem:
    x = make.batch(8, 64)
    lengths = make.tensor(x.shape[0], dtype="int32", unsigned=True)

    def oracle(n: Array, t: Array, c: Array) -> Array:
        length = lengths.at(n).astype(np.int64)
        return x.at(n, np.where(t < length, length - 1 - t, t), c)

    return Problem({"input": x, "seq_lengths": lengths, "seq_dim": 1}, x.shape, oracle)


@hook_case("SpaceToBatch")
def space_to_batch(make: Maker) -> Problem:
    x = make.batch(8, 8, 16)
    count = x.shape[0]
    return Problem(
        {"input": x, "paddings": [[0, 0], [0, 0]], "block_size": 2},
        (4 * count, 4, 4, 16),
        lambda n, h, w, c: x.at(n % count, 2 * h + n // count // 2, 2 * w + n // count % 2, c),
    )


@hook_case("BatchToSpace")
def batch_to_space(make: Maker) -> Problem:
    count = make.count(8, 8, 16)
    x = make.tensor(4 * count, 4, 4, 16)
    return Problem(
        {"input": x, "crops": [[0, 0], [0, 0]], "block_size": 2},
        (count, 8, 8, 16),
        lambda n, h, w, c: x.at((h % 2 * 2 + w % 2) * count + n, h // 2, w // 2, c),
    )


def _assign_slice(name: str, holder: Any, make: Maker) -> Problem:
    x = make.batch(1000)
    value = make.tensor(x.shape[0], 1)
    index = {"begin": [0, 7], "end": [0, 11], "strides": [-1, 1], "begin_mask": 1, "end_mask": 1}
    return Problem(
        {name: holder(x), "value": value, **index},
        x.shape,
        lambda i, j: np.where((j >= 7) & (j < 11), value.at(x.shape[0] - 1 - i, 0), x.at(i, j)),
        probes=[x.size - 990],
    )


hook_case("ResourceStridedSliceAssign")(partial(_assign_slice, "ref", Variable))
hook_case("StridedSliceAssign")(partial(_assign_slice, "ref", Reference))
hook_case("TensorStridedSliceUpdate")(partial(_assign_slice, "input", lambda x: x))


def _side(make: Maker) -> int:
    """Of one square matrix of the wanted size."""
    return math.isqrt(SIZES[make.size]) + (make.size != "under-2^31")


@hook_case("MatrixBandPart", "one-matrix", ("bool",))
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


@hook_case("_ParallelConcatUpdate")
def update_row(make: Maker) -> Problem:
    x = make.batch(1000)
    row, last = make.tensor(1, 1000), x.shape[0] - 1
    return Problem(
        {"value": x, "update": row, "loc": last},
        x.shape,
        lambda i, j: np.where(i == last, row.at(0, j), x.at(i, j)),
    )


_ELEMENTS = 17


def _joined(op: str, make: Maker) -> Problem:
    x = make.tensor(_ELEMENTS, make.count(_ELEMENTS, 1000), 1000)
    order = np.arange(_ELEMENTS)[:: -1 if op == "TensorListGather" else 1]
    made = Output("TensorListFromTensor", {"tensor": x, "element_shape": -1})
    arguments: dict[str, Any] = {"input_handle": made, "element_dtype": make.dtype}
    arguments |= {} if op == "TensorListConcat" else {"element_shape": -1}
    arguments |= {"indices": Given(order, "int32")} if op == "TensorListGather" else {}
    arguments |= {"leading_dims": Given(np.zeros(0), "int64")} if op.endswith("V2") else {}
    if "Concat" in op:
        shape = (x.size // 1000, 1000)
        return Problem(arguments, shape, lambda i, j: x.at(*np.divmod(i, x.shape[1]), j), copies=1)
    return Problem(arguments, x.shape, lambda n, i, j: x.at(order[n], i, j), copies=1)


for _op in "TensorListStack", "TensorListGather", "TensorListConcat", "TensorListConcatV2":
    hook_case(_op)(partial(_joined, _op))


def _listed(make: Maker, splits: bool = False, **arguments: Any) -> Problem:
    """The list has one element, which is large."""
    rows = make.count(1000)
    x = make.tensor(rows, 1000) if splits else make.tensor(1, rows, 1000)
    read = {"index": 0, "element_shape": -1, "element_dtype": make.dtype}
    return Problem(
        {"tensor": x, **arguments} | ({"lengths": [rows]} if splits else {}),
        (rows, 1000),
        x.at if splits else partial(x.at, 0),
        reader=Output("TensorListGetItem", read),
    )


hook_case("TensorListFromTensor")(partial(_listed, element_shape=-1))
hook_case("TensorListScatter")(partial(_listed, indices=[0], element_shape=-1))
hook_case("TensorListScatterV2")(partial(_listed, indices=[0], element_shape=-1, num_elements=1))
hook_case("TensorListSplit")(partial(_listed, splits=True, element_shape=-1))


def _reserved(make: Maker, shape: list[int]) -> Output:
    arguments = {"element_shape": shape, "num_elements": 1, "element_dtype": make.dtype}
    return Output("TensorListReserve", arguments)


@hook_case("TensorListScatterIntoExistingList")
def scatter_into_list(make: Maker) -> Problem:
    return _listed(make, indices=[0], input_handle=_reserved(make, [-1, 1000]))


def _unset_element(make: Maker, output: int, **arguments: Any) -> Problem:
    """An element that was never set reads as zeros."""
    shape = [make.count(1000), 1000]
    arguments |= {"input_handle": _reserved(make, shape), "element_shape": shape}
    arguments |= {"element_dtype": make.dtype}
    return Problem(arguments, tuple(shape), lambda i, _: 0 * i, output=output)


hook_case("TensorListGetItem", "unset")(partial(_unset_element, output=0, index=0))
hook_case("TensorListPopBack", "unset")(partial(_unset_element, output=1))
