"""How variables are made while a model is checked."""

import contextlib
import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import resource_variable_ops

Maker = Callable[..., Any]

_most_held: ContextVar[int | None] = ContextVar("most_held", default=None)


def _hollow(make: Maker, **options: Any) -> Any:
    shape: Any = options.get("shape")
    value, dtype = options["initial_value"], options.get("dtype")
    if (most := _most_held.get()) is None or not callable(value):
        return make(**options)
    if shape is None or dtype is None:
        traced = tf.function(lambda: value(), autograph=False).get_concrete_function().outputs[0]
        shape, dtype = traced.shape, traced.dtype
    if math.prod(shape) <= most:
        return make(**options)
    return resource_variable_ops.UninitializedVariable(
        trainable=options.get("trainable") is not False,
        name=options.get("name"),
        shape=shape,
        dtype=dtype,
    )


@contextlib.contextmanager
def hollow_above(elements: int) -> Iterator[None]:
    """Inside, a variable of more elements gets no memory, if a function gives its first value."""
    before = _most_held.set(elements)
    try:
        with tf.variable_creator_scope(_hollow):
            yield
    finally:
        _most_held.reset(before)


def _outside(make: Maker, **options: Any) -> Any:
    if tf.is_symbolic_tensor(options["initial_value"]) or tf.distribute.has_strategy():
        return make(**options)
    with tf.init_scope():
        return _hollow(partial(resource_variable_ops.default_variable_creator_v2, None), **options)


def made_outside() -> Any:
    """A scope for a function that is being traced. One that makes variables is traced twice."""
    return tf.variable_creator_scope(_outside)
