"""Makes a piece's call of cuFFT, or of a solver of cuSOLVER, cuBLAS or cuSPARSE, in float32."""

import math
from collections.abc import Callable, Sequence
from ctypes import CDLL, byref, c_float, c_int, c_longlong, c_size_t, c_void_p

import numpy as np

from .loading import load, with_handle
from .operands import SMALL_FLOAT32, OnCard, Refused

_CUFFT = "libcufft.so.12", "libcufft.so.11"
#: What TensorFlow gives cuFFT at most.
_MOST_WORKSPACE = 4 << 30
_COMPLEX_TO_COMPLEX, _FORWARD, UPPER, _RIGHT, WITH_VECTORS = 0x29, -1, 1, 1, 1
_FROM_REAL, _TO_REAL = (0x2A, 0x6A), (0x2C, 0x6C)
#: cuFFT's kinds of transform, in single and in double precision.
TRANSFORMS = _COMPLEX_TO_COMPLEX, 0x69, *_FROM_REAL, *_TO_REAL


def cusolver() -> tuple[CDLL, c_void_p]:
    return with_handle("cusolverDnCreate", "libcusolver.so.12", "libcusolver.so.11")


def cublas() -> tuple[CDLL, c_void_p]:
    return with_handle("cublasCreate_v2", "libcublas.so.13", "libcublas.so.12")


def check(status: int) -> None:
    if status:
        raise Refused(f"the library's status {status}")


def _run(operands: OnCard, call: Callable[..., int], *arguments: object) -> None:
    operands.run(lambda: check(call(*arguments)))


def _pointers(operands: OnCard, first: c_void_p, batch: int, size: int) -> c_void_p:
    starts = (first.value or 0) + 4 * size * np.arange(batch, dtype=np.uint64)
    return operands.holding(starts.tobytes())


def plan_fft(kind: int, lengths: Sequence[int], batch: int) -> tuple[c_int, int]:
    """As TensorFlow makes it. Also gives the bytes of its workspace."""
    api, plan, workspace = load(*_CUFFT), c_int(), c_size_t()
    check(api.cufftCreate(byref(plan)) or api.cufftSetAutoAllocation(plan, 0))
    array = c_longlong * len(lengths)

    def layout(is_half: bool) -> tuple[object, ...]:
        sides = [*lengths[:-1], lengths[-1] // 2 + 1] if is_half else lengths
        return array(*sides), c_longlong(1), c_longlong(math.prod(sides))

    arrays = array(*lengths), *layout(kind in _TO_REAL), *layout(kind in _FROM_REAL)
    form = kind, c_longlong(batch), byref(workspace)
    check(api.cufftMakePlanMany64(plan, len(lengths), *arrays, *form))
    return plan, workspace.value


def fft(operands: OnCard, length: int, batch: int) -> None:
    api = load(*_CUFFT)
    plan, workspace = plan_fft(_COMPLEX_TO_COMPLEX, [length], batch)
    if workspace > _MOST_WORKSPACE:
        raise Refused(f"a workspace of {workspace:,} bytes")
    check(api.cufftSetWorkArea(plan, operands.scratch(workspace)))
    signals, spectra = (
        operands.scratch(8 * batch * length),
        operands.output(batch, length, "complex64"),
    )
    _run(operands, api.cufftExecC2C, plan, signals, spectra, _FORWARD)


def cholesky(operands: OnCard, batch: int) -> None:
    """Of matrices of one number. Each status must be written."""
    api, handle = cusolver()
    matrices = _pointers(operands, operands.input(batch, "float32"), batch, 1)
    statuses = operands.output(batch, 1, "int32")
    _run(operands, api.cusolverDnSpotrfBatched, handle, UPPER, 1, matrices, 1, statuses, batch)


def svd_settings() -> c_void_p:
    settings = c_void_p()
    check(cusolver()[0].cusolverDnCreateGesvdjInfo(byref(settings)))
    return settings


def svd(operands: OnCard, side: int, batch: int) -> None:
    api, handle = cusolver()
    settings, size = svd_settings(), c_int()
    # The least singular values of a matrix of one number are noise, so they count as one sample.
    values = operands.output(1, batch * side, "float32")
    a, u, v = (operands.input(batch * side**2, "float32") for _ in range(3))
    given = handle, WITH_VECTORS, side, side, a, side, values, u, side, v, side
    check(api.cusolverDnSgesvdjBatched_bufferSize(*given, byref(size), settings, batch))
    rest = operands.scratch(4 * size.value), size, operands.output(batch, 1, "int32"), settings
    _run(operands, api.cusolverDnSgesvdjBatched, *given, *rest, batch)


def _regular_matrices(operands: OnCard, side: int, batch: int) -> c_void_p:
    """Each row adds up to an input's number, so a solve for an input gives ones."""
    matrix = (side * np.eye(side) + 1) * (SMALL_FLOAT32 / (2 * side))
    first = operands.holding(matrix.astype(np.float32).tobytes() * batch)
    return _pointers(operands, first, batch, side**2)


def solve(operands: OnCard, side: int, batch: int) -> None:
    """By LU."""
    api, handle = cublas()
    factors = _regular_matrices(operands, side, batch), side, operands.scratch(4 * side * batch)
    _run(
        operands,
        api.cublasSgetrfBatched,
        handle,
        side,
        *factors,
        operands.scratch(4 * batch),
        batch,
    )
    b = _pointers(operands, operands.overwritten(side * batch, "float32", result=1), batch, side)
    _run(
        operands,
        api.cublasSgetrsBatched,
        handle,
        0,
        side,
        1,
        *factors,
        b,
        side,
        byref(c_int()),
        batch,
    )


def inverse(operands: OnCard, side: int, batch: int) -> None:
    api, handle = cublas()
    a = _regular_matrices(operands, side, batch)
    inverses = _pointers(operands, operands.output(batch, side**2, "float32"), batch, side**2)
    statuses = operands.scratch(4 * batch)
    _run(operands, api.cublasSmatinvBatched, handle, side, a, side, inverses, side, statuses, batch)


def tridiagonal_solve(operands: OnCard, rows: int, batch: int) -> None:
    """Of diagonal matrices."""
    api, handle = with_handle("cusparseCreate", "libcusparse.so.12")
    zeros, size = operands.scratch(4 * rows * batch), c_size_t()
    diagonals = zeros, operands.input(rows * batch, "float32"), zeros
    b = operands.overwritten(rows * batch, "float32", result=1)
    given = handle, rows, *diagonals, b, batch, rows
    check(api.cusparseSgtsv2StridedBatch_bufferSizeExt(*given, byref(size)))
    _run(operands, api.cusparseSgtsv2StridedBatch, *given, operands.scratch(size.value))


def triangular_solve(operands: OnCard, sides: int) -> None:
    """Two systems of one row, as TensorFlow's kernel states them."""
    api, handle = cublas()
    a = _pointers(operands, operands.input(2, "float32"), 2, 1)
    b = _pointers(operands, operands.overwritten(2 * sides, "float32", result=1), 2, sides)
    form = _RIGHT, UPPER, 0, 0, sides, 1, byref(c_float(1))
    _run(operands, api.cublasStrsmBatched, handle, *form, a, 1, b, sides, 2)


CALLS: dict[str, Callable[..., None]] = {
    x.__name__: x for x in (fft, cholesky, svd, solve, inverse, tridiagonal_solve, triangular_solve)
}
