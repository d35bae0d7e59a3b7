"""The environment variables that the import reads. A bad value raises ValueError, naming it."""

import os

from tf_int64_sim.settings import host_memory_gib


def is_disabled() -> bool:
    return _switch("TF_INT64_DISABLE")


def logs() -> bool:
    return _switch("TF_INT64_LOG")


def split_at() -> int | None:
    return _count("TF_INT64_SPLIT_AT", 2**31)


def patched_limit() -> int | None:
    """The patched kernels read this one themselves, and could only warn."""
    return _count("TF_GPU_MAX_32BIT_COUNT", 2**31 - 2**24)


READERS = is_disabled, logs, split_at, patched_limit, host_memory_gib


def check() -> None:
    for read in READERS:
        read()


def _count(name: str, most: int) -> int | None:
    text = os.environ.get(name, "").strip()
    if not text:
        return None
    if not text.isdecimal() or len(text) > 100 or not 1 <= int(text) <= most:
        raise ValueError(f"{name} must be a number of elements from 1 to {most}, not {text!r}")
    return int(text)


def _switch(name: str) -> bool:
    text = os.environ.get(name, "")
    if text.strip().lower() not in ("", "0", "1", "false", "true"):
        raise ValueError(f"{name} must be 0 or 1, not {text!r}")
    return text.strip().lower() in ("1", "true")
