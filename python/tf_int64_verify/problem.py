"""How a case is stated: an op, its arguments at a given size, and an oracle."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .data import Array, Pattern, Shape, item_bytes

#: The size of a case's largest tensor. Those at a power of two are just over it.
SIZES = {"small": 2**16, "under-2^31": 2**31 - 1, "2^31": 2**31, "2^32": 2**32}
#: The size at which a case stands for its empty variants.
EMPTY = "empty"
#: The size of the cases that have only one.
FIXED = "fixed"
#: Small and fixed cases run at these thresholds, so that they are large to the runtime.
SMALL_THRESHOLD, FIXED_THRESHOLD = 20_000, 100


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

    def tensor(self, *shape: int, dtype: str | None = None, **options: Any) -> Pattern:
        """`options` are fields of the pattern."""
        self.seed += 1
        return Pattern(shape, dtype or self.dtype, self.seed, **options)

    def batch(self, *sample: int, **options: Any) -> Pattern:
        return self.tensor(self.count(*sample), *sample, **options)

    def scalars(self, **values: float) -> dict[str, Any]:
        return {name: Given(np.array(value), self.dtype) for name, value in values.items()}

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


@dataclass(frozen=True)
class Reference:
    """A reference variable, which only a graph can hold."""

    initial: Pattern


@dataclass(frozen=True)
class Output:
    """An output of another op, such as a tensor list."""

    op: str
    arguments: dict[str, Any]
    index: int = 0


def _patterns_in(value: Any) -> Iterator[Pattern]:
    if isinstance(value, Pattern):
        yield value
    elif isinstance(value, Variable | Reference):
        yield value.initial
    elif isinstance(value, list | Output):
        for item in value if isinstance(value, list) else value.arguments.values():
            yield from _patterns_in(item)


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
    #: For an output that is no plain tensor: the op that reads it, as its `input_handle`.
    reader: Output | None = None
    #: The elements that the kernel counts, if no input or output holds them.
    unseen: int = 0
    #: Whether nearly all of the result is 0.
    mostly_zero: bool = False
    #: Whether the op draws other numbers each time. The oracle then gives their mean and deviation.
    random: bool = False
    #: In place of the op's call: a function of `programs`, and its first arguments.
    program: tuple[Any, ...] = ()
    #: The fields that differ under XLA.
    under_xla: dict[str, Any] = field(default_factory=dict)

    def patterns(self) -> Iterator[Pattern]:
        """The distinct generated inputs."""
        return iter(dict.fromkeys(_patterns_in(list(self.arguments.values()))))

    def bytes(self, dtype: str, zeros_are_free: bool = False) -> int:
        """The device memory that a run needs, apart from that of single pieces."""
        tensors = [(x.size * item_bytes(x.dtype), x.striped) for x in self.patterns()]
        # A reference variable starts as a copy.
        held = [x.initial for x in self.arguments.values() if isinstance(x, Reference)]
        tensors += [(x.size * item_bytes(x.dtype), x.striped) for x in held]
        tensors += [(math.prod(self.shape) * item_bytes(self.dtype or dtype), self.mostly_zero)]
        # A stripe's pages are a part of this size, or less.
        sizes = [size // (8 if zeros and zeros_are_free else 1) for size, zeros in tensors]
        return sum(sizes) + self.copies * max(sizes)


FLOATS = ("float16", "bfloat16", "float32")
Builder = Callable[[Maker], Problem]
