"""Builds the environment in which a program finds the simulator in place of CUDA."""

import ctypes
import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from . import Unavailable, allowance, cache, installation, libdevice, library, processor, toolchain
from .allowance import GIB

MAX_GPUS = 16

_PREFIX = "_TF_INT64_SIM_"
# LD_LIBRARY_PATH has no way to quote these. A program would find no GPU, and run on the CPU.
_LOADER_SYNTAX = re.compile(r"[:;]|\$\{?(ORIGIN|LIB|PLATFORM)\b")


@dataclass(frozen=True)
class Machine:
    """The node to simulate. `tf-int64 sim --help` explains the fields."""

    gpus: int = 1
    memory_gib: float = 80
    poison: bool = False
    reverse: bool = False
    defer: bool = False
    registers: bool = False
    cudnn_takes_large: bool = False
    cudnn_workspace_gib: float = 1 / 64
    log: Path | None = None
    #: Unless kernels run, it is the size of the cards.
    disk_gib: float | None = None
    #: Lowers the default share of the host's memory. One that the user names takes its place.
    most_host_memory_gib: float | None = None
    #: A kernel that is set to take this many seconds is compiled again, to run in lockstep.
    lockstep_after: float = 5
    #: For benchmarks, whose values are then wrong: "skip" runs no kernel, and "count" runs a sample
    #: of each one's blocks and logs what they did, and each copy and wait. cuBLAS and cuDNN then
    #: do nothing.
    kernels: Literal["run", "skip", "count"] = "run"
    #: A file for the steps of `native/recording.h`. No kernel then runs.
    record: Path | None = None


def is_active() -> bool:
    """Whether this process runs on the simulator."""
    return f"{_PREFIX}GPUS" in os.environ


def defers() -> bool:
    """Whether this process runs on a simulator that defers each stream's work."""
    return os.environ.get(f"{_PREFIX}DEFER") == "1"


def capacity() -> int:
    """The bytes that this process, which is on the simulator, may take in memory and on disk."""
    return int(os.environ[f"{_PREFIX}CAPACITY"])


def launches_so_far() -> Counter[str]:
    """This process's kernel launches by the path of their library; "" for run-time code."""
    counts: Counter[str] = Counter()
    visit = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_uint64)(
        lambda library, launches: counts.update({os.fsdecode(library): launches})
    )
    ctypes.CDLL("libcuda.so.1").tf_int64_sim_launches(visit)
    return counts


def environment(machine: Machine, base: Mapping[str, str] = os.environ) -> dict[str, str]:
    """`base`, changed so that a process started with it sees `machine`."""
    _check_host()
    if machine.registers and not toolchain.has("nvidia.cuda_nvcc"):
        raise Unavailable("counting registers needs ptxas: pip install nvidia-cuda-nvcc-cu12")
    blas = toolchain.package("scipy_openblas32") / "lib" / "libscipy_openblas.so"
    home = library.folder()
    kernels = "skip" if machine.record else machine.kernels
    # Where kernels write next to nothing, the host's free memory must not limit what is allocated.
    disk_gib = machine.disk_gib if kernels == "run" else machine.gpus * machine.memory_gib
    allowed = allowance.find(machine.most_host_memory_gib, disk_gib)
    settings = {
        "GPUS": machine.gpus,
        "MEMORY": int(machine.memory_gib * GIB),
        "POISON": int(machine.poison),
        "REVERSE": int(machine.reverse),
        "DEFER": int(machine.defer),
        "REGISTERS": int(machine.registers),
        "CUDNN_TAKES_LARGE": int(machine.cudnn_takes_large),
        "CUDNN_WORKSPACE": int(machine.cudnn_workspace_gib * GIB),
        "LOCKSTEP_AFTER": machine.lockstep_after,
        "KERNELS": kernels,
        "RECORD": machine.record or "",
        "LOG": machine.log.absolute() if machine.log else "",
        "CACHE": _kernel_cache(),
        "PYTHON": sys.executable,
        "BLAS": blas,
        "GAUGES": "\n".join(f"{x.base} {x.scale} {x.field} {x.file}" for x in allowed.gauges),
        "OVERDRAFT": allowed.overdraft,
        "DISK": allowed.disk,
        "DISK_LIMIT": allowed.disk_limit,
        "CAPACITY": allowed.share + allowed.disk,
    }
    result = {**base, **{_PREFIX + name: str(value) for name, value in settings.items()}}
    for name in ("LD_LIBRARY_PATH", "PATH"):
        result[name] = os.pathsep.join(filter(None, [str(home), base.get(name)]))
    if redirector := library.redirector():
        result["LD_AUDIT"] = os.pathsep.join(filter(None, [str(redirector), base.get("LD_AUDIT")]))
    # This keeps TensorFlow from launching a kernel that waits for the host.
    result["CUDA_LAUNCH_BLOCKING"] = "1"
    # TensorFlow's index of its pool is 1/32 of the pool's size, in host memory and all written.
    result.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # The autotuner would search 16 MB around each convolution's buffers for stray writes, a second
    # for each new shape. The simulated cuDNN checks its accesses itself.
    result.setdefault("TF_DISABLE_RZ_CHECK", "1")
    if flags := libdevice.xla_flags(base.get("XLA_FLAGS", "")):
        result["XLA_FLAGS"] = flags
    if machine.poison:
        result["TF_GPU_ALLOCATOR"] = "cuda_malloc"
    return result


def _check_host() -> None:
    installation.find()
    toolchain.package("lz4")
    compiler = toolchain.compiler()[0]
    if not shutil.which(compiler):
        raise Unavailable(f"the simulator compiles kernels with `{compiler}`, which is not on PATH")
    if _LOADER_SYNTAX.search(str(cache.root())):
        raise Unavailable(
            f"libraries can't be loaded from the cache {cache.root()}, whose path has a colon, a "
            "semicolon or a variable of the loader's; set XDG_CACHE_HOME"
        )
    if not processor.has("avx2", "fma", "f16c", "bmi2"):
        raise Unavailable("the simulator needs an x86-64 processor with AVX2")


def _kernel_cache() -> Path:
    translator = Path(__file__).with_name("ptx")
    sources = sorted(path for path in translator.iterdir() if path.suffix in (".py", ".h"))
    target = processor.lockstep_target().encode()  # Hosts of different kinds may share a cache.
    folder = cache.entry("kernels", target, *(path.read_bytes() for path in sources))
    folder.mkdir(exist_ok=True)
    return folder
