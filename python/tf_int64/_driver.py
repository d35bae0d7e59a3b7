"""What the CUDA driver says of itself and of its cards."""

import ctypes
import json
import os
import subprocess
import sys
from dataclasses import dataclass

_CAPABILITY_ATTRIBUTES = 75, 76


@dataclass(frozen=True)
class Card:
    name: str
    memory: int
    capability: tuple[int, int]


@dataclass(frozen=True)
class Driver:
    cuda: tuple[int, int]
    #: cuInit's error, or 0.
    status: int
    cards: list[Card]


def _card(library: ctypes.CDLL, index: int) -> Card:
    device, memory, name = ctypes.c_int(), ctypes.c_uint64(), ctypes.create_string_buffer(256)
    library.cuDeviceGet(ctypes.byref(device), index)
    library.cuDeviceGetName(name, len(name), device)
    library.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
    major, minor = ctypes.c_int(), ctypes.c_int()
    for value, attribute in zip((major, minor), _CAPABILITY_ATTRIBUTES, strict=True):
        library.cuDeviceGetAttribute(ctypes.byref(value), attribute, device)
    return Card(name.value.decode(errors="replace"), memory.value, (major.value, minor.value))


def find() -> Driver | None:
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    version, count = ctypes.c_int(), ctypes.c_int()
    library.cuDriverGetVersion(ctypes.byref(version))
    if not (status := library.cuInit(0)):
        library.cuDeviceGetCount(ctypes.byref(count))
    cards = [_card(library, index) for index in range(count.value)]
    return Driver((version.value // 1000, version.value % 1000 // 10), status, cards)


def cards_in_child(hidden_too: bool = False) -> list[tuple[int, tuple[int, ...]]] | None:
    """Each card's memory and compute capability. None if they are unknown.

    A child process asks, because one that has initialized CUDA can't choose its cards or fork.
    """
    if not sys.executable or hasattr(sys, "frozen"):  # There is no interpreter to start.
        return None
    variables = {
        k: x for k, x in os.environ.items() if not (hidden_too and k == "CUDA_VISIBLE_DEVICES")
    }
    command = sys.executable, "-I", "-S", __file__
    child = subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, capture_output=True)
    return None if child.returncode else [(x, tuple(y)) for x, y in json.loads(child.stdout)]


def capabilities_of_all_cards() -> list[tuple[int, ...]] | None:
    """Hidden cards count, since a program may still change CUDA_VISIBLE_DEVICES."""
    cards = cards_in_child(hidden_too=True)
    return None if cards is None else [capability for _, capability in cards]


if __name__ == "__main__":
    print(
        json.dumps([(x.memory, x.capability) for x in driver.cards] if (driver := find()) else [])
    )
