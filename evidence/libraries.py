"""Makes a call of one of NVIDIA's libraries on the card."""

import ctypes
from ctypes import byref, c_double, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import Any

from . import solvers
from .bundle import Step
from .cudnn import Cudnn
from .loading import with_handle
from .operands import OnCard, Refused, Summed

_BLAS_TYPES = {
    0: "float32",
    1: "float64",
    2: "float16",
    4: "complex64",
    5: "complex128",
    14: "bfloat16",
}
# Of cublasComputeType_t, cublasStatus_t and cublasGemmAlgo_t.
_IN_FLOAT32, _IN_FLOAT64, _IN_TF32 = 68, 70, 77
_REFUSALS, _ANY_ALGORITHM = (7, 15), -1
_ADDS_BIAS, _LT_WORKSPACE = 4, 32 << 20  # A bit of cublasLtEpilogue_t.


def _check(status: int) -> None:
    if status:
        raise (Refused if status in _REFUSALS else RuntimeError)(f"cuBLAS's status {status}")


def _product(
    operands: OnCard,
    sides: list[int],
    operations: list[int],
    types: list[int],
    strides: list[int],
    batch: int,
    tf32: bool,
    epilogue: int | None = None,
) -> None:
    """The matrices are column-major, and those of a batch follow each other.

    A call with an epilogue is cuBLASLt's.
    """
    m, n, k = sides
    rows, columns = (
        (k if operations[0] else m, n if operations[1] else k, m),
        (m if operations[0] else k, k if operations[1] else n, n),
    )
    sizes = [
        stride * (count - 1) + height
        for stride, count, height in zip(strides, columns, rows, strict=True)
    ]
    dtypes = [_BLAS_TYPES[each] for each in types]
    samples = [batch * columns[i] * (strides[i] == rows[i]) for i in (0, 1)]
    data = [operands.input(batch * sizes[i], dtypes[i], samples[i]) for i in (0, 1)]
    # The result's first and last elements are alike, so each counts as a sample.
    data.append(operands.output(batch * sizes[2], 1, dtypes[2]))
    a, b, c = ((data[i], types[i], strides[i], c_int64(sizes[i])) for i in range(3))
    is_wide = dtypes[2] in ("float64", "complex128")
    one, zero = (((c_double if is_wide else c_float) * 2)(value, 0) for value in (1, 0))
    compute = (
        _IN_FLOAT64 if is_wide else _IN_TF32 if tf32 and dtypes[0] == "float32" else _IN_FLOAT32
    )
    if epilogue is None:
        api, handle = solvers.cublas()
        given = *operations, m, n, k, one, *a, *b, zero, *c, batch, compute, _ANY_ALGORITHM
        return operands.run(lambda: _check(api.cublasGemmStridedBatchedEx(handle, *given)))

    api, handle = with_handle("cublasLtCreate", "libcublasLt.so.13", "libcublasLt.so.12")

    def descriptor(kind: str, attributes: dict[int, Any], *arguments: Any) -> c_void_p:
        made = c_void_p()
        _check(getattr(api, f"cublasLt{kind}Create")(byref(made), *arguments))
        for name, value in attributes.items():
            size = c_size_t(ctypes.sizeof(value))
            _check(getattr(api, f"cublasLt{kind}SetAttribute")(made, name, byref(value), size))
        return made

    def matrix(i: int) -> tuple[c_void_p, c_void_p]:
        layout = types[i], *map(c_int64, (rows[i], columns[i], strides[i]))
        return data[i], descriptor("MatrixLayout", {5: c_int(batch), 6: c_int64(sizes[i])}, *layout)

    how: dict[int, Any] = {3: c_int(operations[0]), 4: c_int(operations[1]), 7: c_int(epilogue)}
    if epilogue & _ADDS_BIAS:
        how[8] = operands.input(m, dtypes[2])
    scale_type = 0 if dtypes[2].endswith("float16") else types[2]
    operation, result = descriptor("MatmulDesc", how, compute, scale_type), matrix(2)
    workspace = operands.scratch(_LT_WORKSPACE), c_size_t(_LT_WORKSPACE)
    arguments = (
        operation,
        one,
        *matrix(0),
        *matrix(1),
        zero,
        *result,
        *result,
        None,
        *workspace,
        None,
    )
    return operands.run(lambda: _check(api.cublasLtMatmul(handle, *arguments)))


def _fields(step: Step) -> dict[str, Any]:
    """The call's own arguments."""
    return {name: value for name, value in step.items() if name not in ("kind", "buffers")}


def operands_for(step: Step) -> OnCard:
    """Those that can show a wrapped index in this call."""
    if step["kind"] == "product":
        *outer, inner = step["sides"]
        adds_bias = step.get("epilogue", 0) & _ADDS_BIAS
        return Summed() if inner > max(outer) and not adds_bias else OnCard()
    return Summed() if step.get("step") == "filter" else OnCard()


def make(step: Step, operands: OnCard) -> None:
    """Raises Refused if the library does not take it."""
    fields = _fields(step)
    operands.scratch(0)  # The libraries take the context that this makes current.
    if step["kind"] == "product":
        _product(operands, **fields)
    elif step["kind"] in solvers.CALLS:
        solvers.CALLS[step["kind"]](operands, **fields)
    else:
        api, handle = with_handle("cudnnCreate", "libcudnn.so.9")
        getattr(Cudnn(api, operands, handle), step["kind"])(**fields)


def describe(step: Step) -> str:
    fields = (f"{name}={x}" for name, x in _fields(step).items())
    return f"{step['kind']} {' '.join(fields)}".replace(", ", ",")
