"""Estimates how long an axis may get whose length is unknown while a function is traced.

An estimate that is too low leaves `tf.shape` to raise. One that is too high costs a gradient some
int64 arithmetic. Neither changes a value.
"""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from .wide import MAX

#: Their results' lengths can be anything up to the size of an input.
_SELECTING = {
    *("Where", "Size", "PartitionedCall", "StatefulPartitionedCall"),
    *("If", "StatelessIf", "While", "StatelessWhile"),
}

#: The greatest batch that a dataset of this process has been asked for. It stands for each unknown
#: length that comes from outside a function.
greatest_batch = 1


def note_batch(size: Any) -> None:
    """`size` is a number, a list of them, or a tensor."""
    global greatest_batch
    known = (tf.get_static_value(x) for x in tf.nest.flatten(size))
    greatest_batch = max([greatest_batch, *(int(np.max(x)) for x in known if x is not None)])


def known_sides(shape: Any) -> list[int]:
    return [side for side in shape if side is not None] if shape.rank else []


def _is_open(x: Any) -> bool:
    return not x.shape.is_fully_defined()


def _sources(x: Any) -> list[Any]:
    """The tensors that decide `x`'s unknown lengths, or the lengths that it holds as values."""
    if not tf.is_symbolic_tensor(x) or not (_is_open(x) or x.dtype.is_integer):
        return []
    if x.op.type == "Placeholder":
        return [outer for outer, inner in getattr(x.graph, "captures", ()) if inner is x]
    is_from_outside = any(y.dtype in (tf.resource, tf.variant) for y in x.op.inputs[:1])
    return [] if is_from_outside else list(x.op.inputs)


def _estimate(x: Any, sources: list[Any]) -> int:
    if not sources:
        return greatest_batch if _is_open(x) else 1
    lengths = [getattr(y, "_longest", 1) for y in sources]
    sizes = [
        math.prod(known_sides(y.shape)) * (length if _is_open(y) else 1)
        for y, length in zip(sources, lengths, strict=True)
    ]
    if x.op.type == "Reshape" and _is_open(x):
        return sizes[0] // max(math.prod(known_sides(x.shape)), 1)
    if x.op.type in _SELECTING and max(sizes) > MAX:
        return max(sizes)
    # A slice, a concatenation or a selection can make a known side unknown.
    lengths = [
        max([length, *known_sides(y.shape)]) if x.op.type == "ConcatV2" or size > MAX else length
        for y, length, size in zip(sources, lengths, sizes, strict=True)
    ]
    return sum(lengths) if x.op.type == "ConcatV2" else max(lengths)


def _longest(x: Any) -> int:
    """The product of `x`'s unknown sides. It is kept with each tensor that it was found for."""
    left, entered = [x], set()
    while left:
        y = left[-1]
        if not tf.is_symbolic_tensor(y) or hasattr(y, "_longest"):
            left.pop()
        elif id(y) not in entered:
            entered.add(id(y))
            left += [source for source in _sources(y) if id(source) not in entered]
        else:
            y._longest = _estimate(y, _sources(y))
    longest: int = x._longest
    return longest


def may_be_long(x: Any) -> bool:
    """Whether `x` has an axis of unknown length that may reach 2^31."""
    return tf.is_symbolic_tensor(x) and _is_open(x) and _longest(x) > MAX
