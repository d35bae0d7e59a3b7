"""A SavedModel's signature as a program. It has no Python, so its gradients are made op by op."""

import dataclasses
from typing import Any

import tensorflow as tf

from . import tracing
from .program import Program, flatten
from .report import CheckError


def _with_gradients(forward: Program, specs: list[Any]) -> Program:
    notes: list[str] = []
    with tf.Graph().as_default() as graph:
        arguments = [tf.compat.v1.placeholder(x.dtype, x.shape) for x in specs]
        tensors, origins = list(arguments), {}
        variables: list[Any] = []
        for number, node in enumerate(forward.nodes):
            inputs, name = [tensors[at] for at in node.inputs], f"node{number}"
            if definition := node.operation.node:
                op = graph.create_op(
                    definition.op, inputs, None, name=name, attrs=dict(definition.attr)
                )
            else:
                op = tf.identity(inputs[0], name).op
            for at, output in zip(node.outputs, op.outputs, strict=True):
                if output.shape.rank is None and (sides := forward.traced_shapes[at]) is not None:
                    output.set_shape([None if side < 0 else side for side in sides])
            variables += op.outputs if op.type in ("VarHandleOp", "VariableV2") else []
            tensors += op.outputs
            origins[name] = origins[f"{name}_grad"] = node
        results = [tensors[at] for at in forward.results]
        if outputs := tracing.floats_in(results):
            sources = variables or tracing.floats_in(arguments)
            results += tracing.gradients(
                lambda: tf.gradients(outputs, sources, tracing.seeds(outputs)), notes
            )
    ends = [x.name for x in results]
    program = flatten(graph.as_graph_def(add_shapes=True), [x.name for x in arguments], ends)
    for node in program.nodes:
        if origin := next((origins[x] for x in node.name.split("/") if x in origins), None):
            node.layer, node.place = origin.layer, dataclasses.replace(origin.place, loop=())
        node.is_backward = node.name not in origins
    program.notes = notes
    return program


def of_signature(graph_def: Any, signature: Any, backward: bool) -> tracing.Tracer:
    """The specs are for the signature's inputs, in the order of their names."""
    arguments = [signature.inputs[key].name for key in sorted(signature.inputs)]
    if not all(arguments):
        raise CheckError("it takes a sparse or ragged input, whose size depends on the data")
    infos = [
        x for info in signature.outputs.values() for x in [info, *info.composite_tensor.components]
    ]
    forward = flatten(graph_def, arguments, [x.name for x in infos if x.name])
    tracing.name_layers(forward, {})
    return lambda specs: _with_gradients(forward, specs) if backward else forward
