"""Follows the tensors that lie in lists and optionals, as loops and their gradients keep them."""

from collections.abc import Sequence

from .operations import Operation
from .program import Shape
from .values import INT32, VARIANT, Value, count_of

_MAXIMUM_ITERATIONS = 1


def trips(loop_inputs: Sequence[Value]) -> int:
    """How often a loop runs: its stated most, or else its longest list. -1 if it has neither."""
    for most in loop_inputs[_MAXIMUM_ITERATIONS:][:1]:
        if most.data and most.dtype == INT32 and most.shape == () and most.array() > 0:
            return int(most.array())
    return max(x.length for x in loop_inputs) or -1


def _sides(given: Value) -> Shape:
    return tuple(map(int, given.array())) if given.data is not None and given.shape else None


def _list(element: Value | None, length: int) -> Value:
    return Value(VARIANT, (), held=element and element._replace(data=None), length=length)


def outputs(operation: Operation, inputs: Sequence[Value], repeats: int) -> tuple[Value, ...]:
    """Nothing for another op, or for a container of which nothing is known."""
    op_type, types = operation.type, operation.output_types
    if not inputs or not (op_type.startswith(("TensorList", "Optional")) or VARIANT in types):
        return ()
    first = inputs[0]
    if op_type in ("TensorListReserve", "EmptyTensorList"):
        count = int(inputs[1].array()) if inputs[1].data else -1
        element = Value(operation.node.attr["element_dtype"].type, _sides(first))
        return (_list(element, count if op_type == "TensorListReserve" else 0),)
    if op_type == "TensorListFromTensor" and first.shape:
        return (_list(Value(first.dtype, first.shape[1:]), first.shape[0]),)
    if op_type == "TensorListSetItem":
        return (_list(inputs[2], first.length),)
    if op_type == "TensorListPushBack":
        # A shape that a loop keeps for its gradient is the same in every trip.
        return (Value(VARIANT, (), held=inputs[1], length=max(first.length, 0) + repeats),)
    if op_type == "OptionalFromValue" and len(inputs) == 1:
        return (Value(VARIANT, (), held=first),)
    if op_type in ("AddN", "ZerosLike"):
        return (first,)
    if (held := first.held) is None:
        return ()
    if op_type == "TensorListLength" and first.length >= 0:
        return (
            (Value(INT32, (), first.length.to_bytes(4, "little")),) if first.length < 2**31 else ()
        )
    if count_of(held.shape) is None and held.dtype != VARIANT:
        return ()
    if op_type == "TensorListElementShape" and types == (INT32,):
        sides = held.shape or ()
        return (Value(INT32, (len(sides),), b"".join(x.to_bytes(8, "little")[:4] for x in sides)),)
    if op_type == "TensorListStack":
        return (Value(types[0], (first.length, *(held.shape or ()))),)
    if op_type == "TensorListPopBack":
        return first, held
    return (
        (held,) if op_type in ("TensorListGetItem", "OptionalGetValue") and len(types) == 1 else ()
    )
