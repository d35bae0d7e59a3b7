"""Finds NVIDIA's headers for the installed TensorFlow, in its wheel or beside it."""

import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from . import Unavailable
from .installation import Installation

# Where a wheel keeps the headers that it was built with, under `tensorflow/include`.
_IN_WHEEL = [
    "third_party/gpus/cuda/include",
    "third_party/gpus/cuda/libcudacxx/include",
    "third_party/gpus/cuda/nvml/include",
    "third_party/gpus/cudnn/include",
    "external/cuda_nccl/include",
]
SYSTEM_TOOLKIT = Path("/usr/local/cuda")
_SYSTEM = Path("/usr/include")


@dataclass(frozen=True)
class _Header:
    name: str
    package: str  # Of NVIDIA's on PyPI, without `nvidia-` and `-cu12`.
    #: If there is one, a line that only the right major version has.
    mark: str = ""

    def is_in(self, folder: Path) -> bool:
        file = folder / self.name
        return file.exists() and bool(re.search(self.mark, file.read_text(errors="replace")))


def _needed(tensorflow: Installation) -> list[_Header]:
    cuda, cudnn = tensorflow.cuda, tensorflow.cudnn
    headers = [
        _Header("cuda.h", "cuda-runtime", rf"#define CUDA_VERSION {cuda}\d\d\d\b"),
        _Header("crt/host_config.h", "cuda-nvcc"),
        _Header("cublas_api.h", "cublas", rf"#define CUBLAS_VER_MAJOR {cuda}\b"),
        _Header("cufft.h", "cufft"),
        _Header("cusolverDn.h", "cusolver"),
        _Header("cusparse.h", "cusparse"),
        _Header("cudnn_version.h", "cudnn", rf"#define CUDNN_MAJOR {cudnn}\b"),
    ]
    if cuda >= 12:
        headers += [_Header("nv/target", "cuda-cccl"), _Header("nvml.h", "nvml-dev")]
    if tensorflow.loads_nccl:
        headers.append(_Header("nccl.h", "nccl"))
    return headers


def _places(tensorflow: Installation, package: str) -> list[Path]:
    """In the wheel, in NVIDIA's package, in a conda environment, and in the system's toolkit."""
    return [
        *(tensorflow.folder / "include" / folder for folder in _IN_WHEEL),
        *(Path(site, "nvidia", package.replace("-", "_"), "include") for site in sys.path),
        Path(sys.prefix, "targets/x86_64-linux/include"),
        Path(sys.prefix, "include"),
        SYSTEM_TOOLKIT / "include",
        _SYSTEM,
    ]


def _install_command(tensorflow: Installation, *packages: str) -> str:
    """It takes the releases that TensorFlow pins, and changes nothing else."""
    requirements = map(tensorflow.requirement, packages)
    return shlex.join(["pip", "install", "--no-deps", *requirements])


def find(tensorflow: Installation) -> list[Path]:
    """One header of each of NVIDIA's packages that the simulator is compiled against."""
    found, missing = [], []
    for header in _needed(tensorflow):
        if folder := next(filter(header.is_in, _places(tensorflow, header.package)), None):
            found.append(folder.absolute() / header.name)
        else:
            missing.append(header)
    if missing:
        raise Unavailable(
            f"the simulator needs {', '.join(header.name for header in missing)} for CUDA "
            f"{tensorflow.cuda} and cuDNN {tensorflow.cudnn}, which this TensorFlow lacks: "
            + _install_command(tensorflow, *(header.package for header in missing))
        )
    return found


def include_folders(found: list[Path]) -> list[Path]:
    """For the compiler, whose own order must be kept for the system's folder."""
    folders = (next(x for x in header.parents if x.name == "include") for header in found)
    return [folder for folder in dict.fromkeys(folders) if folder != _SYSTEM]
