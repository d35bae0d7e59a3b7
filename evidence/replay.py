"""Does on the card what a recording asked of the simulator. It needs no TensorFlow."""

import ctypes
import functools
from collections.abc import Callable
from ctypes import byref, c_uint64, c_void_p
from typing import Any

import numpy as np

from tf_int64_verify import device
from tf_int64_verify.check import Expected
from tf_int64_verify.data import PERIOD, Pattern, item_bytes

from . import images, libraries
from .bundle import SHIPPED, Bundle, Recording, Step
from .operands import OnCard
from .steps import LIBRARY_CALLS

# In each byte, the first makes a NaN of any real type, and the second a small positive number.
_UNWRITTEN, _SMALL = 0xFF, 0x11
_MOST_DYNAMIC_SHARED = 8  # CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
_INPUTS = "pattern", "upload", "shuffle"

Work = Callable[[], object]


class Code:
    """The kernels of a bundle. Ours come from their machine code, or from their PTX."""

    def __init__(self, bundle: Bundle, from_ptx: bool) -> None:
        shipped = images.images_in(bundle.library(SHIPPED))
        self.modules_of_ours = images.modules_of_kernels(shipped)
        self._ours = [image for image in shipped if image.is_ptx == from_ptx]
        self._bundle = bundle
        self._loaded: dict[str, c_void_p] = {}

    def _module(self, name: str, is_ours: bool) -> c_void_p:
        if name not in self._loaded:
            ours = [image.code for image in self._ours if image.module == name]
            *earlier, last = ours if is_ours else [self._bundle.image(name)]
            module = c_void_p()
            if not any(_loads(module, code) for code in earlier):
                device.call("cuModuleLoadData", byref(module), last)
            self._loaded[name] = module
        return self._loaded[name]

    def function(self, kernel: str, image: str | None = None) -> c_void_p:
        """`image` is None for a kernel of ours."""
        module, found = self._module(image or self.modules_of_ours[kernel], not image), c_void_p()
        device.call("cuModuleGetFunction", byref(found), module, kernel.encode())
        return found


def _loads(module: c_void_p, code: bytes) -> bool:
    try:
        device.call("cuModuleLoadData", byref(module), code)
    except RuntimeError:  # It is for another card.
        return False
    return True


@functools.cache
def _stream() -> c_void_p:
    """It takes turns with the null stream, on which the copies and the libraries run."""
    stream = c_void_p()
    device.call("cuStreamCreate", byref(stream), 0)
    return stream


def _write_pattern(address: int, pattern: Pattern) -> None:
    """The card doubles the first periods, which is many times quicker than to upload the rest."""
    count = pattern.size if pattern.striped else min(pattern.size, PERIOD)
    device.write_at(address, count, pattern, pattern.dtype)
    done, size = (n * item_bytes(pattern.dtype) for n in (count, pattern.size))
    while done < size:
        device.copy_at(address, address + done, min(done, size - done))
        done *= 2


class Replay:
    """A buffer is allocated at its first use, and filled with one byte."""

    def __init__(self, recording: Recording, code: Code) -> None:
        self._recording, self._code, self._byte = recording, code, _UNWRITTEN
        self._buffers: dict[str, device.Allocation] = {}
        self._operands: dict[str, OnCard] = {}

    def _address(self, buffer: str, offset: int) -> int:
        if buffer not in self._buffers:
            # An atomic on a narrow element works on the word around it.
            size = -(-self._recording.buffers[buffer] // 4) * 4
            self._buffers[buffer] = device.Allocation(size)
            device.fill_at(self._buffers[buffer].address, size, self._byte)
        return self._buffers[buffer].address + offset

    def _bytes(self, block: dict[str, Any]) -> bytearray:
        data = bytearray.fromhex(block["digits"])
        for at, *place in block["pointers"]:
            data[at : at + 8] = self._address(*place).to_bytes(8, "little")
        return data

    def _launch(self, step: Step) -> Work:
        function = self._code.function(step["kernel"], step.get("image"))
        if step["shared"]:
            device.call("cuFuncSetAttribute", function, _MOST_DYNAMIC_SHARED, step["shared"])
        values = [ctypes.create_string_buffer(bytes(self._bytes(x))) for x in step["arguments"]]
        shape = *step["grid"], *step["block"], step["shared"]

        def launch() -> None:
            arguments = (c_void_p * len(values))(*map(ctypes.addressof, values))
            device.call("cuLaunchKernel", function, *shape, _stream(), arguments, None)

        return launch

    def _library_call(self, step: Step) -> Work:
        """Pieces of one shape share their operands."""
        if (name := libraries.describe(step)) not in self._operands:
            libraries.make(step, self._operands.setdefault(name, OnCard()))
        return self._operands[name].run_again

    def _work(self, step: Step) -> Work:
        kind = step["kind"]
        if kind == "launch":
            return self._launch(step)
        if kind in LIBRARY_CALLS:
            return self._library_call(step)
        to = self._address(*step["to"])
        if kind == "pattern":
            pattern = Pattern(**step["pattern"] | {"shape": tuple(step["pattern"]["shape"])})
            return functools.partial(_write_pattern, to, pattern)
        if kind == "upload":
            return functools.partial(device.upload, to, np.array(bytearray.fromhex(step["data"])))
        if kind == "shuffle":
            indices = np.random.default_rng(0).permutation(step["count"]) % step["bound"]
            return functools.partial(device.upload, to, indices.astype(np.int32))
        if kind == "copy":
            return functools.partial(
                device.copy_at, self._address(*step["from"]), to, step["bytes"]
            )
        byte = step["word"] % 256
        if step["word"] == byte * 0x01010101:
            return functools.partial(device.fill_at, to, step["bytes"], byte)
        words = c_uint64(to), ctypes.c_uint32(step["word"]), c_uint64(step["bytes"] // 4)
        return functools.partial(device.call, "cuMemsetD32_v2", *words)

    def find_error(self, expected: Expected) -> str | None:
        """Runs the steps, and frees each buffer after its last."""
        steps, result = self._recording.steps, self._recording.result
        assert result
        last_use = {buffer: at for at, step in enumerate(steps) for buffer in step["buffers"]}
        for at, step in enumerate(steps):
            self._work(step)()
            for buffer in set(step["buffers"]) - {result[0]}:
                if last_use[buffer] == at:
                    device.synchronize()
                    del self._buffers[buffer]
        got = device.read_at(self._address(*result), expected.indices, self._recording.dtype)
        return expected.find_error(got)

    def prepare(self) -> Work:
        """Writes the inputs, and returns the rest of the steps, to be timed."""
        self._byte = _SMALL
        steps = [(step["kind"], self._work(step)) for step in self._recording.steps]
        for kind, work in steps:
            if kind in _INPUTS:
                work()
        return lambda: [work() for kind, work in steps if kind not in _INPUTS]

    def __enter__(self) -> "Replay":
        return self

    def __exit__(self, *_: object) -> None:
        self._buffers.clear()
        for operands in self._operands.values():
            operands.free()
