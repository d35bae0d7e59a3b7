"""Loads the overlay: patched GPU kernels that outrank those of the stock TensorFlow 2.14.1."""

import ctypes
import os
import warnings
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


def load() -> None:
    """Raises ImportError where that can't be done: stock kernels would return wrong values."""
    global _loaded
    if _loaded:
        return
    _check_build()
    path = _find()
    try:
        ctypes.CDLL(str(path))  # Its static initializers register the kernels.
    except OSError as error:
        raise ImportError(f"tf_int64 can't load its overlay: {error}. {_WAY_OUT}") from error
    _loaded = path
    _forget_stock_kernels()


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
    chosen = os.environ.get("TF_INT64_OVERLAY")
    path = Path(chosen or Path(__file__).with_name("liboverlay.so")).absolute()
    if path.is_file():
        return path
    if chosen:
        raise ImportError(f"TF_INT64_OVERLAY names {chosen}, which is not a file")
    raise ImportError(
        f"this copy of tf_int64 has no overlay, which stock TensorFlow {_release.OF_PATCHES} "
        f"needs. Install the wheel from `./build.sh wheel --tensorflow {_release.OF_PATCHES}`. "
        + _WAY_OUT
    )


def _forget_stock_kernels() -> None:
    """Has eager ops and functions choose their kernels anew. What else holds one keeps it."""
    from tensorflow.python.client import session
    from tensorflow.python.eager import context

    eager = context.context_safe()
    started = eager is not None and eager._context_handle is not None
    if started:
        eager.clear_kernel_cache()
    if started or session._python_session_create_counter.get_cell().value():
        warnings.warn(
            "tf_int64 was imported after TensorFlow began to run ops. Eager ops and tf.functions "
            "now use the patched kernels, and seeded random ops restart their sequences. Sessions "
            "and dataset iterators that already exist may keep stock kernels, which are wrong "
            "above 2^31 elements. Import tf_int64 first.",
            RuntimeWarning,
            stacklevel=5,  # The import statement.
        )
