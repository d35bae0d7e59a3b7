"""Decides at import whether TensorFlow gets the hook, the overlay or neither, and adds it."""

import ctypes
import importlib.util
import os
from typing import Any

from . import _overlay, _release

_hook: Any = None


def hook() -> Any:
    """The `_runtime` module if the hook is installed in this process, and else None."""
    return _hook


def activate() -> None:
    if _is_disabled():
        return
    split_at = _split_at()
    if importlib.util.find_spec("tensorflow") is None:
        return  # `tf_int64.ops` works without it.
    import tensorflow as tf

    _check_release(tf.__version__)
    if not _has_driver() or not tf.test.is_built_with_cuda():
        return
    if not _release.uses_patches():
        _install_hook(split_at)
        from . import _fixes

        _fixes.apply()
    elif not _release.is_patched():
        _overlay.load()


def _install_hook(split_at: int | None) -> None:
    global _hook
    try:
        from . import _runtime

        _runtime.split_at(split_at)
        _runtime.install_hook()
    except (ImportError, RuntimeError) as error:
        raise ImportError(
            f"tf_int64 can't attach to this TensorFlow: {error}. It needs the stock wheel from "
            "PyPI. Set TF_INT64_DISABLE=1 to run without it."
        ) from error
    _hook = _runtime


def _is_disabled() -> bool:
    text = os.environ.get("TF_INT64_DISABLE", "")
    if text.strip().lower() not in ("", "0", "1", "false", "true"):
        raise ValueError(f"TF_INT64_DISABLE must be 0 or 1, not {text!r}")
    return text.strip().lower() in ("1", "true")


def _split_at() -> int | None:
    text = os.environ.get("TF_INT64_SPLIT_AT", "").strip()
    if not text:
        return None
    if not text.isdecimal() or not 1 <= int(text) <= 2**31:
        raise ValueError(
            f"TF_INT64_SPLIT_AT must be a number of elements from 1 to {2**31}, not {text!r}"
        )
    return int(text)


def _check_release(running: str) -> None:
    built_for = _release.built_for()
    if built_for is None:
        raise ImportError("this copy of tf_int64 is not built: run `pip install .` in its clone")
    if running != built_for:
        raise ImportError(
            f"tf_int64 was built for TensorFlow {built_for}, but this is TensorFlow {running}. "
            f"Run `pip install tensorflow=={built_for}`, or set TF_INT64_DISABLE=1 to run "
            "without it."
        )


def _has_driver() -> bool:
    # Counting the GPUs would initialize CUDA, after which the program could no longer set
    # CUDA_VISIBLE_DEVICES or fork. With a driver but no GPU, no op reaches the hook.
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True
