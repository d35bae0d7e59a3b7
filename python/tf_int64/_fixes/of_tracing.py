"""Has a `tf.function` traced again where an earlier trace would be wrong, or would raise."""

import dataclasses
import gc
import math
from typing import Any

import tensorflow as tf
from tensorflow.core.function.polymorphism import function_cache
from tensorflow.python.eager import context
from tensorflow.python.eager.polymorphic_function import tracing_compilation

from .. import _runtime
from . import lengths, wide
from .fix import Edit, Fix

_FUNCTIONS = "tensorflow.python.eager.polymorphic_function"


def _known_sides(shape: Any) -> int:
    return math.prod(lengths.known_sides(shape))


@dataclasses.dataclass
class _Generic:
    """What is kept with a trace that has been called with a large tensor."""

    #: For each reshape to a shape with one unknown axis: how many its input has, and how long that
    #: axis is if each of those is 1.
    reshapes: list[tuple[int, float]]
    exact_traces: Any


def _generic(function: Any) -> _Generic:
    if "_tf_int64" not in vars(function):
        ops = (op for op in function.graph.get_operations() if op.type == "Reshape")
        shapes = ((op.inputs[0].shape, op.outputs[0].shape) for op in ops)
        reshapes = [
            (list(before).count(None), _known_sides(before) / max(_known_sides(after), 1))
            for before, after in shapes
            if before.rank and after.rank and list(after).count(None) == 1
        ]
        function._tf_int64 = _Generic(reshapes, function_cache.FunctionCache())
    generic: _Generic = function._tf_int64
    return generic


def _has_unknown_long_axis(function: Any, x: Any) -> bool:
    """Whether the trace would meet one, given the large argument `x`.

    It supposes that a tensor with as many unknown axes as the argument has the same ones.
    """
    for declared in (given.shape for given in function.graph.inputs if given.dtype == x.dtype):
        if declared.is_fully_defined() or not declared.is_compatible_with(x.shape):
            continue
        sides = declared.as_list() if declared.rank else [None] * x.shape.rank
        unknown = [side for side, known in zip(x.shape, sides, strict=True) if known is None]
        if max(unknown) > wide.MAX or any(
            axes == len(unknown) and length * math.prod(unknown) > wide.MAX
            for axes, length in _generic(function).reshapes
        ):
            return True
    return False


def _define(args: Any, kwargs: Any, options: Any) -> Any:
    """`tf.shape` is int64 only where a long axis is known, so such a call gets its own trace."""
    stock = tracing_compilation._maybe_define_function
    function = stock(args, kwargs, options)
    tensors = [x for x in tf.nest.flatten([args, kwargs]) if isinstance(x, tf.Tensor)]
    large = [x for x in tensors if (x.shape.num_elements() or 0) > wide.MAX]
    if not any(_has_unknown_long_axis(function, x) for x in large):
        return function
    exact = dataclasses.replace(
        options,
        polymorphic_type=None,
        reduce_retracing=False,
        function_cache=_generic(function).exact_traces,
    )
    return stock(args, kwargs, exact)


FIXES: list[Fix] = [
    # No trace from before the import has this key, nor one for another replica's share.
    Edit(
        f"{_FUNCTIONS}.function_context",
        "make_function_context",
        first="scope_type = scope_type, _replicas.replica.share and _replicas.current_share()",
    ),
    Edit(
        f"{_FUNCTIONS}.tracing_compilation",
        "trace_function",
        {"_maybe_define_function": "(_define_for_large if _knows_counts[0] else {})"},
        names={"_knows_counts": _runtime.knows_counts, "_define_for_large": _define},
    ),
]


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
