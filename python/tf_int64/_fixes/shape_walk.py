"""Finds wrapped int32 arithmetic in a traced function, without allocating its large tensors."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

ByName = dict[str, Any]

_EVALUATED_UP_TO = 2**22
_EXACT_IN_FLOAT32 = 2**24
_MAY_WRAP = {"Add", "AddV2", "Cast", "Cumprod", "Cumsum", "Mul", "Prod", "Sub", "Sum"}
_OF_SHAPES: dict[str, Callable[[Any], Any]] = {
    "Shape": lambda shape: shape,
    "Size": math.prod,
    "Rank": len,
}


def _run(op: Any, values: list[Any], wide: bool = False) -> list[Any]:
    definition = op_def_registry.get(op.type)
    attributes = {name: op.get_attr(name) for name in op.node_def.attr if name[0] != "_"}
    for argument in definition.input_arg:
        for name in argument.type_attr, argument.number_attr, argument.type_list_attr:
            attributes.pop(name, None)
    if wide:
        values = [x.astype(np.int64) if x.dtype == np.int32 else x for x in values]
        attributes |= {"DstT": tf.int64} if op.type == "Cast" else {}
    call, given = getattr(tf.raw_ops, op.type), [tf.constant(value) for value in values]
    names, arguments = inspect.signature(call).parameters, {}
    for name, argument in zip(names, definition.input_arg, strict=False):
        count = op.get_attr(argument.number_attr) if argument.number_attr else None
        arguments[name] = given.pop(0) if count is None else [given.pop(0) for _ in range(count)]
    return [np.asarray(x.numpy()) for x in tf.nest.flatten(call(**arguments, **attributes))]


def _infer(op: Any, shapes: ByName, values: ByName) -> list[Any]:
    """The op's output shapes for these inputs. Raises ValueError if they don't go together."""
    with tf.Graph().as_default() as graph:
        inputs = [
            tf.constant(values[x.name])
            if x.name in values
            else tf.compat.v1.placeholder(x.dtype, shapes[x.name])
            for x in op.inputs
        ]
        types = [x.dtype for x in op.outputs]
        copy = graph.create_op(op.type, inputs, types, attrs=dict(op.node_def.attr))
    found = [
        new.shape.merge_with(old.shape) for new, old in zip(copy.outputs, op.outputs, strict=True)
    ]
    if op.type == "Where" and inputs[0].shape.is_fully_defined():  # As if all were true.
        return [tf.TensorShape([inputs[0].shape.num_elements(), inputs[0].shape.rank])]
    return found


def _evaluate(op: Any, shapes: ByName, values: ByName) -> ByName:
    """The op's outputs, if they are few whole numbers that the inputs' shapes decide."""
    if op.type in _OF_SHAPES and shapes[op.inputs[0].name].is_fully_defined():
        exact = [np.array(_OF_SHAPES[op.type](shapes[op.inputs[0].name].as_list()), np.int64)]
        got = [exact[0].astype(op.outputs[0].dtype.name)]
        if not np.array_equal(got, exact):  # As its kernel does.
            raise tf.errors.InvalidArgumentError(None, None, f"{op.name} is {exact[0]}")
    elif (
        op.outputs
        and all(x.dtype.is_integer for x in op.outputs)
        and all(x.name in values for x in op.inputs)
        and all((shapes[x.name].num_elements() or 0) <= _EVALUATED_UP_TO for x in op.outputs)
        and not op_def_registry.get(op.type).is_stateful
    ):
        given = [values[x.name] for x in op.inputs]
        got = exact = (
            [tf.get_static_value(op.outputs[0])] if op.type == "Const" else _run(op, given)
        )
        if op.type in _MAY_WRAP and op.outputs[0].dtype == tf.int32:
            exact = _run(op, given, wide=True)
    else:
        return {}
    if not all(map(np.array_equal, got, exact)):
        raise OverflowError(f"{op.name} ({op.type}) is {got[0]}, not {exact[0]}")
    return {x.name: np.asarray(value) for x, value in zip(op.outputs, got, strict=True)}


def _follow_rounding(op: Any, shapes: ByName, values: ByName, rounded: set[str]) -> None:
    """Keeps in `rounded` the tensors that come from a count or a range which float32 can't hold."""
    takes_rounded = any(x.name in rounded for x in op.inputs)
    if takes_rounded and op.type == "Cast" and op.outputs[0].dtype.is_integer:
        raise OverflowError(f"{op.name} is an index that was held in float32")
    for y in op.outputs:
        if y.dtype != tf.float32:
            continue
        count = (shapes[y.name].num_elements() or 0) if op.type == "Range" else 0
        if op.type == "Cast" and op.inputs[0].name in values:
            count = np.max(values[op.inputs[0].name], initial=0)
        if takes_rounded or count > _EXACT_IN_FLOAT32:
            rounded.add(y.name)


def _needed(graph: Any) -> list[Any]:
    needed, left = set(), [x.op for x in graph.outputs] + list(graph.control_outputs)
    while left:
        if (op := left.pop()) not in needed:
            needed.add(op)
            left += [x.op for x in op.inputs]
    return [op for op in graph.get_operations() if op in needed]


def walk(call: Callable[..., Any], specs: list[Any], dynamic: bool) -> list[Any]:
    """The shapes of what `call` returns.

    If `dynamic`, the first axes are unknown while it is traced. Raises OverflowError where int32
    wraps or float32 rounds an index, and whatever TensorFlow raises for a shape that has.
    """
    traced = [tf.TensorSpec([None, *x.shape[1:]], x.dtype) if dynamic else x for x in specs]
    graph = tf.function(call, autograph=False).get_concrete_function(*traced).graph
    shapes = {x.name: x.shape for x in graph.inputs}
    values: ByName = {}
    rounded: set[str] = set()
    shapes |= {x.name: spec.shape for x, spec in zip(graph.inputs, specs, strict=False)}
    with tf.device("/CPU:0"):
        # With known shapes the ops are as an eager call runs them, whether they are needed or not.
        for op in _needed(graph) if dynamic else graph.get_operations():
            if op.type == "Placeholder":
                continue
            if (
                not op.inputs
                or all(x.shape.is_fully_defined() for x in (*op.inputs, *op.outputs))
                or "f" in op.node_def.attr
                or any(x.dtype == tf.resource for x in op.inputs)
            ):
                found = [x.shape for x in op.outputs]
            else:
                found = _infer(op, shapes, values)
            shapes |= {x.name: shape for x, shape in zip(op.outputs, found, strict=True)}
            known = _evaluate(op, shapes, values)
            values |= known
            _follow_rounding(op, shapes, values, rounded)
            shapes |= {name: tf.TensorShape(value.shape) for name, value in known.items()}
    return [shapes[x.name] for x in graph.outputs]


def with_gradient(call: Callable[..., Any]) -> Callable[..., Any]:
    """`call`, which then also returns the gradient for its first argument."""

    def run(x: Any, *others: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = call(x, *others)
        return y, tf.convert_to_tensor(tape.gradient(y, x))

    return run
