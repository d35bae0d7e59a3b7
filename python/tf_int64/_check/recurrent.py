"""The memory that cuDNN's recurrent networks take beside their tensors, for one layer."""

import tensorflow as tf

from .counts import LIMIT
from .program import Node
from .values import Value, item_bytes

FORWARD, BACKWARD = "CudnnRNNV3", "CudnnRNNBackpropV3"
#: The forward op's output that keeps each step's gates for the gradient.
RESERVE = 3
_KEPT_FOR_EACH_OUTPUT = 6
_GATES = {b"lstm": 4, b"gru": 3}
_STEPS_AT_ONCE = 256
#: The backward op's input that is the forward one's result.
_RESULT = 5
#: A plan allows this many elements of workspace for each input and output.
_PLANNED_WORKSPACE = 12


def forward_of(node: Node, nodes: list[Node]) -> Node:
    """The op that has the same sequences, states and weights, or else the node itself."""
    makers = (x for x in nodes if x.operation.type == FORWARD and x.inputs[:4] == node.inputs[:4])
    return next(makers, node)


def _result(node: Node, values: list[Value]) -> Value:
    return values[node.outputs[0] if node.operation.type == FORWARD else node.inputs[_RESULT]]


def _trains(node: Node) -> bool:
    return node.operation.type == BACKWARD or bool(node.operation.node.attr["is_training"].b)


def _is_widened(value: Value) -> bool:
    """The kernels give cuDNN float32 copies of bfloat16."""
    return bool(value.dtype == tf.bfloat16.as_datatype_enum)


def _item_bytes_in_cudnn(value: Value) -> int:
    return item_bytes(value.dtype) * (2 if _is_widened(value) else 1)


def _bytes_in_cudnn(value: Value) -> int:
    return value.elements * _item_bytes_in_cudnn(value)


def _copies_bytes(node: Node, values: list[Value]) -> int:
    """Of the sequences and the result, and in the backward op of their gradients too."""
    both = values[node.inputs[0]], _result(node, values)
    copies = 2 if node.operation.type == BACKWARD else 1
    return copies * sum(_bytes_in_cudnn(x) for x in both if _is_widened(x))


def reserve_bytes(node: Node, values: list[Value]) -> int:
    return _KEPT_FOR_EACH_OUTPUT * _bytes_in_cudnn(_result(node, values)) * _trains(node)


def workspace_bytes(node: Node, values: list[Value]) -> int:
    """Copies of the sequences and of their gradients, and the gates of some steps."""
    attributes, result = node.operation.node.attr, _result(node, values)
    if not (result.shape and result.elements):
        return 0
    steps = result.shape[0 if attributes["time_major"].b else 1]
    gates = _GATES.get(attributes["rnn_mode"].s, 1) * _bytes_in_cudnn(result)
    sequences = _bytes_in_cudnn(values[node.inputs[0]]) + _bytes_in_cudnn(result)
    own = (4 if _trains(node) else 1) * sequences + gates * min(steps, _STEPS_AT_ONCE) // steps
    return own + _copies_bytes(node, values)


def piece_bytes(node: Node, values: list[Value]) -> int:
    """A plan keeps no reserve. It computes one anew for each piece of the gradient."""
    result = _result(node, values)
    whole = _PLANNED_WORKSPACE * (values[node.inputs[0]].elements + result.elements)
    workspace = min(whole, LIMIT)
    reserve = reserve_bytes(node, values) * (node.operation.type == BACKWARD)
    share = (reserve + _copies_bytes(node, values)) * workspace // max(whole, 1)
    return workspace * _item_bytes_in_cudnn(result) + share
