"""Follows a program's shapes, and the few numbers that are computed from them, at one batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute

from .. import _runtime
from . import containers
from .operations import MOST_VALUES, Operation
from .program import AFTER_LOOP, EITHER, Program, Shape, shape_of
from .report import CheckError, first_line
from .values import INT32, RESOURCE, VARIANT, Value, count_of, of_array

Values = tuple[Value, ...]

HANDS_ON = {"Identity", "IdentityN", "PreventGradient", "Snapshot", "StopGradient"}
OF_SHAPES = {"Rank", "Shape", "ShapeN", "Size", "VariableShape"}
MAY_WRAP = {
    "Add",
    "AddN",
    "AddV2",
    "Cast",
    "Cumprod",
    "Cumsum",
    "Mul",
    "Pow",
    "Prod",
    "Square",
    "Sub",
    "Sum",
}
#: Their results' sizes are found only by running them.
_OF_AXES = {"BroadcastArgs", "BroadcastGradientArgs", "DynamicStitch", "ListDiff", "Where"}
#: No other op is run, whatever a file holds.
_RUN = {
    *MAY_WRAP,
    *_OF_AXES,
    *(
        "Abs",
        "All",
        "Any",
        "BroadcastTo",
        "Ceil",
        "ConcatOffset",
        "ConcatV2",
        "Equal",
        "ExpandDims",
        "Fill",
        "Floor",
        "FloorDiv",
        "FloorMod",
    ),
    *(
        "GatherV2",
        "Greater",
        "GreaterEqual",
        "InvertPermutation",
        "Less",
        "LessEqual",
        "Log",
        "LogicalAnd",
        "LogicalNot",
        "LogicalOr",
    ),
    *(
        "Max",
        "Maximum",
        "Min",
        "Minimum",
        "Mod",
        "Neg",
        "NotEqual",
        "OnesLike",
        "Pack",
        "Pad",
        "Range",
        "RealDiv",
        "Reshape",
        "ReverseV2",
        "Round",
    ),
    *(
        "Select",
        "SelectV2",
        "Slice",
        "Split",
        "SplitV",
        "Sqrt",
        "Squeeze",
        "StridedSlice",
        "TensorScatterUpdate",
        "Tile",
        "Transpose",
        "Unpack",
        "ZerosLike",
    ),
}
_INT32 = np.iinfo(np.int32)


def sketched(value: Value, on_host: bool = False) -> Any:
    content = value.content
    held = content.shape if content is not value else None
    return _runtime.Value(
        value.shape, content.dtype if held is not None else value.dtype, value.data, held, on_host
    )


def _run(operation: Operation, inputs: Values, in_float64: bool = False) -> list[Any]:
    """With `in_float64`, int32 arithmetic gives its true result."""
    arrays = [x.array() for x in inputs]
    attributes = {
        name: getattr(x, x.WhichOneof("value")) for name, x in operation.node.attr.items()
    }
    attributes = {name: list(x.i) if hasattr(x, "i") else x for name, x in attributes.items()}
    if in_float64:
        operands = 1 if "Tidx" in attributes else len(arrays)
        arrays[:operands] = [x.astype(np.float64) for x in arrays[:operands]]
        attributes |= dict.fromkeys(
            attributes.keys() & {"T", "SrcT", "DstT"}, tf.float64.as_datatype_enum
        )
    flat = tuple(x for pair in attributes.items() for x in pair)
    with context.eager_mode(), tf.device("/CPU:0"):
        given = list(map(tf.constant, arrays))
        results = execute.quick_execute(
            operation.type.encode(), len(operation.output_types), given, flat, context.context()
        )
    return [np.asarray(x.numpy()) for x in results]


def true_result(operation: Operation, inputs: Values) -> Any:
    """Of int32 arithmetic on known numbers. None for any other call."""
    if operation.type not in MAY_WRAP or operation.output_types != (INT32,):
        return None
    if not all(x.data for x in inputs):
        return None
    try:
        return _run(operation, inputs, in_float64=True)[0]
    except tf.errors.OpError:
        return None


def wraps(numbers: Any) -> bool:
    return bool(np.any((numbers < _INT32.min) | (numbers > _INT32.max)))


def measure(op_type: str, shape: Shape) -> Any:
    """What an op in OF_SHAPES says of a tensor, if that is known."""
    if op_type == "Rank" and shape is not None:
        return np.array(len(shape))
    if (count := count_of(shape)) is None:
        return None
    return np.array(count if op_type == "Size" else shape, np.int64)


def _measured(op_type: str, x: Value, out: Value) -> Value:
    numbers = measure(op_type, x.content.shape if op_type == "VariableShape" else x.shape)
    if numbers is None or (out.dtype == INT32 and wraps(numbers)):
        return out
    return of_array(numbers.astype(tf.as_dtype(out.dtype).name), out.dtype)


def _outputs(operation: Operation, inputs: Values, trips: int) -> Values:
    op_type, types = operation.type, operation.output_types
    if operation is EITHER:
        largest = max(inputs, key=lambda x: (x.held or x).elements)
        return (largest if len(set(inputs)) == 1 else largest._replace(data=None),)
    if operation is AFTER_LOOP:
        return (inputs[0]._replace(data=None),)
    attributes = operation.node.attr
    if op_type in HANDS_ON:
        return inputs
    if op_type == "Const":
        return (of_array(tf.make_ndarray(attributes["value"].tensor), types[0]),)
    if op_type == "VarHandleOp":
        return (
            Value(
                RESOURCE,
                (),
                held=Value(attributes["dtype"].type, shape_of(attributes["shape"].shape)),
            ),
        )
    if found := containers.outputs(operation, inputs, trips):
        return found
    sketch = _runtime.Sketch(operation.definition, list(map(sketched, inputs)), [], False)
    # The shape function of an op on CSR matrices needs what a sketch lacks: their dense shapes.
    takes_matrices = "SparseMatrix" in op_type and any(x.dtype == VARIANT for x in inputs)
    shapes = ([] if takes_matrices else _runtime.shapes_of_outputs(sketch)) or [None] * len(types)
    outputs = tuple(
        Value(dtype, None if x is None else tuple(x))
        for dtype, x in zip(types, shapes, strict=True)
    )
    if op_type in OF_SHAPES:
        return tuple(_measured(op_type, *pair) for pair in zip(inputs, outputs, strict=True))
    if op_type not in _RUN or any(x.data is None for x in inputs):
        return outputs
    counts = [count_of(x.shape) for x in outputs]
    if any(op_type not in _OF_AXES if x is None else x > MOST_VALUES for x in counts):
        return outputs
    if (exact := true_result(operation, inputs)) is not None and wraps(exact):
        return outputs
    try:
        return tuple(map(of_array, _run(operation, inputs), types))
    except tf.errors.OpError as error:
        raise ValueError(error.message) from None


def _with_traced(value: Value, traced: Shape) -> Value:
    if value.shape is None or traced is None or len(traced) != len(value.shape):
        return value._replace(shape=traced) if value.shape is None else value
    return value._replace(
        shape=tuple(y if x < 0 else x for x, y in zip(value.shape, traced, strict=True))
    )


class Evaluator:
    """Keeps each distinct call's result, since layers repeat, and much is alike at every batch."""

    def __init__(self) -> None:
        self._known: dict[tuple[Operation, Values, int], Values] = {}

    def values(self, program: Program, arguments: Sequence[Value]) -> list[Value]:
        """Of every tensor, by its number."""
        values = [*arguments, *program.captured]
        for node in program.nodes:
            loop = node.place.loop
            trips = containers.trips([values[at] for at in loop]) if loop else 1
            key = node.operation, tuple([values[at] for at in node.inputs]), trips
            if (outputs := self._known.get(key)) is None:
                try:
                    outputs = self._known[key] = _outputs(*key)
                except ValueError as error:
                    if not node.place.is_conditional:
                        where = f"{node.operation.type} in {node.layer or node.name}"
                        raise CheckError(
                            f"{where} fails at these sizes: {first_line(error)}"
                        ) from None
                    outputs = tuple(Value(dtype, None) for dtype in node.operation.output_types)
            if node.operation.type == "RaggedTensorToTensor" and arguments and arguments[0].shape:
                # Text is split into tokens this way, and still has a row for each sample.
                rows = arguments[0].shape[:1]
                outputs = tuple(
                    x._replace(shape=rows + x.shape[1:]) if x.shape and x.shape[0] < 0 else x
                    for x in outputs
                )
            for at, x in zip(node.outputs, outputs, strict=True):
                is_open = x.shape is None or -1 in x.shape
                values.append(_with_traced(x, program.traced_shapes[at]) if is_open else x)
        return values
