"""What a build of TensorFlow 2.14 needs from the machine. Each check returns its problems."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .. import ToolError, host

CLANG = "16"
CUDA = "11.8"
CUDNN = (8, 7)
PYTHONS = ("3.10", "3.11")
# Estimates, not measurements.
DISK_GIB = 50
MEMORY_GIB = 16
_GIB_PER_JOB = 2

_GIB = 2**30
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# One file from each package that TensorFlow's configure looks for.
_CUDA_PARTS = {
    "nvcc": "bin/nvcc",
    "libdevice": "nvvm/libdevice/libdevice*.10.bc",
    "CUPTI": "**/cupti.h",
    "cuBLAS": "include/cublas_api.h",
    "cuFFT": "include/cufft.h",
    "cuRAND": "include/curand.h",
    "cuSOLVER": "include/cusolver_common.h",
    "cuSPARSE": "include/cusparse.h",
}


def memory_bytes() -> int:
    """Returns the machine's memory, or the container's limit if that is lower."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in map(Path, _CGROUP_LIMITS):
        if path.exists() and (text := path.read_text().strip()).isdigit():
            limits.append(int(text))
    return min(limits)


def default_jobs() -> int:
    """Bazel would start a compiler on every core, whatever the memory."""
    return max(1, min(len(os.sched_getaffinity(0)), memory_bytes() // (_GIB_PER_JOB * _GIB)))


def _existing_parent(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if folder.exists())


def check_folder(folder: Path, option: str) -> Iterator[str]:
    existing = _existing_parent(folder)
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        yield f"{existing} is not a folder that you can write to. Choose another with {option}."


def check_resources(work: Path) -> Iterator[str]:
    free = shutil.disk_usage(_existing_parent(work)).free / _GIB
    # A build that is being resumed has taken much of its share already.
    if free < DISK_GIB and not (work / "bazel/execroot").exists():
        yield (
            f"The disk of {work} has {free:.0f} GiB free, and the build needs about {DISK_GIB}. "
            "Choose another with --work."
        )
    # A machine sold with 16 GiB shows a little less.
    if (memory := memory_bytes() / _GIB) < MEMORY_GIB - 1:
        yield f"There are {memory:.0f} GiB of memory, and the build needs about {MEMORY_GIB}."


def check_programs(bazelisk: str) -> Iterator[str]:
    if (machine := f"{platform.system()} {platform.machine()}") != "Linux x86_64":
        yield f"The build is for Linux x86_64, and this is {machine}."
    if not shutil.which(bazelisk):
        yield (
            f"{bazelisk} is not installed. Run npm install -g @bazel/bazelisk, "
            "or name it with --bazelisk."
        )
    for program, package in (("patchelf", "patchelf"), ("g++", "g++"), ("git", "git")):
        if not shutil.which(program):
            yield f"{program} is not installed (Debian: apt install {package})."


def default_clang() -> str:
    candidates = (f"/usr/lib/llvm-{CLANG}/bin/clang", f"clang-{CLANG}", "clang")
    return next(filter(shutil.which, candidates), f"clang-{CLANG}")


def check_clang(clang: str) -> Iterator[str]:
    advice = f"Install Clang {CLANG} (Debian: apt install clang-{CLANG}), or name it with --clang."
    try:
        version = re.search(r"clang version (\d+)", host.output(clang, "--version"))
    except (ToolError, OSError):
        yield f"Can't run {clang}. {advice}"
        return
    if not version or version[1] != CLANG:
        yield f"{clang} is {f'Clang {version[1]}' if version else 'not Clang'}. {advice}"


def _defined(header: Path, name: str) -> int:
    text = header.read_text(errors="replace") if header.is_file() else ""
    match = re.search(rf"#\s*define {name}\s+(\d+)", text)
    return int(match[1]) if match else 0


def default_cuda() -> Path:
    candidates = [Path(f"/usr/local/cuda-{CUDA}"), Path("/usr/local/cuda")]
    return next(filter(Path.exists, candidates), candidates[0])


def check_cuda(cuda: Path) -> Iterator[str]:
    advice = f"Install the CUDA {CUDA} toolkit, or name its folder with --cuda."
    number = _defined(cuda / "include/cuda.h", "CUDA_VERSION")
    if not number:
        yield f"{cuda} has no include/cuda.h. {advice}"
    elif (version := f"{number // 1000}.{number % 1000 // 10}") != CUDA:
        yield f"{cuda} is CUDA {version}. {advice}"
    elif missing := [part for part, file in _CUDA_PARTS.items() if not any(cuda.glob(file))]:
        yield f"The toolkit in {cuda} lacks {', '.join(missing)}. Install all of CUDA {CUDA}."


def check_cuda_compiles(clang: str, cuda: Path) -> Iterator[str]:
    """Finds in a second what Bazel would find at its first CUDA file, hours into the build."""
    command = [clang, "-x", "cuda", "-std=c++17", f"--cuda-path={cuda}", "--cuda-gpu-arch=sm_80"]
    command += ["--cuda-host-only", "-fsyntax-only", "-w", "-include", "memory", os.devnull]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode and "__noinline__" in done.stderr:
        settings = Path(shutil.which(clang) or clang).resolve().with_name("clang.cfg")
        yield (
            f"CUDA {CUDA}'s macro __noinline__ breaks this libstdc++. Install release 11 of it "
            "(Debian: apt install libstdc++-11-dev), and put the line "
            f"--gcc-install-dir=/usr/lib/gcc/x86_64-linux-gnu/11 into {settings}."
        )
    elif done.returncode:
        yield f"{clang} can't compile with the toolkit in {cuda}:\n{done.stderr.strip()[:1000]}"


def _cudnn_header(folder: Path) -> Path | None:
    patterns = ("include/cudnn_version.h", "include/*-linux-gnu/cudnn_version.h")
    return next((header for pattern in patterns for header in folder.glob(pattern)), None)


def default_cudnn(cuda: Path) -> Path:
    return next(filter(_cudnn_header, (cuda, Path("/usr"), Path("/usr/local/cudnn"))), cuda)


def check_cudnn(cudnn: Path) -> Iterator[str]:
    advice = (
        f"Install cuDNN {CUDNN[0]}.{CUDNN[1]} or a later {CUDNN[0]}.x with its headers, "
        "or name its folder with --cudnn."
    )
    if not (header := _cudnn_header(cudnn)):
        yield f"{cudnn} has no include/cudnn_version.h. {advice}"
        return
    major, minor = _defined(header, "CUDNN_MAJOR"), _defined(header, "CUDNN_MINOR")
    if major != CUDNN[0] or minor < CUDNN[1]:
        yield f"{cudnn} has cuDNN {major}.{minor}. {advice}"
