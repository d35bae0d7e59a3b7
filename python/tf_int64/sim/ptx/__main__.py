"""`python -m tf_int64.sim.ptx IMAGE KERNEL OUT`: compiles one kernel of a module image.

The simulator calls this at a kernel's first launch. An empty KERNEL asks for the module's
variables alone. The result is compiled for a quick start, unless OUT ends in `.optimized.so`, in
`.lockstep.so` for the form that runs threads in groups, or in `.counting.so` for the form that
counts what it does.
"""

import os
import subprocess
import sys
from pathlib import Path

from .. import processor, toolchain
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


def main(image: str, kernel: str, out: str) -> int:
    lockstep = out.endswith(".lockstep.so")
    try:
        module = Module(read_ptx(Path(image).read_bytes()))
        one_by_one = CountingProgram if out.endswith(".counting.so") else Program
        form = LockstepProgram if lockstep else one_by_one
        source = kernel_source(module, kernel, form) if kernel else globals_source(module)
    except Unsupported as error:
        print(f"tf-int64 sim: unsupported PTX: {error}", file=sys.stderr)
        return 1
    flags = ["-std=c++17", "-w", *_SEMANTICS, *_TARGET, f"-I{Path(__file__).parent}"]
    if lockstep:
        flags += [f"-march={processor.lockstep_target()}", "-O1"]
    else:
        flags.append("-O2" if out.endswith(".optimized.so") else "-Og")
    unfinished = f"{out}.{os.getpid()}"
    command = [*toolchain.compiler(), *flags, "-xc++", "-", *_LINKING, "-o", unfinished]
    status = subprocess.run(command, input=source, text=True, check=False).returncode
    if status == 0:
        os.replace(unfinished, out)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
