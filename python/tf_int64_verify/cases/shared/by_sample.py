"""Cases for the ops that treat each sample by itself, so the CPU can run just the checked ones."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ... import on_cpu
from ...data import Array, Pattern
from ...problem import SIZES, Given, Maker, Problem
from ...registry import hook_case

#: With None for the batch.
Sides = tuple[int | None, ...]

#: For an op whose empty calls have a case of their own.
case_with_elements = partial(hook_case, sizes=tuple(SIZES))


@dataclass(frozen=True)
class Samples:
    sides: Sides
    #: Fields of the pattern.
    options: dict[str, Any] = field(default_factory=lambda: {"striped": True})
    kind: type[Pattern] = Pattern


def _filled(sides: Sides, count: int) -> tuple[int, ...]:
    return tuple(count if side is None else side for side in sides)


def by_sample(
    op: str,
    *,
    inputs: dict[str, Samples],
    result: Sides,
    others: dict[str, Any] | None = None,
    dtype: str = "float32",
    result_type: str | None = None,
    like: tuple[str, dict[str, Any]] | None = None,
    **fields: Any,
) -> None:
    """Registers a case whose largest input or result has the wanted size.

    `others` are the op's small inputs and attributes, and `fields` are of the problem. `like` is
    an op that does the same on the CPU, and its own `others`.
    """
    small = others or {}
    reference, its_others = like or (op, small)

    @case_with_elements(op, "by-sample", dtypes=(dtype,))
    def build(make: Maker) -> Problem:
        every = [result, *(x.sides for x in inputs.values())]
        count = make.count(max(math.prod(_filled(sides, 1)) for sides in every))
        patterns = {
            name: x.kind(_filled(x.sides, count), dtype, make.seed + at, **x.options)
            for at, (name, x) in enumerate(inputs.items())
        }

        def oracle(*at: Array) -> Array:
            index = list(at)
            samples, index[result.index(None)] = np.unique(
                at[result.index(None)], return_inverse=True
            )
            given = {name: getattr(x, "values", x) for name, x in its_others.items()}
            for name, x in inputs.items():
                axes = (samples if side is None else np.arange(side) for side in x.sides)
                given[name] = patterns[name].at(*np.ix_(*axes))
            output = fields.get("output", 0)
            return np.asarray(on_cpu.evaluate(reference, dtype, (), output, **given)[tuple(index)])

        shape = _filled(result, count)
        return Problem(patterns | small, shape, oracle, dtype=result_type, inexact=True, **fields)


def weights(*shape: int, dtype: str = "float32") -> Given:
    """Small numbers that every type holds exactly."""
    return Given(np.random.default_rng(shape).integers(-2, 3, shape) / 256, dtype)
