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
#: A striped pattern is 0 but within half a stripe of each multiple of the spacing, and of its end.
STRIPE, STRIPE_SPACING = 2**20, 2**26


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
    #: Each number stands for `scale * number + offset`.
    scale: complex = 1
    offset: float = 0
    #: Whether most of it is 0, for which the simulator needs no host memory.
    striped: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def period(self) -> Array:
        numbers = _period(self.seed, self.dtype == "bool", self.unsigned)
        plain = (self.scale, self.offset) == (1, 0)
        return numbers if plain else numbers * self.scale + self.offset

    def stripes(self) -> list[range]:
        """The runs of flat indices outside which a striped pattern is 0."""
        centres = [*range(0, self.size, STRIPE_SPACING), self.size]
        return [range(max(at - STRIPE // 2, 0), min(at + STRIPE // 2, self.size)) for at in centres]

    def at(self, *index: Any) -> Array:
        """The values at these broadcast coordinates, and 0 where they are outside the tensor."""
        flat: Any = np.int64(0)
        inside: Any = np.True_
        for coordinate, extent in zip(index, self.shape, strict=True):
            flat = flat * extent + coordinate
            inside = inside & (coordinate >= 0) & (coordinate < extent)
        if self.striped:
            near = (flat + STRIPE // 2) % STRIPE_SPACING < STRIPE
            near &= (flat + STRIPE // 2) // STRIPE_SPACING * STRIPE_SPACING < self.size
            inside = inside & (near | (flat >= self.size - STRIPE // 2))
        period = self.period()
        return _widen(np.where(inside, period.take(flat % period.size), 0))

    def run_sums(self, first: Array, length: int | Array) -> Array:
        """The sums of `length` neighbouring elements from each flat index in `first`."""
        running = np.concatenate([[0], np.cumsum(self.period(), dtype=np.int64)])
        ends: Array = first + length
        whole = (ends // PERIOD - first // PERIOD) * running[-1]
        sums: Array = whole + running[ends % PERIOD] - running[first % PERIOD]
        return sums


def _widen(values: Array) -> Array:
    return values.astype(np.result_type(values, np.float64))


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
    return _widen(np.frombuffer(stored, dtype))
