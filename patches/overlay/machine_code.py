"""Reads the size of each A100 kernel out of a shared library."""

import mmap
import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import lz4.block

from .toolchain import ARCHITECTURE

_FATBIN_MAGIC = b"\x50\xed\x55\xba"
_ELF_ENTRY, _LZ4 = 2, 0x2000
_INSTRUCTION_BYTES = 16
_NOP = bytes.fromhex("1879000000000000")


@dataclass(frozen=True)
class Kernel:
    instructions: int
    registers: int


def _sections(elf: bytes | mmap.mmap) -> Iterator[tuple[str, int, int, int]]:
    """Each section's name, offset, size and `sh_info`."""
    (table,) = struct.unpack_from("<Q", elf, 40)
    stride, count, names = struct.unpack_from("<HHH", elf, 58)
    headers = [struct.unpack_from("<IIQQQQII", elf, table + i * stride) for i in range(count)]
    for name, _, _, _, offset, size, _, info in headers:
        start = headers[names][4] + name
        yield elf[start : elf.find(b"\0", start)].decode(), offset, size, info


def _cubins(library: mmap.mmap) -> Iterator[bytes]:
    start, size = next((at, n) for name, at, n, _ in _sections(library) if name == ".nv_fatbin")
    at = start
    while (at := library.find(_FATBIN_MAGIC, at, start + size)) >= 0:
        header, length = struct.unpack_from("<HQ", library, at + 6)
        at += header
        end = at + length
        while at < end:
            kind, _, header, padded, packed, card = struct.unpack_from("<HHIQI8xI", library, at)
            flags, _, unpacked = struct.unpack_from("<QQQ", library, at + 40)
            if kind == _ELF_ENTRY and card == int(ARCHITECTURE):
                data = library[at + header : at + header + (packed or padded)]
                yield lz4.block.decompress(data, unpacked) if flags & _LZ4 else data
            at += header + padded


def _without_parameters(signature: str) -> str:
    depth = 0
    for at in reversed(range(len(signature))):
        depth += (signature[at] == ")") - (signature[at] == "(")
        if depth == 0 and signature[at] == "(":
            return signature[:at].removeprefix("void ")
    return signature


def kernels(library: Path) -> dict[str, Kernel]:
    """By name and template arguments. The NOPs that pad a kernel's end are not counted."""
    found = {}
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as image:
        for cubin in _cubins(image):
            for name, offset, size, info in _sections(cubin):
                if name.startswith(".text."):
                    while cubin.startswith(_NOP, offset + size - _INSTRUCTION_BYTES):
                        size -= _INSTRUCTION_BYTES
                    found[name[6:]] = Kernel(size // _INSTRUCTION_BYTES, registers=info >> 24)
    command = ["c++filt", "--no-recurse-limit"]
    names = subprocess.check_output(command, input="\n".join(found), text=True).splitlines()
    return dict(zip(map(_without_parameters, names), found.values(), strict=True))
