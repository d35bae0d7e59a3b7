"""Packs machine code and PTX into the container that CUDA loads, with NVIDIA's nvFatbin."""

import ctypes
from pathlib import Path

from .toolchain import ARCHITECTURE, BuildError


def pack(library: Path, cubin: bytes, ptx: bytes) -> bytes:
    api, handle, size = ctypes.CDLL(str(library)), ctypes.c_void_p(), ctypes.c_size_t()

    def call(name: str, *arguments: object) -> None:
        if status := getattr(api, name)(*arguments):
            raise BuildError(f"{name} failed with status {status}")

    options = (ctypes.c_char_p * 2)(b"-64", b"-compress-all")
    call("nvFatbinCreate", ctypes.byref(handle), options, ctypes.c_size_t(len(options)))
    try:
        card = ARCHITECTURE.encode()
        call("nvFatbinAddCubin", handle, cubin, ctypes.c_size_t(len(cubin)), card, None)
        call("nvFatbinAddPTX", handle, ptx, ctypes.c_size_t(len(ptx)), card, None, None)
        call("nvFatbinSize", handle, ctypes.byref(size))
        packed = ctypes.create_string_buffer(size.value)
        call("nvFatbinGet", handle, packed)
        return packed.raw
    finally:
        api.nvFatbinDestroy(ctypes.byref(handle))
