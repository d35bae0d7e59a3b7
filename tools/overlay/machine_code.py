"""Reads the size of each kernel out of a shared library."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.elffile import ELFFile

from tf_int64_sim.ptx import fatbin, registers

from .toolchain import ARCHITECTURE

_INSTRUCTION_BYTES = 16
_NOP = bytes.fromhex("1879000000000000")


@dataclass(frozen=True)
class Kernel:
    instructions: int
    registers: int


def _without_parameters(signature: str) -> str:
    depth = 0
    for at in reversed(range(len(signature))):
        depth += (signature[at] == ")") - (signature[at] == "(")
        if depth == 0 and signature[at] == "(":
            return signature[:at].removeprefix("void ")
    return signature


def kernels(library: Path, card: int = int(ARCHITECTURE)) -> dict[str, Kernel]:
    """By name and template arguments. The NOPs that pad a kernel's end are not counted."""
    found = {}
    with library.open("rb") as file:
        fat_binaries = ELFFile(file).get_section_by_name(".nv_fatbin").data()
    for cubin in fatbin.cubins(fat_binaries, card):
        for name, section in registers.kernel_sections(cubin).items():
            code, size = section.data(), section["sh_size"]
            while code.startswith(_NOP, size - _INSTRUCTION_BYTES):
                size -= _INSTRUCTION_BYTES
            found[name] = Kernel(size // _INSTRUCTION_BYTES, registers.of_section(section))
    command = ["c++filt", "--no-recurse-limit"]
    names = subprocess.check_output(command, input="\n".join(found), text=True).splitlines()
    return dict(zip(map(_without_parameters, names), found.values(), strict=True))
