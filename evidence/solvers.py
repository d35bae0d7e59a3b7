"""Makes a piece's call of cuFFT, cuSOLVER or cuBLAS's triangular solve on the card, in float32."""

from collections.abc import Callable
from ctypes import byref, c_float, c_int, c_longlong, c_size_t, c_void_p

import numpy as np

from .loading import load, with_handle
from .operands import OnCard, Refused

_CUFFT = "libcufft.so.12", "libcufft.so.11"
_CUSOLVER = "libcusolver.so.12", "libcusolver.so.11"
#: What TensorFlow gives cuFFT at most.
_MOST_WORKSPACE = 4 << 30
_COMPLEX_TO_COMPLEX, _FORWARD, _UPPER, _RIGHT, _WITH_VECTORS = 0x29, -1, 1, 1, 1


def _check(status: int) -> None:
    if status:
        raise Refused(f"the library's status {status}")


def _run(operands: OnCard, call: Callable[..., int], *arguments: object) -> None:
    operands.run(lambda: _check(call(*arguments)))


def _pointers(operands: OnCard, first: c_void_p, batch: int, size: int) -> c_void_p:
    starts = (first.value or 0) + 4 * size * np.arange(batch, dtype=np.uint64)
    return operands.holding(starts.tobytes())


def fft(operands: OnCard, length: int, batch: int) -> None:
    api, plan, workspace = load(*_CUFFT), c_int(), c_size_t()
    _check(api.cufftCreate(byref(plan)) or api.cufftSetAutoAllocation(plan, 0))
    sides = byref(c_longlong(length))
    layout = sides, c_longlong(1), c_longlong(length)
    form = _COMPLEX_TO_COMPLEX, c_longlong(batch), byref(workspace)
    _check(api.cufftMakePlanMany64(plan, 1, sides, *layout, *layout, *form))
    if workspace.value > _MOST_WORKSPACE:
        raise Refused(f"a workspace of {workspace.value:,} bytes")
    _check(api.cufftSetWorkArea(plan, operands.scratch(workspace.value)))
    signals, spectra = (
        operands.scratch(8 * batch * length),
        operands.output(batch, length, "complex64"),
    )
    _run(operands, api.cufftExecC2C, plan, signals, spectra, _FORWARD)


def cholesky(operands: OnCard, batch: int) -> None:
    """Of matrices of one number. Each status must be written."""
    api, handle = with_handle("cusolverDnCreate", *_CUSOLVER)
    matrices = _pointers(operands, operands.input(batch, "float32"), batch, 1)
    statuses = operands.output(batch, 1, "int32")
    _run(operands, api.cusolverDnSpotrfBatched, handle, _UPPER, 1, matrices, 1, statuses, batch)


def svd(operands: OnCard, side: int, batch: int) -> None:
    api, handle = with_handle("cusolverDnCreate", *_CUSOLVER)
    settings, size = c_void_p(), c_int()
    _check(api.cusolverDnCreateGesvdjInfo(byref(settings)))
    # The least singular values of a matrix of one number are noise, so they count as one sample.
    values = operands.output(1, batch * side, "float32")
    a, u, v = (operands.input(batch * side**2, "float32") for _ in range(3))
    given = handle, _WITH_VECTORS, side, side, a, side, values, u, side, v, side
    _check(api.cusolverDnSgesvdjBatched_bufferSize(*given, byref(size), settings, batch))
    rest = operands.scratch(4 * size.value), size, operands.output(batch, 1, "int32"), settings
    _run(operands, api.cusolverDnSgesvdjBatched, *given, *rest, batch)


def triangular_solve(operands: OnCard, sides: int) -> None:
    """Two systems of one row, as TensorFlow's kernel states them."""
    api, handle = with_handle("cublasCreate_v2", "libcublas.so.13", "libcublas.so.12")
    a = _pointers(operands, operands.input(2, "float32"), 2, 1)
    b = _pointers(operands, operands.overwritten(2 * sides, "float32", result=1), 2, sides)
    form = _RIGHT, _UPPER, 0, 0, sides, 1, byref(c_float(1))
    _run(operands, api.cublasStrsmBatched, handle, *form, a, 1, b, sides, 2)


CALLS: dict[str, Callable[..., None]] = {
    x.__name__: x for x in (fft, cholesky, svd, triangular_solve)
}
