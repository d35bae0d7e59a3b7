"""Reads and writes GPU memory through the CUDA driver, so that no op under test is involved."""

import ctypes
import math
from functools import cache
from typing import Any

import numpy as np

from tf_int64 import _dlpack

from .data import Array, Pattern, Shape, decode, encode, item_bytes

_ADDRESS = _SIZE = ctypes.c_uint64
_OUT_OF_MEMORY = 2


@cache
def _driver() -> ctypes.CDLL:
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    if driver.cuInit(0) or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0):
        raise RuntimeError("the CUDA driver finds no GPU")
    driver.cuCtxSetCurrent(context)
    return driver


def call(name: str, *arguments: Any) -> None:
    """A function of the driver, in the first card's context."""
    if status := getattr(_driver(), name)(*arguments):
        kind = MemoryError if status == _OUT_OF_MEMORY else RuntimeError
        raise kind(f"{name} failed with CUDA error {status}")


def total_memory() -> int:
    size = _SIZE()
    call("cuDeviceTotalMem_v2", ctypes.byref(size), 0)
    return size.value


def synchronize() -> None:
    call("cuCtxSynchronize")


def fill(tensor: Any, byte: int) -> None:
    target = _dlpack.view(tensor)
    fill_at(target.address, target.bytes, byte)


def fill_at(address: int, size: int, byte: int) -> None:
    call("cuMemsetD8_v2", _ADDRESS(address), byte, _SIZE(size))


def copy(tensor: Any, out: Any) -> None:
    source = _dlpack.view(tensor)
    copy_at(source.address, _dlpack.view(out).address, source.bytes)


def copy_at(source: int, target: int, size: int) -> None:
    call("cuMemcpyDtoD_v2", _ADDRESS(target), _ADDRESS(source), _SIZE(size))


def upload(address: int, stored: Array) -> None:
    call("cuMemcpyHtoD_v2", _ADDRESS(address), _ADDRESS(stored.ctypes.data), _SIZE(stored.nbytes))


def write(tensor: Any, values: Pattern | Array, dtype: str) -> None:
    target = _dlpack.view(tensor)
    write_at(target.address, math.prod(target.shape), values, dtype)


def write_at(address: int, count: int, values: Pattern | Array, dtype: str) -> None:
    """Repeats `values` over `count` elements."""
    synchronize()  # A new tensor may have memory that an earlier op has yet to use.
    item, runs = item_bytes(dtype), [range(count)]
    if isinstance(values, Pattern) and values.striped:
        fill_at(address, count * item, 0)
        runs = values.stripes()
    period = encode(values.period() if isinstance(values, Pattern) else values, dtype).ravel()
    twice = np.tile(period, 2)
    for run in runs:
        chunk = twice[run.start % period.size :]
        for at in run[:: period.size]:
            upload(address + item * at, chunk[: min(period.size, run.stop - at)])
    synchronize()


def read(tensor: Any, indices: Array, dtype: str) -> Array:
    """The elements at sorted, distinct flat `indices`."""
    source = _dlpack.view(tensor)
    return read_at(source.address, indices, dtype)


def read_at(address: int, indices: Array, dtype: str) -> Array:
    synchronize()
    item, stored = item_bytes(dtype), b""
    for run in np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1):
        part = ctypes.create_string_buffer(run.size * item)
        call("cuMemcpyDtoH_v2", part, _ADDRESS(address + int(run[0]) * item), _SIZE(len(part)))
        stored += part.raw
    return decode(stored, dtype)


class Allocation:
    """Device memory that is freed with this object."""

    def __init__(self, size: int) -> None:
        self.address = 0
        made = _ADDRESS()
        call("cuMemAlloc_v2", ctypes.byref(made), _SIZE(size))
        self.address = made.value

    def __del__(self) -> None:
        _driver().cuMemFree_v2(_ADDRESS(self.address))


class _DlManagedTensor(ctypes.Structure):
    _fields_ = (
        ("data", _ADDRESS),
        ("device_type", ctypes.c_int32),
        ("device", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
    )


_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


class Buffer(Allocation):
    """A floating-point GPU tensor that needs no framework. It must outlive its capsules."""

    _NAME = b"dltensor"

    def __init__(self, shape: Shape, dtype: str) -> None:
        super().__init__(math.prod(shape) * item_bytes(dtype))
        cuda, code = 2, 4 if dtype == "bfloat16" else 2
        sizes = (ctypes.c_int64 * len(shape))(*shape)
        bits = 8 * item_bytes(dtype)
        self._layout = _DlManagedTensor(self.address, cuda, 0, len(shape), code, bits, 1, sizes)

    def __dlpack__(self) -> object:
        return _new_capsule(ctypes.addressof(self._layout), self._NAME, None)
