"""Tensor lists."""

from functools import partial
from typing import Any

import numpy as np

from ...problem import Given, Maker, Output, Problem
from ...registry import hook_case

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
