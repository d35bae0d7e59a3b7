"""Finds the compiler, and lays out a CUDA toolkit from the installed wheels."""

import hashlib
import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .. import host, releases

RELEASE = releases.OF_PATCHES
#: The A100's. The PTX is kept too, which the driver compiles for later cards.
ARCHITECTURE = "80"
#: That PTX is assembled for each of these: the A100 and the H100.
CARDS = ARCHITECTURE, "90"
# The first is the wheel's own compiler, so that unchanged kernels get the wheel's machine code.
_CLANGS = [*(f"clang++-{version}" for version in (16, 17, 18, 19)), "clang++"]


class BuildError(RuntimeError):
    """The overlay can't be built. The message says why."""


def cache_folder() -> Path:
    return host.cache() / "overlay"


def digest(*parts: str | bytes) -> str:
    encoded = (part.encode() if isinstance(part, str) else part for part in parts)
    return hashlib.sha256(b"\0".join(encoded)).hexdigest()[:24]


@dataclass(frozen=True)
class Toolchain:
    clang: str
    nvfatbin: Path
    #: The stock wheel's `tensorflow` folder.
    tensorflow: Path
    #: What Clang takes for a CUDA toolkit, and cuDNN's headers where TensorFlow expects them.
    toolkit: Path
    #: Changes when the tools' output would.
    identity: str

    @property
    def ptxas(self) -> Path:
        return self.toolkit / "bin" / "ptxas"

    def include_folders(self) -> list[Path]:
        wheel = self.tensorflow / "include"
        external = [
            "farmhash_archive/src",
            "farmhash_gpu_archive/_virtual_includes/farmhash_gpu",
            "cudnn_frontend_archive/_virtual_includes/cudnn_frontend",
            "com_github_grpc_grpc/include",
            "gemmlowp",
        ]
        ours = [self.toolkit / "include", self.toolkit, self.toolkit / "third_party/gpus/cudnn"]
        return [wheel, *(wheel / "external" / folder for folder in external), *ours]


def _package(name: str) -> Path:
    try:
        spec = importlib.util.find_spec(name)
    except ModuleNotFoundError:
        spec = None
    if spec is None or not spec.submodule_search_locations:
        raise BuildError(f"the Python package {name} is missing; ./build.sh overlay installs it")
    return Path(spec.submodule_search_locations[0])


def find_clang() -> str:
    candidates = [os.environ["CLANG"]] if os.environ.get("CLANG") else _CLANGS
    if found := next(filter(None, map(shutil.which, candidates)), None):
        return found
    raise BuildError(
        f"can't find {candidates[0]}: install Clang 16 (Debian: apt install clang-16), "
        "or set CLANG to its clang++"
    )


def find() -> Toolchain:
    tensorflow = _package("tensorflow")
    # The assembled wheel has the stock one's libraries.
    if (installed := importlib.metadata.version("tensorflow")) not in (RELEASE, releases.PATCHED):
        raise BuildError(f"the overlay is for TensorFlow {RELEASE}, not {installed}")
    clang, nvcc = find_clang(), _package("nvidia.cuda_nvcc")
    nvfatbin = _package("nvidia.nvfatbin") / "lib/libnvfatbin.so.12"
    links = {
        "include": tensorflow / "include/third_party/gpus/cuda/include",
        "nvvm": nvcc / "nvvm",
        "lib64": nvcc / "lib",
        "bin/ptxas": nvcc / "bin/ptxas",
        "third_party/gpus/cudnn": _package("nvidia.cudnn") / "include",
    }
    toolkit = cache_folder() / f"toolkit-{digest(*map(str, links.values()))}"
    for name, target in links.items():
        if not (link := toolkit / name).is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)
    versions = [subprocess.check_output([clang, "--version"]).splitlines()[0]]
    versions.append(subprocess.check_output([links["bin/ptxas"], "--version"]))
    return Toolchain(clang, nvfatbin, tensorflow, toolkit, digest(RELEASE, *CARDS, *versions))
