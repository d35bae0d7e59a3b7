"""What ptxas makes of a kernel for an A100."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from tf_int64_sim.ptx import registers

# Of one multiprocessor of compute capability 8.0.
_REGISTERS, _SHARED_BYTES, _WARPS, _BLOCKS, _SCHEDULERS = 65536, 164 * 1024, 64, 32, 4


@dataclass(frozen=True)
class MachineCode:
    registers: int
    spilled_bytes: int
    #: Whether it holds the routine for 64-bit division, on any path.
    divides_wide: bool

    def occupancy(self, threads: int, shared_bytes: int) -> float:
        warps, per_warp = -(-threads // 32), -(-self.registers // 8) * 256
        by_registers = _REGISTERS // _SCHEDULERS // per_warp * _SCHEDULERS // warps
        by_shared = _SHARED_BYTES // (shared_bytes + 1024)
        return min(by_registers, by_shared, _WARPS // warps, _BLOCKS) * warps / _WARPS


@functools.cache
def assemble(image: Path, kernel: str) -> MachineCode:
    cubin, said = registers.assemble(image.read_bytes(), kernel)
    divides = re.search(rb"__cuda_sm\d+_(div|rem)_[su]64", cubin)
    spills = sum(map(int, re.findall(r"(\d+) bytes spill stores", said)))
    return MachineCode(int(re.findall(r"Used (\d+) registers", said)[0]), spills, bool(divides))
