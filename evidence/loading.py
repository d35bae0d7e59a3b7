"""Finds NVIDIA's libraries on the card's host."""

import ctypes
import functools
import sys
from ctypes import byref, c_void_p
from pathlib import Path

from tf_int64_sim import launcher


class Missing(Exception):
    """The host lacks a library or a program."""


@functools.cache
def load(*names: str) -> ctypes.CDLL:
    """From NVIDIA's wheels, as PyTorch has them, or else from the system."""
    wheels = [
        x for name in names for entry in sys.path for x in Path(entry).glob(f"nvidia/*/lib/{name}")
    ]
    for candidate in names if launcher.is_active() else [*map(str, wheels), *names]:
        try:
            return ctypes.CDLL(candidate)
        except OSError:
            continue
    raise Missing(f"{' or '.join(names)} is not installed")


@functools.cache
def with_handle(creator: str, *names: str) -> tuple[ctypes.CDLL, c_void_p]:
    api, handle = load(*names), c_void_p()
    if status := getattr(api, creator)(byref(handle)):
        raise RuntimeError(f"{creator} failed with status {status}")
    return api, handle
