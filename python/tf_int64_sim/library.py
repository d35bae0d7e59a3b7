"""Compiles, at its first use, the one library that stands in for all of CUDA's."""

import fcntl
import functools
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import Unavailable, cache, toolchain

_HERE = Path(__file__).parent
_LIBRARY, _WARNINGS = "libsimulator.so", "warnings.txt"
# Each library's version with CUDA 11, which TensorFlow 2.14.1 uses, and with CUDA 12.
_VERSIONS = {
    "cuda": ("1", "1"),
    "cudart": ("11.0", "12"),
    "nvidia-ml": (None, "1"),
    "cublas": ("11", "12"),
    "cublasLt": ("11", "12"),
    "cudnn": ("8", "9"),
    "cufft": ("10", "11"),
    "curand": ("10", "10"),
    "cusolver": ("11", "11"),
    "cusparse": ("11", "12"),
    "nccl": (None, "2"),
}
_FLAGS = ["-std=c++17", "-DNDEBUG", "-fPIC", "-fvisibility=hidden", "-fvisibility-inlines-hidden"]
_FLAGS += ["-march=haswell", "-mtune=generic", "-Wall", "-Wextra"]
# TensorFlow exports functions of the same names, which forward to these.
_LINK_FLAGS = ["-shared", "-Wl,-Bsymbolic", "-Wl,-z,defs", "-pthread", "-ldl", "-lrt"]
_CUDA_CALL = re.compile(r" T ((?:__cuda|cu(?:da|blas|dnn|fft|solver|sparse)?|nvml|nccl)[A-Z]\w*)")


def _wheel() -> importlib.metadata.Distribution:
    """TensorFlow's installed one, whatever else has its name on the path."""
    try:
        return importlib.metadata.distribution("tensorflow")
    except importlib.metadata.PackageNotFoundError:
        raise Unavailable(
            "there is no GPU, and the simulator needs the `tensorflow` package, for its headers"
        ) from None


@functools.cache
def tensorflow_release() -> tuple[int, ...]:
    return tuple(map(int, _wheel().version.split(".")[:2]))


def _is_for_cuda_11() -> bool:
    return tensorflow_release() < (2, 15)


def has_nccl() -> bool:
    """Earlier wheels have NCCL built in, so that nothing can stand in for it."""
    return tensorflow_release() >= (2, 21)


def folder() -> Path:
    """Holds the library under each of CUDA's names, and the stand-in for ptxas."""
    tensorflow = Path(str(_wheel().locate_file("tensorflow")))
    sources = [*_HERE.glob("native/*"), *_HERE.glob("ptx/*.h"), _HERE / "ptxas.sh", Path(__file__)]
    setting = repr([_wheel().version, _framework(tensorflow).stat().st_size])
    home = cache.entry("library", setting.encode(), *map(Path.read_bytes, sorted(sources)))
    if not home.exists():
        with home.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not home.exists():  # Or else another process was first.
                unfinished = home.with_suffix(".unfinished")
                shutil.rmtree(unfinished, ignore_errors=True)
                unfinished.mkdir()
                _build(tensorflow, unfinished)
                unfinished.rename(home)
    if os.environ.get("TF_INT64_WERROR") == "1" and (warnings := (home / _WARNINGS).read_text()):
        raise Unavailable(f"the simulator compiles with warnings:\n{warnings}")
    return home


def _framework(tensorflow: Path) -> Path:
    return tensorflow / "libtensorflow_framework.so.2"


def _run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Unavailable(f"`{command[0]}` can't build the simulator:\n{done.stderr[-3000:]}")
    return done


def _include_folders(tensorflow: Path) -> list[Path]:
    include = tensorflow / "include"
    gpus = include / "third_party" / "gpus"
    if _is_for_cuda_11():  # That wheel lacks cuDNN's headers.
        return [gpus / "cuda/include", toolchain.package("nvidia.cudnn") / "include"]
    names = "cuda", "cuda/libcudacxx", "cuda/nvml", "cudnn"
    return [*(gpus / name / "include" for name in names), include / "external/cuda_nccl/include"]


def _units() -> dict[str, str]:
    """The sources as two translation units, so that the headers are read only twice."""
    unused = {"nvml_api.cc": _is_for_cuda_11(), "nccl_api.cc": not has_nccl()}
    units = {"cudnn": "", "device": ""}
    for path in sorted(_HERE.glob("native/*.cc")):
        if not unused.get(path.name):
            is_of_cudnn = path.name.startswith(("cudnn", "convolution", "images", "recurrence"))
            units["cudnn" if is_of_cudnn else "device"] += f'#include "{path.name}"\n'
    return units


def _unknown_calls(tensorflow: Path) -> str:
    """The source of a stand-in that stops the run, for each CUDA call that TensorFlow can make.

    The stand-ins are weak, so the calls that the simulator implements replace them. Without one,
    TensorFlow's loader would return an error code that its callers may ignore.
    """
    symbols = _run("nm", "-D", "--defined-only", "--no-sort", _framework(tensorflow)).stdout
    lines = [
        "#include <string>",
        "namespace sim { [[noreturn]] void Unsupported(const std::string&); }",
        "__attribute__((noinline)) static void Stop(const char* call) { sim::Unsupported(call); }",
        '#define UNKNOWN(call) extern "C" __attribute__((weak, visibility("default"))) \\',
        '  void call() { Stop("the call " #call); }',
        *(f"UNKNOWN({call})" for call in sorted(set(_CUDA_CALL.findall(symbols)))),
    ]
    return "\n".join(lines) + "\n"


def _build(tensorflow: Path, out: Path) -> None:
    print("tf-int64: compiling the simulator, which is done only once.", file=sys.stderr)
    flags = [*_FLAGS, f"-iquote{_HERE / 'native'}"]
    flags += [f"-isystem{path}" for path in _include_folders(tensorflow)]

    def compile_unit(name: str, text: str, optimization: str = "-O2") -> str:
        source = out / f"{name}.unit.cc"
        source.write_text(text)
        options = [*flags, optimization, "-c", str(source), "-o", str(source.with_suffix(".o"))]
        return _run(*toolchain.compiler(), *options).stderr

    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(compile_unit, name, text) for name, text in _units().items()]
        jobs.append(pool.submit(compile_unit, "unknown", _unknown_calls(tensorflow), "-O0"))
        (out / _WARNINGS).write_text("".join(job.result() for job in jobs))
    _run(*toolchain.compiler(), *sorted(out.glob("*.o")), *_LINK_FLAGS, "-o", out / _LIBRARY)
    if not (out / _LIBRARY).exists():
        raise Unavailable(f"`{toolchain.compiler()[0]}` made no library; set CXX to a C++ compiler")
    for step in out.glob("*.unit.*"):
        step.unlink()

    for name, (with_11, with_12) in _VERSIONS.items():
        if version := with_11 if _is_for_cuda_11() else with_12:
            (out / f"lib{name}.so.{version}").symlink_to(_LIBRARY)
    shutil.copyfile(_HERE / "ptxas.sh", out / "ptxas")
    (out / "ptxas").chmod(0o755)
