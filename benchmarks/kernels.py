"""A child process: one library's bandwidth on the kernel cases, over that of a plain copy.

A case's bytes are its input's and its output's. It imports no TensorFlow.
"""

import functools
import importlib
import math
import sys
from collections.abc import Callable
from typing import Any

from tf_int64_verify import device
from tf_int64_verify.data import item_bytes

from .kernel_cases import CASES, Case, Shape
from .timing import Ratio, compare, emit, timer

_DTYPE = "float16"


def _filled(shape: Shape) -> device.Buffer:
    buffer = device.Buffer(shape, _DTYPE)
    device.fill(buffer, 0x11)
    return buffer


def _call(library: str, case: Case, source: Shape, result: Shape) -> Callable[[], Any]:
    if library == "tf_int64":
        return functools.partial(case.ours, _filled(source), _filled(result), result)
    peer: Any = importlib.import_module(library)
    if library == "torch":
        peer.cuda.empty_cache()
        x, out = (peer.full(s, 0.01, dtype=peer.half, device="cuda") for s in (source, result))
        return functools.partial(case.in_torch, peer, x, out)
    peer.get_default_memory_pool().free_all_blocks()
    x, out = (peer.full(shape, 0.01, _DTYPE) for shape in (source, result))
    return functools.partial(case.in_cupy, peer, x, out)


def over_copy(work: Callable[[], object], moved: int, rounds: int, elements: int) -> Ratio:
    """The bandwidth of `work`, which reads and writes `moved` bytes, over a plain copy's."""
    # A quarter is far beyond any cache, and leaves room on a 40 GB card.
    copied, repeats = elements // 4, 4
    copy = functools.partial(device.copy, _filled((copied,)), _filled((copied,)))
    scale = moved / (repeats * 2 * copied * item_bytes(_DTYPE))
    timers = timer(copy, device.synchronize, repeats), timer(work, device.synchronize)
    return compare(*timers, rounds, scale)


def bandwidth(library: str, name: str, rounds: int, elements: int) -> Ratio:
    shapes = CASES[name].shapes(elements)
    moved = sum(map(math.prod, shapes)) * item_bytes(_DTYPE)
    return over_copy(_call(library, CASES[name], *shapes), moved, rounds, elements)


def main(rounds: int, elements: int, library: str, names: list[str]) -> None:
    for name in names:
        emit(name, bandwidth(library, name, rounds, elements))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], sys.argv[4:])
