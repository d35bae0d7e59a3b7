"""The registers that a kernel takes on an A100."""

import io
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from .. import toolchain
from .fatbin import cubins, read_ptx
from .syntax import Unsupported

_A100 = 80
_CODE = ".text."


def for_a100(image: bytes) -> str:
    """The image's PTX, which may be for a later card, but uses nothing of that."""
    return re.sub(r"(?m)^\.target sm_\w+", f".target sm_{_A100}", read_ptx(image))


def assemble(image: bytes, kernel: str) -> tuple[bytes, str]:
    """One kernel's machine code, and what NVIDIA's ptxas says of it."""
    ptxas = toolchain.package("nvidia.cuda_nvcc") / "bin" / "ptxas"
    with tempfile.TemporaryDirectory() as folder:
        ptx, cubin = Path(folder, "in.ptx"), Path(folder, "out.cubin")
        ptx.write_text(for_a100(image))
        command = [str(ptxas), "-v", f"-arch=sm_{_A100}", "-e", kernel, str(ptx), "-o", str(cubin)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise Unsupported(f"ptxas can't assemble {kernel}: {done.stderr[-500:]}")
        return cubin.read_bytes(), done.stderr


def kernel_sections(cubin: bytes) -> dict[str, Any]:
    """The ELF section with each kernel's instructions, by the kernel's name."""
    from elftools.elf.elffile import ELFFile

    sections = ELFFile(io.BytesIO(cubin)).iter_sections("SHT_PROGBITS")
    return {x.name.removeprefix(_CODE): x for x in sections if x.name.startswith(_CODE)}


def of_section(section: Any) -> int:
    """The number is the top byte of `sh_info`."""
    return int(section["sh_info"] >> 24)


def count(image: bytes, kernel: str) -> int:
    """From the image's own machine code, if it has some for an A100."""
    sections = kernel_sections(next(cubins(image, _A100), None) or assemble(image, kernel)[0])
    if kernel not in sections:
        raise Unsupported(f"machine code without {kernel}")
    return of_section(sections[kernel])
