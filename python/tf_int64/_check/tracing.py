"""Traces a function, with or without its gradients, into a program."""

import contextlib
import inspect
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_callbacks

from . import values, weights
from .program import Program, flatten
from .report import first_line

_BACKWARD = re.compile(r"(?:^|.*/)(?:gradient_tape|gradients)(?:_\d+)?/")

#: Traces with these specs for its arguments. A batch may be None.
Tracer = Callable[[list[Any]], Program]


def is_layer(thing: object) -> bool:
    kinds = type(thing).__mro__
    return any(x.__name__ == "Layer" and "keras" in x.__module__ for x in kinds)


def _calling_layers() -> str:
    """The path of the Keras layers whose calls are on the stack."""
    layers: dict[int, str] = {}
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == "__call__" and is_layer(owner := frame.f_locals.get("self")):
            layers[id(owner)] = getattr(owner, "name", "")
    return "/".join(reversed(layers.values()))


@contextlib.contextmanager
def _noting_layers() -> Iterator[dict[str, str]]:
    """The layer of each name scope. Keras 3 numbers its scopes, so that their names mislead."""
    layers: dict[str, str] = {}

    def note(*_: object, op_name: str | None = None, graph: object = None, **__: object) -> None:
        if graph and op_name and (scope := posixpath.dirname(op_name)) not in layers:
            layers[scope] = _calling_layers()

    op_callbacks.add_op_callback(note)
    try:
        yield layers
    finally:
        op_callbacks.remove_op_callback(note)


def name_layers(program: Program, layers: dict[str, str]) -> None:
    """A gradient's op is named after its forward one, but for the sum of several gradients."""
    gradients: set[int] = set()
    for node in program.nodes:
        forward, backward = _BACKWARD.subn("", node.name)
        own = scope = posixpath.dirname(forward)
        while scope.strip("/") and not layers.get(scope):
            scope = posixpath.dirname(scope)
        is_sum = node.operation.type == "AddN" and not gradients.isdisjoint(node.inputs)
        node.layer, node.is_backward = layers.get(scope) or own, bool(backward) or is_sum
        if node.is_backward:
            gradients.update(node.outputs)


def tensors_in(structure: Any) -> list[Any]:
    return [
        x for x in tf.nest.flatten(structure, expand_composites=True) if isinstance(x, tf.Tensor)
    ]


def floats_in(structure: Any) -> list[Any]:
    return [x for x in tensors_in(structure) if x.dtype.is_floating or x.dtype.is_complex]


def gradients(of: Callable[[], Any], notes: list[str]) -> list[Any]:
    try:
        return floats_in(of())
    except LookupError as error:
        notes.append(f"Only the forward pass was checked: {first_line(error)}")
        return []


def seeds(outputs: list[Any]) -> list[Any]:
    """Where a loss would supply the gradients. Any values of their shapes would do."""
    return list(map(tf.stop_gradient, outputs))


def _both_ways(function: Callable[..., Any], inputs: Any, notes: list[str]) -> list[Any]:
    """The gradients are for the trainable variables that it reads or, with none, for its inputs."""
    with tf.GradientTape() as tape:
        tape.watch(floats_in(inputs))
        results = tensors_in(function(*inputs))
    sources, outputs = tape.watched_variables() or floats_in(inputs), floats_in(results)
    if not sources or not outputs:
        return results
    return results + gradients(lambda: tape.gradient(outputs, sources, seeds(outputs)), notes)


def of_function(
    function: Callable[..., Any], backward: bool, is_compiled: bool, autograph: bool = True
) -> Tracer:
    """`function` takes one tensor for each spec."""

    def trace(specs: list[Any]) -> Program:
        notes: list[str] = []

        def call(*inputs: Any) -> list[Any]:
            with weights.made_outside():
                return (
                    _both_ways(function, inputs, notes)
                    if backward
                    else tensors_in(function(*inputs))
                )

        traced = tf.function(call, jit_compile=is_compiled or None, autograph=autograph)
        with _noting_layers() as layers:
            graph = traced.get_concrete_function(*specs).graph
        ends = [x.name for x in graph.outputs] + [f"^{x.name}" for x in graph.control_outputs]
        program = flatten(
            graph.as_graph_def(add_shapes=True), [x.name for x in graph.inputs], ends, is_compiled
        )
        captures = zip(graph.external_captures, graph.inputs[len(specs) :], strict=False)
        program.captured = [
            values.of_tensor(inner if inner.dtype == tf.resource else outer)
            for outer, inner in captures
        ]
        program.captured += map(
            values.of_tensor, graph.inputs[len(specs) + len(program.captured) :]
        )
        program.notes = list(dict.fromkeys(notes))
        name_layers(program, layers)
        return program

    return trace
