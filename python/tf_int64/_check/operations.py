"""An op type with its attributes, and what TensorFlow's registries say of that."""

import functools
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

from .report import CheckError

#: The elements of a larger tensor are not followed.
MOST_VALUES = 256


@dataclass(frozen=True, eq=False)
class Operation:
    type: str
    #: A NodeDef with every attribute, and no name or inputs; and its bytes.
    node: Any = None
    definition: bytes = b""
    output_types: tuple[int, ...] = ()
    #: The name of the argument that each output belongs to.
    output_names: tuple[str, ...] = ()
    is_stateful: bool = True
    has_gpu_kernel: bool = True
    #: The places of those that its GPU kernel keeps in host memory.
    host_inputs: frozenset[int] = frozenset()
    host_outputs: frozenset[int] = frozenset()


def _expanded(arguments: Any, attributes: Any) -> list[tuple[str, int]]:
    """The name and type of each tensor."""
    found = []
    for x in arguments:
        if x.type_list_attr:
            types = list(attributes[x.type_list_attr].list.type)
        else:
            count = min(attributes[x.number_attr].i, 2**20) if x.number_attr else 1
            types = [x.type or attributes[x.type_attr].type] * count
        found += [(x.name, dtype) for dtype in types]
    return found


@functools.cache
def _gpu_kernels(op_type: str) -> list[Any]:
    registered = kernels.get_registered_kernels_for_op(op_type).kernel
    return [x for device in ("GPU", "DEFAULT") for x in registered if x.device_type == device]


def _gpu_kernel(node: Any) -> Any:
    def allows(constraint: Any) -> bool:
        given = node.attr[constraint.name].type
        return not given or given in constraint.allowed_values.list.type

    return next((x for x in _gpu_kernels(node.op) if all(map(allows, x.constraint))), None)


@functools.lru_cache(2**14)
def _from_bytes(given: bytes) -> Operation:
    node = tf.compat.v1.NodeDef.FromString(given)
    if (registered := op_def_registry.get(node.op)) is None:
        raise CheckError(f"its op {node.op} is unknown; load the op's library with --import")
    for attribute in registered.attr:
        if attribute.name not in node.attr and attribute.HasField("default_value"):
            node.attr[attribute.name].CopyFrom(attribute.default_value)
    inputs, outputs = (
        _expanded(x, node.attr) for x in (registered.input_arg, registered.output_arg)
    )
    kernel = _gpu_kernel(node)
    on_host = [
        frozenset(
            at for at, (name, _) in enumerate(side) if not kernel or name in kernel.host_memory_arg
        )
        for side in (inputs, outputs)
    ]
    return Operation(
        node.op,
        node,
        node.SerializeToString(),
        tuple(dtype for _, dtype in outputs),
        tuple(name for name, _ in outputs),
        registered.is_stateful,
        kernel is not None,
        *on_host,
    )


def operation_of(node: Any) -> Operation:
    """A constant of more than a few values becomes a placeholder."""
    bare = tf.compat.v1.NodeDef(op=node.op)
    attributes = node.attr
    if node.op == "Const":
        value = attributes["value"].tensor
        if tf.TensorShape(value.tensor_shape).num_elements() > MOST_VALUES or value.string_val:
            bare.op = "Placeholder"
            bare.attr["dtype"].type = value.dtype
            bare.attr["shape"].shape.CopyFrom(value.tensor_shape)
            attributes = {}
    for name in attributes:
        if name[0] != "_":
            bare.attr[name].CopyFrom(attributes[name])
    return _from_bytes(bare.SerializeToString(deterministic=True))
