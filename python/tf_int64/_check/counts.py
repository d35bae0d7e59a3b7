"""The int32 arithmetic on shapes that wraps, and whether the package raises for it."""

from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from .. import _runtime
from . import evaluation
from .program import Node, Program
from .values import INT32, Value

LIMIT = 2**31 - 1


def _span(numbers: Any) -> tuple[float, float]:
    return float(numbers.min()), float(numbers.max())


def _too_great_to_tell(program: Program, values: list[Value]) -> Iterator[tuple[Node, str]]:
    for node in program.nodes:
        if node.operation.type in evaluation.OF_SHAPES and node.operation.output_types[0] == INT32:
            for at in node.inputs:
                numbers = evaluation.measure(node.operation.type, values[at].content.shape)
                if numbers is not None and evaluation.wraps(numbers):
                    yield node, f"int32 can't hold {numbers.max():,}. Use out_type=tf.int64."


def wrapping(program: Program, values: list[Value]) -> Iterator[tuple[Node, str]]:
    """Each op whose result wraps, with its error, or nothing if it wraps as it does on stock."""
    yield from _too_great_to_tell(program, values)
    calls = [
        (node, tuple(values[at] for at in node.inputs))
        for node in program.nodes
        if node.operation.type in evaluation.MAY_WRAP and node.operation.output_types == (INT32,)
    ]
    # The evaluation has dropped a result that wraps.
    if not any(
        all(x.data for x in inputs) and not values[node.outputs[0]].data for node, inputs in calls
    ):
        return
    for shape in {x.content.shape for x in values if x.content.elements > LIMIT}:
        _runtime.meet_shape(shape or ())
    for node, inputs in calls:
        if (exact := evaluation.true_result(node.operation, inputs)) is None or not exact.size:
            continue
        op_type, first = node.operation.type, inputs[0].array()
        second = inputs[-1].array() if op_type in ("Add", "AddN", "AddV2", "Mul", "Sub") else first
        is_real = tf.as_dtype(inputs[0].dtype).is_floating
        spans = list(map(_span, (first, second, exact)))
        error = _runtime.judge_count(op_type, spans, first.size, first.size // exact.size, is_real)
        if evaluation.wraps(exact):
            yield node, error.removeprefix(f"{op_type}: ")


def depending_on_values(program: Program, values: list[Value]) -> list[Node]:
    """The totals in int32 of a large tensor. Each raises if it passes int32."""
    return [
        node
        for node in program.nodes
        if node.operation.type
        in ("Bincount", "Cumsum", "DenseBincount", "Sum", "UnsortedSegmentSum")
        and node.operation.output_types == (INT32,)
        and values[node.inputs[0]].elements > LIMIT
    ]
