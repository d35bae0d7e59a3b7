"""Test data of any size, whose every element can be computed without storing it."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]

#: A prime, so that no wrapped index, cut or row length is a multiple of it.
PERIOD = 1_000_003


@lru_cache(maxsize=8)
def _table(seed: int) -> Array:
    # Small whole numbers are exact in every type, and so are their sums in float32. One period
    # sums to 0, which keeps a long sum within float16's range.
    random = np.random.default_rng(seed)
    half = random.integers(1, 9, PERIOD // 2)
    return random.permutation(np.concatenate([half, -half, [0]])).astype(np.int8)


@lru_cache(maxsize=8)
def _period(seed: int, boolean: bool, unsigned: bool) -> Array:
    table = _table(seed)
    return table > 0 if boolean else np.abs(table) if unsigned else table


@dataclass(frozen=True)
class Pattern:
    """A tensor that repeats PERIOD random numbers, nearly all of them other than 0."""

    shape: Shape
    dtype: str
    seed: int
    #: Whether it holds the numbers' magnitudes, 0 to 8, which can serve as indices.
    unsigned: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def period(self) -> Array:
        return _period(self.seed, self.dtype == "bool", self.unsigned)

    def at(self, *index: Any) -> Array:
        """The values at these broadcast coordinates, and 0 where they are outside the tensor."""
        flat, inside = np.int64(0), np.True_
        for coordinate, extent in zip(index, self.shape, strict=True):
            flat = flat * extent + coordinate
            inside = inside & (coordinate >= 0) & (coordinate < extent)
        return np.where(inside, self.period()[flat % PERIOD], 0).astype(np.float64)

    def run_sums(self, first: Array, length: int) -> Array:
        """The sums of `length` neighbouring elements from each flat index in `first`."""
        running = np.concatenate([[0], np.cumsum(self.period(), dtype=np.int64)])
        whole = ((first + length) // PERIOD - first // PERIOD) * running[-1]
        sums: Array = whole + running[(first + length) % PERIOD] - running[first % PERIOD]
        return sums


def item_bytes(dtype: str) -> int:
    return 2 if dtype == "bfloat16" else np.dtype(dtype).itemsize


def encode(values: Array, dtype: str) -> Array:
    """The stored form of values that `dtype` holds exactly."""
    if dtype == "bfloat16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return np.ascontiguousarray(values, dtype)


def decode(stored: bytes, dtype: str) -> Array:
    if dtype == "bfloat16":
        wide = np.frombuffer(stored, np.uint16).astype(np.uint32) << 16
        return wide.view(np.float32).astype(np.float64)
    return np.frombuffer(stored, dtype).astype(np.float64)
