"""How a fixed case is stated: a small call, and the outputs that it is compared with."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .data import Array


class Arrays:
    """Draws the seeded inputs of one case, in its type unless another is named."""

    def __init__(self, op: str, dtype: str) -> None:
        self.op, self.dtype = op, dtype
        self._random = np.random.default_rng(0)

    def integers(self, *shape: int, low: int = -2, high: int = 2, dtype: str = "") -> Array:
        """Both ends are included. Short sums of small ones are exact in any order and type."""
        return self._random.integers(low, high + 1, shape).astype(dtype or self.dtype)

    def distinct(self, count: int, *, among: int, dtype: str = "") -> Array:
        """Whole numbers from 0 to below `among`, in no order."""
        return self._random.choice(among, count, replace=False).astype(dtype or self.dtype)

    def uniform(self, *shape: int, low: float = 0, high: float = 1, dtype: str = "") -> Array:
        return self._random.uniform(low, high, shape).astype(dtype or self.dtype)

    def normal(self, *shape: int, deviation: float = 1, dtype: str = "") -> Array:
        return self._random.normal(0, deviation, shape).astype(dtype or self.dtype)


@dataclass(frozen=True)
class Call:
    #: Keyword arguments of the op in `tf.raw_ops`, with arrays for tensors.
    arguments: dict[str, Any]
    _: KW_ONLY
    #: The right outputs, where the CPU's kernel does not give them.
    expected: Sequence[Array] | None = None
    #: A value may be off by this, and by this part of its own size.
    tolerance: float = 0
    #: How many of the first outputs are compared, if not all.
    outputs: int | None = None
    #: What is compared in place of each output, such as a statistic of random numbers.
    summary: Callable[[Array], Array] | None = None
    #: The arguments that become variables. Their last values count as further outputs.
    variables: tuple[str, ...] = ()
    #: How often the op is called on those variables.
    times: int = 1
    #: Whether op determinism is on.
    deterministic: bool = False


def on_the_cpu(op: str, **arguments: Any) -> list[Array]:
    """An op's outputs, from which a case can make its inputs or its expected outputs."""
    from . import run_fixed

    return run_fixed.outputs_on("/CPU:0", op, Call(arguments))
