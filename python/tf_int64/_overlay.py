"""Whether there are patched kernels, and the loading of the overlay.

The overlay is a library of them that outrank those of the stock TensorFlow 2.14.1. The assembled
TensorFlow is the stock one with that library. One that Bazel has built needs none.
"""

import ctypes
import functools
import os
from pathlib import Path

from . import _driver, _release

#: The compute capability that the overlay's PTX is compiled for.
OLDEST_CARD = 8, 0

# The overlay calls into TensorFlow's C++ internals, so it fits only the build that it is linked to.
_STOCK_BUILD = "v2.14.0-10-g99d80a9e254"
_WAY_OUT = "Set TF_INT64_OVERLAY=0 to run without it."

_loaded: Path | None = None


def _of_assembled_wheel() -> Path | None:
    import importlib.metadata  # Slow to load, and seldom needed.

    wheel = importlib.metadata.distribution("tensorflow")
    is_assembled = _release.ASSEMBLED in (wheel.read_text("WHEEL") or "")
    return Path(str(wheel.locate_file(_release.OVERLAY))) if is_assembled else None


def is_built_in() -> bool:
    """Whether TensorFlow is compiled from the patched source, and so has no stock kernels."""
    return _release.installed() == _release.PATCHED and not _of_assembled_wheel()


def chosen() -> Path | None:
    """The overlay that the user names, or else the installed TensorFlow's."""
    if _release.public_version() != _release.OF_PATCHES or is_built_in():
        return None
    if named := os.environ.get("TF_INT64_OVERLAY"):
        return None if named == "0" else Path(named).absolute()
    return _of_assembled_wheel()


@functools.cache
def serves_every_card() -> bool:
    """A kernel can't be registered for one card alone, and on an older one it has no code."""
    capabilities = _driver.capabilities_of_all_cards()
    return capabilities is not None and all(card >= OLDEST_CARD for card in capabilities)


def uses_patches() -> bool:
    """Whether large tensors go to patched kernels, in an overlay or in TensorFlow itself."""
    return is_built_in() or (chosen() is not None and serves_every_card())


def loaded() -> Path | None:
    """The overlay in this process."""
    return _loaded


def load(path: Path) -> Path:
    """An op that has run already keeps its stock kernel, which the hook covers."""
    global _loaded
    if _loaded:
        return _loaded
    _check_build()
    if not path.is_file():
        raise ImportError(f"tf_int64's overlay {path} is not a file. {_WAY_OUT}")
    try:
        ctypes.CDLL(str(path))  # Its static initializers register the kernels.
    except OSError as error:
        raise ImportError(f"tf_int64 can't load its overlay: {error}. {_WAY_OUT}") from error
    _loaded = path
    return path


def _check_build() -> None:
    import tensorflow as tf

    version = _release.installed()
    is_known = version in (_release.OF_PATCHES, _release.PATCHED)
    if not is_known or tf.version.GIT_VERSION != _STOCK_BUILD:
        raise ImportError(
            f"tf_int64's overlay needs the libraries of the TensorFlow {_release.OF_PATCHES} wheel "
            f"from PyPI, but this is another build: {version} ({tf.version.GIT_VERSION}). "
            f"{_WAY_OUT}"
        )
