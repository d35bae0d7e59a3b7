"""The compiler and the CUDA toolkit that TensorFlow's configure rules are shown.

The headers, `ptxas` and libdevice are real, from the overlay's toolchain. Nothing is linked or run,
so the libraries are empty, and so is each object's fat binary.
"""

import os
import shlex
import sys
from pathlib import Path

from .. import host
from ..overlay.toolchain import ARCHITECTURE, Toolchain
from ..patches.requirements import CUDA, CUDNN

#: CUDA 11 breaks a later libstdc++.
GCC = Path("/usr/lib/gcc/x86_64-linux-gnu/11")
_LIBRARIES = (
    *("stubs/libcuda.so", "libcudart.so.11.0", "libcudart_static.a", "libcupti.so.11.8"),
    *(f"lib{name}.so.11" for name in ("cublas", "cublasLt", "cusolver", "cusparse")),
    *("libcufft.so.10", "libcurand.so.10", "libcudnn.so.8"),
)
_FATBINARY = 'while [ "$1" != --create ]; do shift; done; : > "$2"'


def _script(path: Path, line: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def lay_out(toolchain: Toolchain, folder: Path) -> None:
    real = toolchain.toolkit
    (folder / "lib64/stubs").mkdir(parents=True)
    for name in _LIBRARIES:
        empty = "-shared", "-nostdlib", f"-Wl,-soname,{Path(name).name}", "-xc", os.devnull
        host.output(toolchain.clang, *empty, "-o", folder / "lib64" / name)
    (folder / "include").mkdir()
    for header in [*real.glob("include/*"), *real.glob("third_party/gpus/cudnn/*.h")]:
        (folder / "include" / header.name).symlink_to(header.resolve())
    _script(folder / "bin/nvcc", f"echo 'Cuda compilation tools, release {CUDA}, V{CUDA}.89'")
    _script(folder / "bin/fatbinary", _FATBINARY)
    clang = shlex.join([os.path.realpath(toolchain.clang), f"--gcc-install-dir={GCC}"])
    _script(folder / "bin/clang", f'exec {clang} "$@"')
    for name in "nvvm", "bin/ptxas":
        (folder / name).symlink_to((real / name).resolve())


def variables(folder: Path) -> dict[str, str]:
    """What `configure.py` would record."""
    return {
        "PYTHON_BIN_PATH": os.path.realpath(sys.executable),
        "TF_NEED_CUDA": "1",
        "TF_CUDA_CLANG": "1",
        "TF_CUDA_VERSION": CUDA,
        "TF_CUDNN_VERSION": str(CUDNN[0]),
        "TF_CUDA_PATHS": str(folder),
        "TF_CUDA_COMPUTE_CAPABILITIES": f"sm_{ARCHITECTURE}",
        "CLANG_CUDA_COMPILER_PATH": str(folder / "bin/clang"),
        "TF_SYSTEM_LIBS": "com_google_protobuf,com_github_grpc_grpc",
    }
