"""Compiles, at its first use, the one library that stands in for all of CUDA's."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import Unavailable, cache, headers, installation, toolchain
from .installation import Installation

_HERE = Path(__file__).parent
_LIBRARY, _OBJECT, _WARNINGS = "libsimulator.so", "unit.o", "warnings.txt"
_VERSIONED = "cudart", "cublas", "cudnn", "cufft", "curand", "cusolver", "cusparse"
_FLAGS = ["-std=c++17", "-DNDEBUG", "-fPIC", "-fvisibility=hidden", "-fvisibility-inlines-hidden"]
_FLAGS += ["-march=haswell", "-mtune=generic", "-Wall", "-Wextra"]
# TensorFlow exports functions of the same names, which forward to these.
_LINK_FLAGS = ["-shared", "-Wl,-Bsymbolic", "-Wl,-z,defs", "-pthread", "-ldl", "-lrt"]
_CUDA_CALL = re.compile(r" T ((?:__cuda|cu(?:da|blas|dnn|fft|solver|sparse)?|nvml|nccl)[A-Z]\w*)")


def tensorflow_release() -> tuple[int, ...]:
    return installation.find().release


def has_nccl() -> bool:
    """Whether the simulator stands in for NCCL. Nothing can where TensorFlow has it built in."""
    return installation.find().loads_nccl


def folder() -> Path:
    """Holds the library under each of CUDA's names, and the stand-in for ptxas."""
    tensorflow = installation.find()
    sources = [*_HERE.glob("native/*"), *_HERE.glob("ptx/*.h"), _HERE / "ptxas.sh", Path(__file__)]
    size = tensorflow.framework.stat().st_size
    setting = repr([tensorflow.distribution.version, size, _names(tensorflow)])
    home = cache.entry("library", setting.encode(), *map(Path.read_bytes, sorted(sources)))
    _make_once(home, lambda out: _build(tensorflow, out))
    if os.environ.get("TF_INT64_WERROR") == "1" and (warnings := (home / _WARNINGS).read_text()):
        raise Unavailable(f"the simulator compiles with warnings:\n{warnings}")
    return home


def redirector() -> Path | None:
    """A library for LD_AUDIT, if NVIDIA's own are in Python's environment, as they are in conda."""
    names = _names(installation.find())
    if not any(Path(sys.prefix, "lib", name).exists() for name in names):
        return None
    source, library = _HERE / "redirect.cc", "libredirect.so"
    macro = "-DSIM_NAMES=" + ",".join(f'"{name}"' for name in names)
    command = [*toolchain.compiler(), "-std=c++17", "-fPIC", "-shared", "-nostdlib", macro]
    home = cache.entry("redirector", macro.encode(), source.read_bytes())
    _make_once(home, lambda out: _run(*command, source, "-o", out / library))
    return home / library


def _make_once(home: Path, fill: Callable[[Path], object]) -> None:
    if home.exists():
        return
    with home.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not home.exists():  # Or else another process was first.
            unfinished = home.with_suffix(".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            fill(unfinished)
            unfinished.rename(home)


def _run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Unavailable(f"`{command[0]}` can't build the simulator:\n{done.stderr[-3000:]}")
    return done


def _names(tensorflow: Installation) -> list[str]:
    """The files that TensorFlow opens."""
    if tensorflow.cuda not in (11, 12):
        raise Unavailable(f"the simulator stands in for CUDA 11 and 12, not {tensorflow.cuda}")
    versions = {name: tensorflow.versions[name] for name in _VERSIONED}
    versions |= {"cuda": "1", "cublasLt": versions["cublas"]}
    if tensorflow.cuda >= 12:
        versions["nvidia-ml"] = "1"
    if tensorflow.loads_nccl:
        versions["nccl"] = "2"
    return [f"lib{name}.so.{version}" for name, version in versions.items()]


def _units(tensorflow: Installation) -> list[list[Path]]:
    """The sources as few translation units, so that the headers are read only that often."""
    unused = {"nvml_api.cc": tensorflow.cuda < 12, "nccl_api.cc": not tensorflow.loads_nccl}
    sources = [path for path in sorted(_HERE.glob("native/*.cc")) if not unused.get(path.name)]
    prefixes = "cudnn", "convolution", "images", "recurrence"
    of_cudnn = [path for path in sources if path.name.startswith(prefixes)]
    of_solvers = [x for x in sources if x.name.startswith(("cufft", "cus", "cublas_solvers"))]
    return [of_solvers, of_cudnn, [x for x in sources if x not in of_cudnn + of_solvers]]


def _unknown_calls(tensorflow: Installation) -> str:
    """The source of a stand-in that stops the run, for each CUDA call that TensorFlow can make.

    The stand-ins are weak, so the calls that the simulator implements replace them. Without one,
    TensorFlow's loader would return an error code that its callers may ignore.
    """
    symbols = _run("nm", "-D", "--defined-only", "--no-sort", tensorflow.framework).stdout
    lines = [
        "#include <string>",
        "namespace sim { [[noreturn]] void Unsupported(const std::string&); }",
        "__attribute__((noinline)) static void Stop(const char* call) { sim::Unsupported(call); }",
        '#define UNKNOWN(call) extern "C" __attribute__((weak, visibility("default"))) \\',
        '  void call() { Stop("the call " #call); }',
        *(f"UNKNOWN({call})" for call in sorted(set(_CUDA_CALL.findall(symbols)))),
    ]
    return "\n".join(lines) + "\n"


def _compile(text: str, flags: list[str], out: Path) -> None:
    source = out / "unit.cc"
    source.write_text(text)
    done = _run(*toolchain.compiler(), *_FLAGS, *flags, "-c", source, "-o", out / _OBJECT)
    if not (out / _OBJECT).exists():
        raise Unavailable(f"`{toolchain.compiler()[0]}` made no library; set CXX to a C++ compiler")
    (out / _WARNINGS).write_text(done.stderr)
    source.unlink()


def _compiled_unit(sources: list[Path], nvidia: list[Path], eigen: Path) -> Path:
    """The folder of its object, which the releases with the same CUDA and cuDNN share."""
    ours = [*sources, *_HERE.glob("native/*.h"), *_HERE.glob("ptx/*.h"), Path(__file__)]
    home = cache.entry("unit", *map(Path.read_bytes, [*sorted(ours), *nvidia]))
    text = "".join(f'#include "{path.name}"\n' for path in sources)
    flags = ["-O2", f"-iquote{_HERE / 'native'}"]
    flags += [f"-isystem{path}" for path in [*headers.include_folders(nvidia), eigen]]
    _make_once(home, lambda out: _compile(text, flags, out))
    return home


def _build(tensorflow: Installation, out: Path) -> None:
    nvidia = headers.find(tensorflow)
    print("tf-int64: compiling the simulator, which is done only once.", file=sys.stderr)
    with ThreadPoolExecutor() as pool:
        eigen = tensorflow.folder / "include"  # Any release's Eigen serves.
        jobs = [pool.submit(_compiled_unit, x, nvidia, eigen) for x in _units(tensorflow)]
        _compile(_unknown_calls(tensorflow), ["-O0"], out)
        units = [*(job.result() for job in jobs), out]
    (out / _WARNINGS).write_text("".join((unit / _WARNINGS).read_text() for unit in units))
    objects = [unit / _OBJECT for unit in units]
    _run(*toolchain.compiler(), *objects, *_LINK_FLAGS, "-o", out / _LIBRARY)
    (out / _OBJECT).unlink()

    for name in _names(tensorflow):
        (out / name).symlink_to(_LIBRARY)
    shutil.copyfile(_HERE / "ptxas.sh", out / "ptxas")
    (out / "ptxas").chmod(0o755)
