"""Has a `tf.function` traced again where an earlier trace would be wrong, or would raise."""

import dataclasses
import gc
import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.core.function.polymorphism import function_cache
from tensorflow.python.eager import context

from .. import _runtime
from . import replicas, wide
from .fix import Fix, wraps

_FUNCTIONS = "tensorflow.python.eager.polymorphic_function"

FIXES: list[Fix] = []


@wraps(FIXES, f"{_FUNCTIONS}.function_context", "make_function_context")
def _cache_key(stock: Callable[..., Any], scope_type: Any) -> Any:
    """No trace from before the import has this key, nor one for another replica's share."""
    return stock((scope_type, replicas.current_share()))


def _known_sides(shape: Any) -> int:
    return math.prod(side for side in shape if side is not None)


def _flattens_to_long_axis(op: Any, unknown: int, unknown_axes: int) -> bool:
    """It supposes that the op's input has the argument's unknown axes, if it has as many."""
    if op.type != "Reshape":
        return False
    before, after = op.inputs[0].shape, op.outputs[0].shape
    if before.rank is None or after.rank is None or before.as_list().count(None) != unknown_axes:
        return False
    length = unknown * _known_sides(before) // max(_known_sides(after), 1)
    return after.as_list().count(None) == 1 and length > wide.MAX


def _has_unknown_long_axis(graph: Any, x: Any) -> bool:
    """Whether the trace would meet one, given the large argument `x`."""
    for declared in (given.shape for given in graph.inputs if given.dtype == x.dtype):
        if declared.is_fully_defined() or not declared.is_compatible_with(x.shape):
            continue
        sides = declared.as_list() if declared.rank else [None] * x.shape.rank
        unknown = [side for side, known in zip(x.shape, sides, strict=True) if known is None]
        if max(unknown) > wide.MAX or any(
            _flattens_to_long_axis(op, math.prod(unknown), len(unknown))
            for op in graph.get_operations()
        ):
            return True
    return False


@wraps(FIXES, f"{_FUNCTIONS}.tracing_compilation", "_maybe_define_function")
def _define(stock: Callable[..., Any], args: Any, kwargs: Any, options: Any) -> Any:
    """`tf.shape` is int64 only where a long axis is known, so such a call gets its own trace."""
    function = stock(args, kwargs, options)
    if not _runtime.knows_counts():
        return function
    tensors = [x for x in tf.nest.flatten([args, kwargs]) if isinstance(x, tf.Tensor)]
    large = [x for x in tensors if (x.shape.num_elements() or 0) > wide.MAX]
    if not any(_has_unknown_long_axis(function.graph, x) for x in large):
        return function
    exact = dataclasses.replace(
        options,
        polymorphic_type=None,
        reduce_retracing=False,
        function_cache=vars(function).setdefault("_exact_traces", function_cache.FunctionCache()),
    )
    return stock(args, kwargs, exact)


def _refuse(*_: Any, **__: Any) -> None:
    message = (
        "This concrete function has a tensor of 2^31 elements or more, and was traced before "
        "`import tf_int64`, so a count in it may have wrapped. Import the package first, or call "
        "get_concrete_function again."
    )
    raise tf.errors.FailedPreconditionError(None, None, message)


def retire_earlier_functions() -> None:
    """A concrete function can't be traced again. One that was loaded is as the file has it."""
    current = context.context_safe()
    if not (current and current._initialized):
        return
    if not any(name.startswith("__inference") for name in current.list_function_names()):
        return
    concrete = tf.types.experimental.ConcreteFunction
    for function in gc.get_objects():
        if concrete not in type(function).__mro__ or function.graph._output_names is not None:
            continue
        shapes = (x.shape for op in function.graph.get_operations() for x in op.outputs)
        if any((shape.num_elements() or 0) > wide.MAX for shape in shapes):
            function._call_flat = _refuse
