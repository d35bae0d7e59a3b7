"""The installed TensorFlow, and the CUDA that it was built for. TensorFlow is not imported."""

import functools
import importlib.metadata
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from . import Unavailable

_BUILD_INFO = "tensorflow/python/platform/build_info.py"
_CONFIGURATION = "include/third_party/gpus/cuda/cuda_config.h"
_FRAMEWORK = "libtensorflow_framework.so.2"


@dataclass(frozen=True)
class Installation:
    folder: Path
    #: Its name may be any: `tensorflow`, `tf_nightly` or a vendor's.
    distribution: importlib.metadata.Distribution

    @functools.cached_property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, self.distribution.version.split(".")[:2]))

    @property
    def framework(self) -> Path:
        """The library that holds TensorFlow's calls into CUDA. conda keeps it in `lib`."""
        for folder in self.folder, Path(sys.prefix, "lib"):
            if (folder / _FRAMEWORK).exists():
                return folder / _FRAMEWORK
        raise Unavailable(f"the TensorFlow in {self.folder} has no {_FRAMEWORK}")

    @functools.cached_property
    def versions(self) -> dict[str, str]:
        """CUDA's, and the one in the name of each library that TensorFlow opens."""
        header = self.folder / _CONFIGURATION
        text = header.read_text() if header.exists() else ""
        found = dict(re.findall(r'#define tf_(\w+)_version "([\d.]+)"', text.lower()))
        if "cuda" not in found:
            raise Unavailable(
                f"the simulator needs a TensorFlow that was built for CUDA, and {header} names none"
            )
        return found

    @property
    def cuda(self) -> int:
        """CUDA's major version."""
        return int(self.versions["cuda"].split(".")[0])

    @property
    def cudnn(self) -> int:
        """cuDNN's major version."""
        return int(self.versions["cudnn"].split(".")[0])

    @property
    def loads_nccl(self) -> bool:
        """Whether NCCL is a library of its own. Earlier wheels have it built in."""
        return self.release >= (2, 21)

    def requirement(self, package: str) -> str:
        """One of NVIDIA's packages, such as `cudnn`, as this TensorFlow pins it."""
        name = f"nvidia-{package}-cu{self.cuda}"
        for line in self.distribution.requires or []:
            requirement = re.sub(r"[ ()]", "", line.partition(";")[0])
            if re.match(rf"{name}[<=>~!]", requirement):
                return requirement
        return f"{name}=={self.cudnn}.*" if package == "cudnn" else name


@functools.cache
def find() -> Installation:
    """The first on the path, whatever else there has the name `tensorflow`."""
    for site in map(Path, sys.path):
        if (site / _BUILD_INFO).exists():
            for distribution in importlib.metadata.distributions(path=[str(site)]):
                if f"{_BUILD_INFO}," in (distribution.read_text("RECORD") or ""):
                    return Installation(site.absolute() / "tensorflow", distribution)
    raise Unavailable(
        "there is no GPU, and the simulator needs the `tensorflow` package, for its headers"
    )
