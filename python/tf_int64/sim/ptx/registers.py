"""The registers that a kernel takes on an A100."""

import re
import struct
import subprocess
import tempfile
from pathlib import Path

from .. import toolchain
from .fatbin import read_machine_code, read_ptx
from .syntax import Unsupported

_A100 = 80
_SECTION = struct.Struct("<IIQQQQIIQQ")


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


def count(image: bytes, kernel: str) -> int:
    """From the image's own machine code, if it has some for an A100.

    The number is the top byte of `sh_info`, in the header of the kernel's section.
    """
    code = read_machine_code(image, _A100) or assemble(image, kernel)[0]
    (first,), (sections, names) = (
        struct.unpack_from("<Q", code, 40),
        struct.unpack_from("<HH", code, 60),
    )
    headers = [_SECTION.unpack_from(code, first + i * _SECTION.size) for i in range(sections)]
    wanted = f".text.{kernel}\0".encode()
    for name, *_, info, _, _ in headers:
        if code.startswith(wanted, headers[names][4] + name):
            return int(info >> 24)
    raise Unsupported(f"machine code without {kernel}")
