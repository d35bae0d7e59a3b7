"""Packs machine code and PTX into the container that CUDA loads, with NVIDIA's nvFatbin."""

import ctypes
from pathlib import Path

from .toolchain import ARCHITECTURE, BuildError


def pack(library: Path, cubins: dict[str, bytes], ptx: bytes) -> bytes:
    """`cubins` has the machine code for each architecture, such as "80"."""
    api, handle, size = ctypes.CDLL(str(library)), ctypes.c_void_p(), ctypes.c_size_t()

    def call(name: str, *arguments: object) -> None:
        if status := getattr(api, name)(*arguments):
            raise BuildError(f"{name} failed with status {status}")

    options = (ctypes.c_char_p * 2)(b"-64", b"-compress-all")
    call("nvFatbinCreate", ctypes.byref(handle), options, ctypes.c_size_t(len(options)))
    try:
        for card, code in cubins.items():
            call("nvFatbinAddCubin", handle, code, ctypes.c_size_t(len(code)), card.encode(), None)
        oldest = ARCHITECTURE.encode()
        call("nvFatbinAddPTX", handle, ptx, ctypes.c_size_t(len(ptx)), oldest, None, None)
        call("nvFatbinSize", handle, ctypes.byref(size))
        packed = ctypes.create_string_buffer(size.value)
        call("nvFatbinGet", handle, packed)
        return packed.raw
    finally:
        api.nvFatbinDestroy(ctypes.byref(handle))
