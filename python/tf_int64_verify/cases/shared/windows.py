"""Images and windows for the cases of convolution and pooling."""

import itertools
from typing import Any

import numpy as np

from ...data import Array, Pattern
from ...problem import Given, Maker

DEPTH = 8


def images(make: Maker, rank: int) -> Pattern:
    side = make.pick(64, 8) if rank == 2 else make.pick(16, 4)
    return make.batch(*[side] * rank, DEPTH)


def halved(x: Pattern, depth: int = DEPTH) -> tuple[int, ...]:
    return (x.shape[0], *(side // 2 for side in x.shape[1:-1]), depth)


def steps(rank: int) -> dict[str, Any]:
    return {"strides": [1, *[2] * rank, 1], "padding": "VALID"}


def window_taps(rank: int) -> list[tuple[int, ...]]:
    return list(itertools.product((0, 1), repeat=rank))


def window(x: Pattern, n: Any, *rest: Any) -> Array:
    """The values that an output element of a window of 2 reads, stacked along a new first axis."""
    *place, c = rest
    return np.stack(
        [
            x.at(n, *(2 * p + t for p, t in zip(place, tap, strict=True)), c)
            for tap in window_taps(len(place))
        ]
    )


def pooled_index(n: Array, *rest: Array) -> tuple[Array, ...]:
    return (n, *(p // 2 for p in rest[:-1]), rest[-1])


def few_outputs(make: Maker, shape: tuple[int, ...]) -> tuple[Given, list[Array], Array]:
    """A gradient that is 0 but at one moving pixel of some samples; those pixels; their values."""
    samples = make.rows(min(shape[0], 64), shape[0])
    index = [samples, *(samples * 7919 % side for side in shape[1:-1])]
    weights = make.tensor(samples.size, shape[-1]).at(*np.indices((samples.size, shape[-1])))
    dy = np.zeros(shape, np.int8)
    dy[tuple(index)] = weights
    return Given(dy, make.dtype), [axis[:, None] for axis in index], weights


def sparse_steps(x: Pattern, depth: int) -> tuple[dict[str, Any], tuple[int, ...]]:
    """Strides that leave 2 outputs along each axis, so that the host can state a gradient."""
    sides = x.shape[1:-1]
    settings = {"strides": [1, *(side // 2 for side in sides), 1], "padding": "VALID"}
    return settings, (x.shape[0], *[2] * len(sides), depth)


def volume(make: Maker) -> Pattern:
    """One sample that is large by itself."""
    side = make.pick(1280, 16)
    return make.tensor(1, make.count(side, side, 32), side, side, 32)
