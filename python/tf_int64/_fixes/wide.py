"""What the corrected functions call. Each does as stock does for a tensor known to be small."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import handle_data_util

from .. import _runtime

MAX = 2**31 - 1
_DENSE = tf.Tensor, tf.Variable
_TENSORS = *_DENSE, tf.SparseTensor
_SEQUENCES = list, tuple
_MOST_AXES = 8

shapes_are_int64 = ContextVar("shapes_are_int64", default=False)


@contextlib.contextmanager
def int64_shapes() -> Iterator[None]:
    """Inside, a shape is int64 unless its type is named, whatever is known of its sides."""
    before = shapes_are_int64.set(True)
    try:
        yield
    finally:
        shapes_are_int64.reset(before)


def _overflows(numbers: Iterable[Any]) -> bool:
    return any(isinstance(number, int | np.integer) and number > MAX for number in numbers)


def _count(x: Any) -> int | None:
    count: int | None = x.shape.num_elements()
    return count


def may_be_large(x: Any) -> bool:
    return isinstance(x, _TENSORS) and ((count := _count(x)) is None or count > MAX)


def is_huge(shape: Any) -> bool:
    """Whether this is a known shape of so many elements that they may have 2 GiB."""
    if not isinstance(shape, (*_SEQUENCES, np.ndarray, tf.TensorShape)):
        return False
    sides = list(shape) if not isinstance(shape, tf.TensorShape) or shape.rank else []
    are_known = all(isinstance(side, int | np.integer) for side in sides)
    return are_known and math.prod(map(int, sides)) * tf.complex128.size > MAX


def count_type(x: Any) -> Any:
    """A type that holds the number of `x`'s elements."""
    return tf.int64 if may_be_large(x) else tf.int32


def type_of(*dimensions: Any) -> Any:
    """A type that holds those of these numbers that are known."""
    return tf.int64 if _overflows(dimensions) else tf.int32


def shape_type(*tensors: Any) -> Any:
    """A type that holds the known dimensions of these tensors."""
    if shapes_are_int64.get():
        return tf.int64
    shapes = [x.shape for x in tensors if isinstance(x, _TENSORS)]
    return type_of(*(side for shape in shapes if shape.rank for side in shape.as_list()))


def held_shape_type(handle: Any) -> Any:
    """The same for the variable behind a handle."""
    known = handle_data_util.get_handle_data(handle)
    held = known.shape_and_type[:1] if known else []
    return type_of(*(side.size for x in held for side in x.shape.dim))


def has_long_axis(x: Any, axis: Any) -> bool:
    """Whether these axes of `x`, or all if they are None, are known to be long together."""
    if not isinstance(x, _DENSE) or not x.shape.rank:
        return False
    sides = np.array([side or 1 for side in x.shape], np.float64)
    named = slice(None) if axis is None else tf.get_static_value(axis)
    return bool(sides.prod() > MAX and named is not None and sides[named].prod() > MAX)


def kept_private(x: Any) -> Any:
    """Marks a flattened tensor that the program never sees, and so neither its gradient."""
    if may_be_large(x):
        x._may_be_long = True
    return x


def gather_type(params: Any, indices: Any) -> Any:
    """A program can see this type in a sparse gradient, so only known sizes widen it."""
    is_long = getattr(params, "_may_be_long", False) or _overflows([_count(indices)])
    return tf.int64 if is_long else shape_type(params)


def size_type(x: Any) -> Any:
    """int64 if `x` is known to be large, or else None, for TensorFlow's default."""
    return tf.int64 if _overflows([_count(x)]) else None


def entries(indices: Any, batch_axes: int, dtype: Any) -> Any:
    """How many indices a gather has for each member of its batch, as a shape."""
    if (known := indices.shape[batch_axes:].num_elements()) is not None:
        return [known]
    if batch_axes:  # A product would be computed on the card.
        return [-1]
    return tf.expand_dims(tf.size(indices, dtype), 0)


def size(x: Any) -> Any:
    return tf.size(x, count_type(x))


def size_in_own_type(stock: Callable[[Any], Any], x: Any) -> Any:
    return tf.cast(size(x), x.dtype) if may_be_large(x) else stock(x)


def total_type(tensors: Iterable[Any]) -> Any:
    """A type that holds the number of elements in all of these together."""
    counts = [_count(x) for x in tensors]
    return tf.int64 if None in counts or sum(filter(None, counts)) > MAX else tf.int32


def host() -> Any:
    # On a GPU, only int32 arithmetic stays in host memory. A shape in any other type would be
    # computed on the card, and the host would have to wait for it.
    return tf.device("/CPU:0")


def product(dimensions: Any, dtype: Any = tf.int64) -> Any:
    if dtype == tf.int32:
        return tf.reduce_prod(dimensions)
    with host():
        return tf.reduce_prod(tf.cast(dimensions, dtype))


def fill(shape: Any, value: Any, **options: Any) -> Any:
    """For an int32 result, which is in host memory anyway, the GPU takes only an int32 shape."""
    if shape.dtype is tf.int32:
        return tf.fill(shape, value, **options)
    with host():
        return tf.fill(shape, value, **options)


def stack(dimensions: Any) -> Any:
    """A shape from scalars. Beside an int32 tensor, TensorFlow would wrap a larger number."""
    if not isinstance(dimensions, _SEQUENCES):
        return dimensions
    for x in dimensions:  # Every eager reshape comes here, and mostly with plain numbers.
        if type(x) is not int:
            break
    else:
        return dimensions
    types = [x.dtype for x in dimensions if isinstance(x, _DENSE)]
    if not types or not (tf.int64 in types or _overflows(dimensions)):
        return dimensions
    with host():
        return tf.stack([tf.cast(x, tf.int64) if isinstance(x, _DENSE) else x for x in dimensions])


def merged_shape(x: Any, first: Any, count: int, times: Any = 1) -> Any:
    """`x`'s shape with `count` axes from `first` made into one, which is then `times` as long."""
    shape = tf.shape(x, tf.int64)
    with host():
        # Shape inference follows one side, but not a product.
        length = shape[first] if count == 1 else tf.reduce_prod(shape[first : first + count])
        length *= tf.cast(times, tf.int64)
        return tf.concat([shape[:first], [length], shape[first + count :]], 0)


def repeat_may_be_large(x: Any, repeats: Any) -> bool:
    count, times = _count(x), tf.get_static_value(repeats)
    return count is None or times is None or count * int(times) > MAX


def too_great(value: Any) -> int:
    """The first number in `value` that int32 can't hold, or 0. A tensor has its own type."""
    if isinstance(value, int | np.integer):
        return 0 if -MAX - 1 <= int(value) <= MAX else int(value)
    if isinstance(value, _SEQUENCES):
        return next(filter(None, map(too_great, value)), 0)
    is_integers = isinstance(value, np.ndarray) and value.dtype.kind in "iu"
    return too_great(value.max(initial=0)) if is_integers else 0


def positions(*values: Any) -> tuple[Any, ...]:
    """Arguments that an op takes in one type: all in int64, if a number among them needs that."""
    if not too_great(values):
        return values
    return tuple(
        x if x is None else tf.cast(tf.convert_to_tensor(x, dtype_hint=tf.int64), tf.int64)
        for x in values
    )


def capped(limit: Any, dtype: Any) -> Any:
    """An upper limit on numbers of this type, which the type then holds."""
    return MAX if dtype == tf.int32 and too_great(limit) > 0 else limit


def fitting(value: Any, dtype: Any, what: str, way_out: str = "Use out_type=tf.int64") -> Any:
    """`value`, a number or a nest of them, unless `dtype` would wrap it."""
    if (number := too_great(value)) and dtype == tf.int32:
        message = f"{what} is {number:,}, which int32 can't hold. {way_out}."
        raise tf.errors.InvalidArgumentError(None, None, message)
    return value


def require_fit(value: Any, dtype: Any) -> None:
    """Raises if a constant of this type would wrap a count. A hash's constant may wrap."""
    if dtype is None:
        return
    for number in value[:_MOST_AXES] if isinstance(value, _SEQUENCES) else (value,):
        if (
            isinstance(number, int | np.int64)
            and MAX < number < 2**62
            and _runtime.is_count(int(number))
        ):
            way_out = "Use tf.int64 for it and for what it meets"
            fitting(number, tf.as_dtype(dtype), "A count", way_out)


def would_wrap(values: Any, dtype: Any) -> bool:
    return bool(dtype == tf.int32 and values.dtype.kind in "if" and np.any(values > MAX))


def sparse_shape(x: Any, dtype: Any) -> Any:
    """`x.dense_shape`, after a check that `dtype` holds its product."""
    x = tf.SparseTensor.from_value(x)
    if dtype != tf.int32 or fitting(_count(x), dtype, "The size") is not None:
        return x.dense_shape
    return _checked_as_it_runs(x.dense_shape, tf.reduce_prod, "the size")


def sparse_sides(x: Any, dtype: Any) -> Any:
    """`x.dense_shape`, after a check that `dtype` holds each side."""
    x = tf.SparseTensor.from_value(x)
    sides = fitting(x.shape.as_list(), dtype, "A side") if x.shape.rank is not None else [None]
    if dtype != tf.int32 or None not in sides:
        return x.dense_shape
    return _checked_as_it_runs(x.dense_shape, tf.reduce_max, "a side")


def _checked_as_it_runs(shape: Any, reduce: Callable[[Any], Any], what: str) -> Any:
    with host():
        fits = reduce(tf.cast(shape, tf.float64)) <= MAX
        check = tf.debugging.Assert(fits, [f"int32 can't hold {what}. Use out_type=tf.int64."])
        with tf.control_dependencies([check]):
            return tf.identity(shape)


def indices_into(indices: Any, target: Any) -> Any:
    """`indices` in a type that holds the known dimensions of `target`, a tensor or a list."""
    needed = type_of(*target) if isinstance(target, list | tuple) else shape_type(target)
    return tf.cast(indices, needed) if needed == tf.int64 else indices
