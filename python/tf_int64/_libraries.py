"""Loads those of NVIDIA's libraries, from their wheels, that a release of TensorFlow can't load."""

import contextlib
import ctypes
import importlib.util
import os
from pathlib import Path

from . import _release

#: A variable for the children that show what stock kernels do: they need the libraries too.
EVEN_IF_DISABLED = "_TF_INT64_LOADS_LIBRARIES"

_CUDNN_PARTS = "ops_infer", "ops_train", "cnn_infer", "cnn_train", "adv_infer", "adv_train"
# By release: the library that TensorFlow asks for, and the files beside it to load first.
_NEEDED = {
    # Its search path lacks cuSOLVER's wheel, and without that library it lists no GPU.
    "2.21": ("cusolver/lib/libcusolver.so.11", ["libcusolver.so.11"]),
    # Parts of cuDNN 8.7 look for an optional `libnvrtc.so` as they load, which no wheel has. If
    # cuDNN loads such a part itself, it takes that failure for the part's own, and aborts.
    "2.14": ("cudnn/lib/libcudnn.so.8", [f"libcudnn_{part}.so.8" for part in _CUDNN_PARTS]),
}


def load(version: str) -> None:
    """Call it before TensorFlow lists its devices. It does not initialize CUDA."""
    asked_for, files = _NEEDED.get(_release.minor_of(version), ("", []))
    if not files or not (library := _in_wheels(asked_for)) or _is_overridden(library):
        return
    for name in files:
        # TensorFlow reports a library that does not load, and can still run on the CPU.
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(library.with_name(name)))


def _in_wheels(path: str) -> Path | None:
    spec = importlib.util.find_spec("nvidia")
    folders = spec.submodule_search_locations if spec else None
    return next((Path(x, path) for x in folders or () if Path(x, path).exists()), None)


def _is_overridden(library: Path) -> bool:
    """Whether the user, or the simulator, gives TensorFlow another copy, which comes first."""
    for folder in filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)):
        if os.path.exists(copy := Path(folder, library.name)):
            return not copy.samefile(library)
    return False
