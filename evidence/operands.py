"""The memory of a call to cuDNN or cuBLAS, and the check of what it wrote."""

from collections.abc import Callable
from ctypes import c_void_p
from typing import NamedTuple, Protocol

import numpy as np

from tf_int64_verify import device
from tf_int64_verify.data import item_bytes

# In each byte, the first two make small positive numbers of any real type, and the last a NaN.
_SMALL, _MARK, _NAN = 0x2C, 0x30, 0xFF
#: What an input of that type holds.
SMALL_FLOAT32 = float(np.full(4, _SMALL, np.uint8).view(np.float32)[0])


class Refused(Exception):
    """The library does not take the call."""


class Operands(Protocol):
    #: Whether a kernel can use them. If not, only the library's checks on the host count.
    are_real: bool

    def input(self, count: int, dtype: str, samples: int = 0) -> c_void_p: ...
    def output(self, samples: int, sample_size: int, dtype: str) -> c_void_p: ...
    def scratch(self, size: int) -> c_void_p: ...
    def holding(self, data: bytes) -> c_void_p: ...
    def run(self, call: Callable[[], None]) -> None: ...


class _Result(NamedTuple):
    """Two elements that must be equal, and their value if it is known."""

    address: int
    dtype: str
    first: int
    last: int
    expected: float | None = None


class OnCard:
    """An input's first and last samples are alike, so those of an output must end alike."""

    are_real = True

    def __init__(self) -> None:
        self._memory: list[device.Allocation] = []
        self._results: list[_Result] = []
        self._calls: list[Callable[[], None]] = []

    def _filled(self, size: int, byte: int) -> int:
        self._memory.append(device.Allocation(max(size, 1)))
        device.fill_at(self._memory[-1].address, size, byte)
        return self._memory[-1].address

    def input(self, count: int, dtype: str, samples: int = 0) -> c_void_p:
        """The first and the last of its samples get another number, which a wrapped read misses."""
        size = count * item_bytes(dtype)
        address = self._filled(size, _SMALL)
        if samples:
            for start in 0, size - size // samples:
                device.fill_at(address + start, size // samples, _MARK)
        return c_void_p(address)

    def output(self, samples: int, sample_size: int, dtype: str) -> c_void_p:
        address = self._filled(samples * sample_size * item_bytes(dtype), _NAN)
        self._results.append(_Result(address, dtype, sample_size - 1, samples * sample_size - 1))
        return c_void_p(address)

    def overwritten(self, count: int, dtype: str, result: float) -> c_void_p:
        """An input, which must begin and end in `result` after the call."""
        address = self._filled(count * item_bytes(dtype), _SMALL)
        self._results.append(_Result(address, dtype, 0, count - 1, result))
        return c_void_p(address)

    def scratch(self, size: int) -> c_void_p:
        return c_void_p(self._filled(size, 0))

    def holding(self, data: bytes) -> c_void_p:
        address = self._filled(len(data), 0)
        device.upload(address, np.frombuffer(data, np.uint8))
        return c_void_p(address)

    def run(self, call: Callable[[], None]) -> None:
        self._calls.append(call)
        call()

    def run_again(self) -> None:
        for call in self._calls:
            call()

    def find_error(self) -> str | None:
        for address, dtype, first, last, expected in self._results:
            values = device.read_at(address, np.unique([first, last]), dtype)
            is_alike = np.isclose(values[0], values[-1], rtol=2**-5, atol=0)
            if not (is_alike and np.isfinite(values).all()):
                return f"the first sample ends in {values[0]:g}, and the last in {values[-1]:g}"
            if expected is not None and not np.allclose(values, expected):
                return f"the result goes from {values[0]:g} to {values[-1]:g}, and not {expected:g}"
        return None

    def free(self) -> None:
        """The calls refer back to this object, which would keep its memory until a collection."""
        self._calls.clear()
        self._memory.clear()


class Summed(OnCard):
    """For a call that sums two inputs' products over their samples, as a filter gradient does.

    Both are zeros but for their ends: the first's last sample, and the second's last element. So
    the output's last sample starts with a single product, which a wrapped read makes 0.
    """

    _has_first_input = False

    def input(self, count: int, dtype: str, samples: int = 0) -> c_void_p:
        marked = 1 if self._has_first_input else count // max(samples, 1)
        self._has_first_input = True
        size, end = count * item_bytes(dtype), marked * item_bytes(dtype)
        address = self._filled(size, 0)
        device.fill_at(address + size - end, end, _MARK)
        return c_void_p(address)

    def find_error(self) -> str | None:
        ((address, dtype, first, last, _),) = self._results
        (value,) = device.read_at(address, np.array([last - first]), dtype)
        return None if value and np.isfinite(value) else f"the last terms add up to {value:g}"
