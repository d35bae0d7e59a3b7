"""Sorts along one long axis, and repeats with uneven counts, from ops on parts of them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import gen_nn_ops

from . import wide
from .fix import Edit, Fix, wraps

Stock = Callable[..., Any]
#: Values in descending order, and their int64 indices.
Run = list[Any]

_OPS = "tensorflow.python.ops"
#: Two stretches are sorted at a time.
_SORTED_AT_ONCE = 2**28
#: Each row of a repeat's result takes 16 bytes while it is made.
_REPEATED_AT_ONCE = 2**24
#: Beside a row of this many bytes, that is a tenth.
_WIDE_ROW_BYTES = 160
#: A mask of this size does no harm, however small the result.
_HARMLESS_MASK = 2**20

FIXES: list[Fix] = [
    Edit(
        f"{_OPS}.sort_ops",
        "_descending_sort",
        {
            "nn_ops.top_k(top_k_input, k)": (
                "nn_ops.top_k(top_k_input, top_k_input.shape[-1], index_type='int64') "
                "if _wide.has_long_axis(top_k_input, -1) else {}"
            )
        },
    )
]


def _length(run: Run) -> int:
    length: int = run[0].shape[-1]
    return length


def top_k_by_stretches(x: Any, k: int, stretch: int) -> Run:
    """Each stretch is sorted, and then merged with the runs before it, from the last to the first.

    The better part of each merge moves on. An earlier index always stands before a later one, so
    ties fall as in one sort.
    """
    runs: list[Run] = []
    for first in range(0, x.shape[-1], stretch):
        part = x[..., first : min(first + stretch, x.shape[-1])]
        values, places = tf.math.top_k(part, min(k, part.shape[-1]))
        better = [values, tf.cast(places, tf.int64) + first]
        for at in reversed(range(len(runs))):
            count, width = _length(better), _length(runs[at])
            values, indices = (tf.concat(pair, -1) for pair in zip(runs[at], better, strict=True))
            values, order = tf.math.top_k(values, count + width)
            merged = values, tf.gather(indices, order, batch_dims=x.shape.rank - 1)
            better, runs[at] = [y[..., :count] for y in merged], [y[..., count:] for y in merged]
        runs.insert(0, better)
        while len(runs) > 1 and sum(map(_length, runs[:-1])) >= k:
            runs.pop()
    left = k - sum(map(_length, runs[:-1]))
    runs[-1] = [y[..., :left] for y in runs[-1]]
    return [tf.concat(parts, -1) for parts in zip(*runs, strict=True)]


@wraps(FIXES, f"{_OPS}.nn_ops", "top_k")
def _top_k(stock: Stock, x: Any, k: Any, is_sorted: bool, index_type: Any, name: str | None) -> Any:
    """The GPU's kernel gives only int32 indices, and the CPU's holds `k` in an `int`."""
    is_long = index_type == tf.int64 and wide.has_long_axis(x, -1)
    count = tf.get_static_value(k) if is_long else None
    if count is None or np.ndim(count) or not 0 <= count <= x.shape[-1]:
        return stock(x, k, is_sorted, index_type, name)
    with tf.name_scope(name or "TopKV2"):
        return gen_nn_ops._TopKV2Output(*top_k_by_stretches(x, int(count), _SORTED_AT_ONCE))


def _sources(ends: Any, first: Any, count: Any) -> Any:
    """Row `j` of the result comes from the row that has as many `ends` up to `j`."""
    places = tf.clip_by_value(ends - first, 0, count)
    ending = tf.math.unsorted_segment_sum(tf.ones_like(places), places, count + 1)
    return tf.cumsum(ending)[:-1]


def _repeated_in_parts(rows: Any, axis: int, ends: Any, total: int) -> Any:
    """Each part is written into the result before the next is made. That needs a graph, since an
    eager op does not reuse the memory of a tensor that Python holds."""
    spans = [(at, min(at + _REPEATED_AT_ONCE, total)) for at in range(0, total, _REPEATED_AT_ONCE)]

    def window(first: int, end: int) -> dict[str, Any]:
        limits = {"begin": [0] * axis + [first], "end": [0] * axis + [end]}
        limits["strides"] = [1] * (axis + 1)
        masks = dict.fromkeys(["begin_mask", "end_mask"], 2**axis - 1)
        return {name: tf.constant(x, tf.int64) for name, x in limits.items()} | masks

    def gather(rows: Any, ends: Any) -> Any:
        part = tf.gather(rows, _sources(ends, *spans[0]), axis=axis)
        room = np.zeros([rows.shape.rank, 2], np.int64)
        room[axis, 1] = total - spans[0][1]
        result = tf.pad(part, room)
        for first, end in spans[1:]:
            with tf.control_dependencies([result]):
                part = tf.gather(rows, _sources(tf.identity(ends), first, end - first), axis=axis)
            result = tf.raw_ops.TensorStridedSliceUpdate(
                input=result, value=part, **window(first, end)
            )
        return result

    def add_up(of_result: Any, ends: Any) -> Any:
        to_front = [axis, *(x for x in range(rows.shape.rank) if x != axis)]
        sums = None
        for first, end in spans:
            with tf.control_dependencies([] if sums is None else [sums]):
                part = tf.raw_ops.StridedSlice(input=of_result, **window(first, end))
                sources = _sources(tf.identity(ends), first, end - first)
            some = tf.math.unsorted_segment_sum(
                tf.transpose(part, to_front), sources, tf.size(ends, tf.int64)
            )
            sums = some if sums is None else sums + some
        return tf.transpose(sums, np.argsort(to_front))

    # The gradient of each update would copy the whole result.
    @tf.custom_gradient  # type: ignore[untyped-decorator]
    def repeat(rows: Any) -> Any:
        run = tf.function(gather, autograph=False) if tf.executing_eagerly() else gather
        return run(rows, ends), lambda of_result: add_up(of_result, ends)

    return repeat(rows)


@wraps(FIXES, f"{_OPS}.array_ops", "repeat")
def _repeat(stock: Stock, data: Any, repeats: Any, axis: Any, name: str | None) -> Any:
    """Stock tiles every row as often as the most repeated one, and masks that."""
    if isinstance(repeats, int):
        return stock(data, repeats, axis, name)
    counts = tf.convert_to_tensor(repeats)
    if not counts.dtype.is_integer or counts.shape.rank != 1 or counts.shape[0] in (0, 1):
        return stock(data, repeats, axis, name)
    known = tf.get_static_value(counts)
    total = None if known is None else int(known.clip(0).sum(dtype="int64"))
    if total is not None and known.size * int(known.max()) <= max(2 * total, _HARMLESS_MASK):
        return stock(data, repeats, axis, name)
    rows = tf.reshape(data, [-1]) if axis is None else tf.convert_to_tensor(data)
    along, rank = axis or 0, rows.shape.rank or 0
    is_valid = isinstance(along, int) and -rank <= along < rank
    if not is_valid or not counts.shape.is_compatible_with([rows.shape[along]]):
        return stock(data, repeats, axis, name)
    with tf.name_scope(name or "Repeat"):
        sides = tf.shape(rows, tf.int64)
        counts = tf.broadcast_to(tf.maximum(tf.cast(counts, tf.int64), 0), [sides[along]])
        ends = tf.cumsum(counts)
        rows = tf.reshape(rows, sides)  # This makes the gradient dense, as stock's is.
        others = [side for at, side in enumerate(rows.shape) if at != along % rank]
        row_bytes = math.prod(side or _WIDE_ROW_BYTES for side in others) * rows.dtype.size
        if total is None or total <= _REPEATED_AT_ONCE or row_bytes >= _WIDE_ROW_BYTES:
            count = tf.reduce_sum(counts) if total is None else total
            return tf.gather(rows, _sources(ends, 0, count), axis=along)
        return _repeated_in_parts(rows, along % rank, ends, total)
