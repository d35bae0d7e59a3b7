"""`python -m tf_int64_sim.ptx CACHE`: compiles kernels for a simulated process, until it ends.

Each line of input is `IMAGE OUT KERNEL`: a module's image and the library to make, both in CACHE,
and a kernel's name, or none for the module's variables alone. Each is answered with a NUL. OUT's
ending chooses the form, as in `_FORMS`, or with `registers` asks for their number.
"""

import contextlib
import functools
import os
import signal
import subprocess
import sys
from pathlib import Path

from .. import processor, toolchain
from . import registers
from .counting import CountingProgram
from .fatbin import read_ptx
from .lockstep import LockstepProgram
from .program import Program, globals_source, kernel_source
from .syntax import Module, Unsupported

# PTX's integers wrap, its memory has no types, and it spells out each fused multiply-add.
_SEMANTICS = ["-fwrapv", "-fno-strict-aliasing", "-fno-math-errno", "-ffp-contract=off"]
_TARGET = ["-march=haswell", "-mtune=generic", "-fPIC", "-shared", "-fno-exceptions"]
# A kernel needs nothing of the C++ library, whose symbols would be most of a link's time.
_LINKING = ["-nodefaultlibs", "-lm", "-lc", "-lgcc"]
# Inlining a check into each access is half of a compilation's time.
_QUICK = ["-Og", "-DSIM_INLINE=static inline"]
_FORMS: dict[str, tuple[type[Program], list[str]]] = {
    "so": (Program, _QUICK),
    "optimized.so": (Program, ["-O2"]),
    "lockstep.so": (LockstepProgram, ["-O1", f"-march={processor.lockstep_target()}"]),
    "counting.so": (CountingProgram, ["-O1"]),
}


@functools.lru_cache(maxsize=4)
def _module(image: bytes) -> Module:
    return Module(read_ptx(image))


def _compile(image: Path, out: Path, kernel: str) -> None:
    form, options = _FORMS[out.name.partition(".")[2]]
    module = _module(image.read_bytes())
    source = kernel_source(module, kernel, form) if kernel else globals_source(module)
    flags = ["-std=c++17", "-w", *_SEMANTICS, *_TARGET, *options, f"-I{Path(__file__).parent}"]
    unfinished = f"{out}.{os.getpid()}"
    command = [*toolchain.compiler(), *flags, "-xc++", "-", *_LINKING, "-o", unfinished]
    if subprocess.run(command, input=source, text=True).returncode == 0:
        os.replace(unfinished, out)


def _count_registers(image: Path, out: Path, kernel: str) -> None:
    unfinished = Path(f"{out}.{os.getpid()}")
    unfinished.write_text(str(registers.count(image.read_bytes(), kernel)))
    unfinished.replace(out)


def main(cache: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the program, which may go on.
    # Another thread may have been starting ptxas, and would wait for the end of its pipe.
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    for line in sys.stdin:
        image, out, kernel = line.rstrip("\n").split(" ")
        make = _count_registers if out.endswith(".registers") else _compile
        try:
            make(cache / image, cache / out, kernel)
        except Unsupported as error:
            print(f"tf-int64 sim: unsupported PTX: {error}", file=sys.stderr, flush=True)
        os.write(sys.stdout.fileno(), b"\0")


if __name__ == "__main__":
    with contextlib.suppress(ConnectionError):  # The program was killed.
        main(Path(sys.argv[1]))
