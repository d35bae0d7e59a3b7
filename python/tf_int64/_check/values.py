"""What is known of a tensor without running the program."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import handle_data_util

from .operations import MOST_VALUES
from .program import Shape, shape_of

RESOURCE, VARIANT, STRING, INT32 = (
    x.as_datatype_enum for x in (tf.resource, tf.variant, tf.string, tf.int32)
)


def count_of(shape: Shape) -> int | None:
    return None if shape is None or -1 in shape else math.prod(shape)


def sides_of(shape: Any) -> Shape:
    """Of a TensorShape."""
    return None if shape.rank is None else tuple(-1 if side is None else side for side in shape)


@functools.cache
def item_bytes(dtype: int) -> int:
    """0 for what lies in no device's memory."""
    size: int = 0 if dtype in (0, RESOURCE, VARIANT, STRING) else tf.as_dtype(dtype).size
    return size


class Value(NamedTuple):
    #: TensorFlow's DataType.
    dtype: int
    shape: Shape
    #: Its elements, if they are few and known.
    data: bytes | None = None
    #: The value of a variable or an optional, or an element of a list.
    held: "Value | None" = None
    #: Of a list, or -1.
    length: int = -1

    @property
    def content(self) -> "Value":
        """A variable stands as its value."""
        return self.held if self.held and self.dtype == RESOURCE else self

    @property
    def elements(self) -> int:
        """0 if that is not known."""
        return count_of(self.shape) or 0

    @property
    def size_in_bytes(self) -> int:
        return self.elements * item_bytes(self.dtype)

    def array(self) -> Any:
        assert self.data is not None and self.shape is not None
        return np.frombuffer(self.data, tf.as_dtype(self.dtype).as_numpy_dtype).reshape(self.shape)


def of_array(array: Any, dtype: int) -> Value:
    is_followed = array.size <= MOST_VALUES and item_bytes(dtype)
    return Value(dtype, array.shape, array.tobytes() if is_followed else None)


def of_spec(spec: Any) -> Value:
    return Value(spec.dtype.as_datatype_enum, sides_of(spec.shape))


def of_tensor(x: Any) -> Value:
    """An eager one, or the placeholder that stands for one in a function."""
    value = of_spec(x)
    if value.dtype == RESOURCE:
        held = handle_data_util.get_resource_handle_data(x).shape_and_type[:1]
        return value._replace(held=Value(held[0].dtype, shape_of(held[0].shape)) if held else None)
    is_followed = hasattr(x, "_numpy") and value.size_in_bytes > 0 and value.elements <= MOST_VALUES
    return of_array(np.asarray(x.numpy()), value.dtype) if is_followed else value
