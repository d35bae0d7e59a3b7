"""How a case is stated: an op, its arguments at a given size, and an oracle."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from .data import Array, Pattern, Shape, item_bytes

#: The size of a case's largest tensor. Those at a power of two are just over it.
SIZES = {"small": 2**16, "under-2^31": 2**31 - 1, "2^31": 2**31, "2^32": 2**32}
#: Small cases run at this threshold, so that they are large to the runtime.
SMALL_THRESHOLD = 20_000


@dataclass
class Maker:
    """Makes the tensors of one run of a case."""

    size: str
    dtype: str
    seed: int

    def count(self, *sample: int) -> int:
        """How many samples of this shape make a tensor of the wanted size."""
        return SIZES[self.size] // math.prod(sample) + (self.size != "under-2^31")

    def pick(self, real: int, small: int) -> int:
        return small if self.size == "small" else real

    def tensor(self, *shape: int, dtype: str | None = None, unsigned: bool = False) -> Pattern:
        self.seed += 1
        return Pattern(shape, dtype or self.dtype, self.seed, unsigned)

    def batch(self, *sample: int, unsigned: bool = False) -> Pattern:
        return self.tensor(self.count(*sample), *sample, unsigned=unsigned)

    def rows(self, count: int, among: int) -> Array:
        """`count` distinct row numbers, sorted, with the first and the last among them."""
        self.seed += 1
        middle = np.random.default_rng(self.seed).choice(among - 2, count - 2, replace=False) + 1
        return np.sort(np.concatenate([[0, among - 1], middle]))


@dataclass(frozen=True)
class Given:
    """A tensor that is small enough to be stated whole."""

    values: Array
    dtype: str


@dataclass(frozen=True)
class Variable:
    """A variable's handle. If the op has no output, its first variable is the result."""

    initial: Pattern


@dataclass
class Problem:
    #: Keyword arguments of the op in `tf.raw_ops`.
    arguments: dict[str, Any]
    shape: Shape
    #: The right values at arrays of output coordinates.
    oracle: Callable[..., Array]
    #: The output coordinates that depend on given coordinates of the largest input, if they differ.
    reaches: Callable[..., tuple[Any, ...]] | None = None
    #: Output elements to check beside the usual ones, by flat index.
    probes: list[int] = field(default_factory=list)
    dtype: str | None = None
    #: Whether the op rounds.
    inexact: bool = False
    #: The same call in `tf_int64._kernels`: the function's name, then its arguments.
    kernel: tuple[Any, ...] = ()
    #: How many more tensors as large as the largest the run needs.
    copies: int = 0
    #: Which of several outputs is checked.
    output: int = 0

    def patterns(self) -> Iterator[Pattern]:
        """The distinct generated inputs."""
        found = []
        for value in self.arguments.values():
            found += value if isinstance(value, list) else [getattr(value, "initial", value)]
        return iter(dict.fromkeys(item for item in found if isinstance(item, Pattern)))

    def bytes(self, dtype: str) -> int:
        """The device memory that a run needs, apart from that of single pieces."""
        sizes = [pattern.size * item_bytes(pattern.dtype) for pattern in self.patterns()]
        sizes.append(math.prod(self.shape) * item_bytes(self.dtype or dtype))
        return sum(sizes) + self.copies * max(sizes)


@dataclass(frozen=True)
class Case:
    op: str
    variant: str
    dtype: str
    build: Callable[[Maker], Problem]
    #: Whether only the patched kernels run it. The hook has no plan for it, and refuses it.
    needs_patches: bool = False

    @property
    def name(self) -> str:
        return "/".join(filter(None, [self.op, self.variant, self.dtype]))

    def problem(self, size: str, run: int = 0) -> Problem:
        """Each `run` has other data, so that memory left by an earlier one can't look right."""
        return self.build(Maker(size, self.dtype, seed=100 * run))


FLOATS = ("float16", "bfloat16", "float32")
CASES: dict[str, Case] = {}
Builder = Callable[[Maker], Problem]


def case(
    op: str, variant: str = "", dtypes: tuple[str, ...] = FLOATS[:1], needs_patches: bool = False
) -> Callable[[Builder], Builder]:
    """Registers a problem, once for each type."""

    def register(build: Builder) -> Builder:
        for dtype in dtypes:
            made = Case(op, variant, dtype, build, needs_patches)
            CASES[made.name] = made
        return build

    return register


patched_case = partial(case, needs_patches=True)
