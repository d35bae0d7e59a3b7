"""Loads the overlay: patched GPU kernels that outrank those of the stock TensorFlow 2.14.1."""

import ctypes
from pathlib import Path

from . import _release

#: What the overlay's kernels are compiled for.
TARGETS = "sm_80", "compute_80"

# The overlay calls into TensorFlow's C++ internals, so it fits only the build that it is linked to.
_STOCK_BUILD = "v2.14.0-10-g99d80a9e254"
_WAY_OUT = "Set TF_INT64_DISABLE=1 to run without it."

_loaded: Path | None = None


def loaded() -> Path | None:
    """The overlay in this process."""
    return _loaded


def load() -> Path:
    """An op that has run already keeps its stock kernel, which the hook covers."""
    global _loaded
    if _loaded:
        return _loaded
    _check_build()
    path = _find()
    try:
        ctypes.CDLL(str(path))  # Its static initializers register the kernels.
    except OSError as error:
        raise ImportError(f"tf_int64 can't load its overlay: {error}. {_WAY_OUT}") from error
    _loaded = path
    return path


def _check_build() -> None:
    import tensorflow as tf

    version = _release.installed()
    if (version, tf.version.GIT_VERSION) != (_release.OF_PATCHES, _STOCK_BUILD):
        raise ImportError(
            f"tf_int64 needs the stock TensorFlow {_release.OF_PATCHES} wheel from PyPI, or the "
            f"patched {_release.PATCHED}, but this is another build: {version or tf.__version__} "
            f"({tf.version.GIT_VERSION}). {_WAY_OUT}"
        )


def _find() -> Path:
    path = _release.overlay_path()
    if path is None or not path.is_file():
        raise ImportError(f"TF_INT64_OVERLAY names {path}, which is not a file")
    return path
