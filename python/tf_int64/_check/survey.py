"""Checks a model at its batch, and searches for the largest batch that stays under the limit."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from .. import _activation, _settings
from . import limits, tracing
from .report import CheckError, Report, first_line

#: What TensorFlow and Keras raise for shapes that don't go together.
_SHAPE_ERRORS = ValueError, TypeError, tf.errors.OpError


class UnknownInputs(CheckError):
    """A subclassed model does not say what it takes."""


def prepare() -> None:
    """Without a driver the import has changed nothing, but a trace is to be as on a GPU."""
    _activation.check_release(tf.__version__)
    if not (_activation.hook() or _settings.is_disabled()):
        from .. import _fixes, _runtime

        _runtime.split_at(_settings.split_at())
        _fixes.apply()


def _is_batched(spec: Any) -> bool:
    return bool(spec.shape.rank) and spec.shape[0] is None


def _at(batch: int | None, spec: Any) -> Any:
    shape = tf.TensorShape([batch, *spec.shape[1:]]) if _is_batched(spec) else spec.shape
    if not shape.is_fully_defined():
        raise CheckError(
            f"an input has the shape {spec.shape}; give its sizes with --shape, or as a TensorSpec"
        )
    return tf.TensorSpec(shape, spec.dtype)


def largest_batch(size_at: Callable[[int], int], batch: int) -> int:
    """`size_at` is slow. It never falls as the batch grows, and is mostly in proportion."""
    fits, fails = 0, limits.LIMIT + 1
    sizes: list[int] = []
    while fits + 1 < fails:
        size = size_at(batch)
        fits, fails = (batch, fails) if size <= limits.LIMIT else (fits, batch)
        if size in sizes and not fits:  # A weight is too large, it seems.
            guess = 1
        elif len(sizes) < 4:
            guess = batch * limits.LIMIT // max(size, 1)
        else:
            guess = math.isqrt(fits * fails)
        sizes.append(size)
        batch = min(max(guess, fits + 1), fails - 1)
    return fits


def survey(tracer: tracing.Tracer, specs: Any, batch: int | None) -> Report:
    """A spec whose first size is None takes the batch there."""
    flat = tf.nest.flatten(specs)
    has_batch = any(map(_is_batched, flat))
    if has_batch and batch is None:
        raise CheckError("give the batch size")
    fixed = {spec.shape[0] for spec in flat if spec.shape.rank}
    if not has_batch and batch is not None and batch not in fixed:
        shapes = ", ".join(str(spec.shape) for spec in flat) or "none"
        raise CheckError(f"it takes no batch of {batch}, because its inputs are fixed: {shapes}")

    def trace_at(size: int | None) -> tracing.Trace:
        return tracer(tf.nest.map_structure(functools.partial(_at, size), specs))

    def largest(trace: tracing.Trace) -> int:
        return max((math.prod(limits.largest_shape(x.op)) for x in trace.steps), default=0)

    trace = trace_at(batch)
    notes, most, size = trace.notes + limits.unknown_sizes(trace.steps), None, largest(trace)
    if has_batch and batch:
        try:
            most = largest_batch(lambda at: size if at == batch else largest(trace_at(at)), batch)
        except _SHAPE_ERRORS as error:
            notes.append(f"The largest batch is unknown, as some fail: {first_line(error)}")
    return Report(batch, limits.crossings(trace.steps), most, size, notes)


def model_inputs(model: Any) -> Any:
    """The specs of what a Keras model takes, with its batch left open."""
    try:
        inputs = model.input
    except (AttributeError, ValueError):  # Keras 3's Sequential has only a list of one.
        inputs = (getattr(model, "inputs", None) or [None])[0]
    if inputs is None:
        raise UnknownInputs("the model does not say what it takes; give --shape, or a TensorSpec")
    return tf.nest.map_structure(lambda x: tf.TensorSpec([None, *x.shape[1:]], x.dtype), inputs)


def _spec_of(x: Any) -> Any:
    if isinstance(x, tf.TensorSpec):
        return x
    if not (hasattr(x, "shape") and hasattr(x, "dtype")):
        raise TypeError(f"an input must be a tf.TensorSpec or a sample tensor, not {x!r}")
    return tf.TensorSpec(x.shape, x.dtype)


def check(target: Any, inputs: tuple[Any, ...], batch: int | None, backward: bool) -> Report:
    if not callable(target):
        raise TypeError(f"expected a Keras model or a function, not {type(target).__name__}")
    if batch is not None and (batch := operator.index(batch)) < 1:
        raise ValueError(f"batch must be 1 or more, not {batch}")
    prepare()

    def opened(x: Any) -> Any:
        spec = _spec_of(x)
        is_sample = spec is not x and batch and spec.shape.rank
        return tf.TensorSpec([None, *spec.shape[1:]], spec.dtype) if is_sample else spec

    specs, function = tf.nest.map_structure(opened, inputs), target
    if tracing.is_layer(target):
        specs, function = (
            specs or (model_inputs(target),),
            functools.partial(target, training=backward),
        )
    elif not specs:
        specs = tuple(getattr(target, "input_signature", None) or ())
    return survey(tracing.of_function(function, backward), specs, batch)
