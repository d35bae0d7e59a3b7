"""CUDA's library of math functions, which TensorFlow links into the kernels that it compiles."""

import contextlib
import sys
from pathlib import Path

from . import Unavailable, cache

_FILE = "nvvm/libdevice/libdevice.10.bc"
_FLAG = "--xla_gpu_cuda_data_dir"
_SYSTEM_TOOLKIT = Path("/usr/local/cuda")


def _find(*toolkits: Path) -> Path | None:
    return next((x.absolute() / _FILE for x in toolkits if (x / _FILE).exists()), None)


def xla_flags(given: str) -> str:
    """`given`, with the way to libdevice if TensorFlow would not find one by itself."""
    packages = [Path(site, "nvidia") for site in sys.path]
    if _FLAG in given or _find(_SYSTEM_TOOLKIT, *(folder / "cuda_nvcc" for folder in packages)):
        return given
    # `nvidia-nvvm` serves every release, and shares no file with a package that TensorFlow pins.
    file = _find(*(folder / "cu13" for folder in packages), Path(sys.prefix))
    if not file:
        raise Unavailable("the simulator needs CUDA's libdevice: pip install 'nvidia-nvvm<14'")
    # A toolkit of that file alone, or TensorFlow would take the real ptxas from beside it.
    toolkit = cache.entry("toolkit", bytes(file))
    (toolkit / _FILE).parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        (toolkit / _FILE).symlink_to(file)
    return f'{given} {_FLAG}="{toolkit}"'.lstrip()
