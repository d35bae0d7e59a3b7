"""Which ops of a trace cross a limit, and what the package does with each."""

import functools
import math
import re
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import kernels
from tensorflow.python.ops import handle_data_util

from .. import _overlay, _patched_ops
from .report import Crossing
from .tracing import Step

#: The most elements that stock kernels count.
LIMIT = 2**31 - 1
_PLUMBING = {"Const", "Identity", "IdentityN", "Placeholder", "VarHandleOp"}
# Outputs of a size that shape functions leave open, and that is tiny or of no meaning.
_OF_SHAPES = re.compile(
    r"BroadcastGradientArgs|ListDiff|FusedBatchNorm\w*|TensorListElementShape|Optional\w+"
)
_MOST_INTEGERS = 64


def _shapes(op: Any) -> list[Any]:
    """Of the op's tensors, with a variable's in place of its handle's."""
    shapes = []
    for x in [*op.inputs, *op.outputs]:
        if x.dtype == tf.resource:
            held = handle_data_util.get_resource_handle_data(x).shape_and_type
            shapes += [tf.TensorShape(value.shape) for value in held]
        elif x.dtype != tf.variant:
            shapes.append(x.shape)
    return shapes


def largest_shape(op: Any) -> tuple[int, ...]:
    known = [tuple(shape) for shape in _shapes(op) if shape.is_fully_defined()]
    return max(known, key=math.prod, default=())


@functools.cache
def _gpu_kernels(op_type: str) -> list[Any]:
    registered = kernels.get_registered_kernels_for_op(op_type).kernel
    return [kernel for kernel in registered if kernel.device_type in ("GPU", "DEFAULT")]


def _has_gpu_kernel(op: Any) -> bool:
    def allows(constraint: Any) -> bool:
        value = op.node_def.attr[constraint.name]
        return not value.type or value.type in constraint.allowed_values.list.type

    return any(all(map(allows, kernel.constraint)) for kernel in _gpu_kernels(op.type))


def _integers(tensor: Any) -> list[int]:
    if tensor.dtype not in (tf.int32, tf.int64) or tensor.shape.num_elements() > _MOST_INTEGERS:
        return []
    values = tf.get_static_value(tensor)
    return [] if values is None else list(map(int, values.flat))


def _described(x: Any) -> Any:
    """A variable stands as its value."""
    from .. import _runtime

    shape, dtype = x.shape, x.dtype.base_dtype.as_datatype_enum
    if x.dtype == tf.resource:
        for value in handle_data_util.get_resource_handle_data(x).shape_and_type[:1]:
            shape, dtype = tf.TensorShape(value.shape), value.dtype
    if not shape.is_fully_defined():
        return _runtime.Input(None, dtype, [])
    return _runtime.Input(shape.as_list(), dtype, _integers(x))


def _forecast(step: Step, elements: int) -> str | None:
    """What the runtime decides for the call."""
    from .. import _runtime

    attributes = {
        name: x.s.decode(errors="replace") if kind == "s" else getattr(x, kind)
        for name, x in step.op.node_def.attr.items()
        if (kind := x.WhichOneof("value")) in ("b", "i", "s")
    }
    inputs = list(map(_described, step.op.inputs))
    return _runtime.forecast(step.op.type, elements, step.compiled, inputs, attributes)


@functools.cache
def _uses_patches() -> bool:
    """It reads TensorFlow's metadata, and is asked for each large op."""
    return _overlay.uses_patches()


def _kind(step: Step, elements: int) -> str | None:
    kind = _forecast(step, elements)
    if step.compiled:
        return kind if kind in (None, "guard") else "xla"
    if kind and not _has_gpu_kernel(step.op):
        return "cpu" if elements > LIMIT else None
    if elements > LIMIT and step.op.type in _patched_ops.ALL and _uses_patches():
        return "patched"
    return kind


def crossings(steps: list[Step]) -> list[Crossing]:
    found: dict[Crossing, None] = {}
    for step in steps:
        shape = largest_shape(step.op)
        if step.op.type not in _PLUMBING and (kind := _kind(step, math.prod(shape))):
            crossing = Crossing(
                step.op.type, step.layer, step.backward, shape, math.prod(shape), kind
            )
            found[crossing] = None
    return list(found)


def unknown_sizes(steps: list[Step]) -> list[str]:
    """A note on the ops at which sizes start to depend on values, if there are any."""

    def is_known(x: Any) -> bool:
        return x.shape.is_fully_defined() or x.dtype in (tf.resource, tf.variant)

    sources = {
        step.op.type
        for step in steps
        if all(map(is_known, step.op.inputs))
        and not _OF_SHAPES.fullmatch(step.op.type)
        and any(not is_known(x) and x.consumers() for x in step.op.outputs)
    }
    if not sources:
        return []
    return [f"The sizes that follow from {', '.join(sorted(sources))} are not known, nor checked."]
