"""Gives TensorFlow the hook and the corrections at import, and any patched kernels."""

import ctypes
import importlib.util
import os
from typing import Any

from . import _libraries, _overlay, _patched_ops, _release, _settings

_hook: Any = None


def hook() -> Any:
    """The `_runtime` module if the hook is installed in this process, and else None."""
    return _hook


def activate() -> None:
    if _settings.is_disabled():
        if _libraries.EVEN_IF_DISABLED in os.environ:
            _libraries.load(_release.installed() or "")
        return
    _settings.check()
    if importlib.util.find_spec("tensorflow") is None:
        return  # `tf_int64.ops` works without it.
    import tensorflow as tf

    check_release(tf.__version__)
    if not _has_driver() or not tf.test.is_built_with_cuda():
        return
    _libraries.load(tf.__version__)
    _install_hook()
    if tf.__version__ == _release.OF_PATCHES and _overlay.uses_patches():
        library = str(_overlay.load(path)) if (path := _overlay.chosen()) else None
        _hook.use_patched_kernels(_patched_ops.ALL, library)
    from . import _fixes

    _fixes.apply()


def _install_hook() -> None:
    global _hook
    try:
        from . import _runtime

        _runtime.split_at(_settings.split_at())
        _runtime.log_large_calls(_settings.logs())
        _runtime.install_hook()
    except (ImportError, RuntimeError) as error:
        raise ImportError(
            f"tf_int64 can't attach to this TensorFlow: {error}. "
            "Set TF_INT64_DISABLE=1 to run without it."
        ) from error
    _hook = _runtime


def check_release(running: str) -> None:
    if mismatch := _release.mismatch(running):
        raise ImportError(f"{'. '.join(mismatch)}, or set TF_INT64_DISABLE=1 to run without it.")


def _has_driver() -> bool:
    # Counting the GPUs would initialize CUDA, after which the program could no longer set
    # CUDA_VISIBLE_DEVICES or fork. With a driver but no GPU, no op reaches the hook.
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True
