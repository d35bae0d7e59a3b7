"""The order in which a program's ops run, and which of their results XLA never stores."""

import collections
import functools
import re
from dataclasses import replace

from .. import _runtime
from .evaluation import HANDS_ON, OF_SHAPES
from .program import Node, Program

#: Their result is their first input's memory.
VIEWS = {
    *HANDS_ON,
    "AfterLoop",
    "Bitcast",
    "Either",
    "EnsureShape",
    "ExpandDims",
    "OptionalFromValue",
    "OptionalGetValue",
    "ReadVariableOp",
    "Reshape",
    "Squeeze",
}
#: So is that of these, if it is as large.
VIEWS_IF_ALIKE = {
    "BroadcastTo",
    "Cast",
    "ConcatV2",
    "Max",
    "Mean",
    "Min",
    "Pack",
    "Pad",
    "Prod",
    "Slice",
    "Split",
    "StridedSlice",
    "Sum",
    "Tile",
    "Unpack",
}
_OVERWRITING = re.compile(
    r"BiasAdd|Cholesky|FusedBatchNormV3|(Log)?Softmax|MatrixBandPart|Matrix(Inverse|Solve|SetDiagV3)|\w*SoftmaxCrossEntropyWithLogits|TensorScatter\w+|ZerosLike|OnesLike"
)
_FUSED = re.compile(
    r"BiasAdd|BroadcastTo|ConcatV2|Fill|FusedBatchNorm\w+|GatherV2|OneHot|OnesLike|Pack|Pad(V2)?|Range|Resize\w+|ReverseV2|Slice|Split|Stateless\w+|StridedSlice(Grad)?|Tile|Transpose|Unpack|ZerosLike"
)
#: XLA does not repeat these for a second reader.
COSTLY = {"Cos", "Elu", "Erf", "Erfc", "Log", "Log1p", "Pow", "Selu", "Sin", "Softplus", "Tanh"}
_OF_LIBRARIES = re.compile(
    r"(Depthwise)?Conv\w*|\w*MatMul\w*|Einsum|I?R?FFT\w*|Cholesky|Matrix\w*Solve|TopKV2"
)


@functools.cache
def _is_elementwise(op_type: str) -> bool:
    return _runtime.kinds().get(op_type) == "map"


@functools.cache
def may_overwrite(op_type: str) -> bool:
    """Whether a result takes the memory of an input of its size that nothing else needs."""
    return _is_elementwise(op_type) or bool(_OVERWRITING.fullmatch(op_type))


@functools.cache
def may_be_fused(op_type: str) -> bool:
    """Whether XLA computes its result anew in each op that reads it."""
    return _is_elementwise(op_type) or bool(_FUSED.fullmatch(op_type))


def simplified(program: Program) -> Program:
    """XLA takes a ReLU's gradient from its input, which therefore stays in memory too."""
    before = {x.outputs[0]: x.inputs[0] for x in program.nodes if x.operation.type == "Relu"}
    nodes = [
        replace(x, inputs=(x.inputs[0], before.get(x.inputs[1], x.inputs[1])))
        if x.place.is_compiled and x.operation.type == "ReluGrad"
        else x
        for x in program.nodes
    ]
    return replace(program, nodes=nodes)


def in_order_of_running(program: Program) -> list[Node]:
    """TensorFlow queues each op as its inputs are ready. XLA keeps about the program's order."""
    nodes = program.nodes
    if all(node.place.is_compiled for node in nodes):
        return nodes
    makers = {at: number for number, node in enumerate(nodes) for at in node.outputs}
    followers: list[list[int]] = [[] for _ in nodes]
    waiting = []
    for number, node in enumerate(nodes):
        before = {makers[at] for at in node.inputs if at in makers} | set(node.after)
        if node.place.is_compiled and number and nodes[number - 1].place.is_compiled:
            before.add(number - 1)
        before.discard(-1)
        waiting.append(len(before))
        for other in before:
            followers[other].append(number)
    ready = collections.deque(number for number, count in enumerate(waiting) if not count)
    order = []
    while ready:
        order.append(nodes[number := ready.popleft()])
        for other in followers[number]:
            waiting[other] -= 1
            if not waiting[other]:
                ready.append(other)
    return order


def readers(program: Program) -> tuple[collections.Counter[int], set[int]]:
    """How many ops read each tensor or a view of it, and the tensors that XLA must store."""
    counts: collections.Counter[int] = collections.Counter()
    stored = set(program.results)
    for node in reversed(program.nodes):
        op_type = node.operation.type
        is_view = op_type in VIEWS
        if op_type not in OF_SHAPES:
            for at in set(node.inputs):
                counts[at] += counts[node.outputs[0]] if is_view else 1
        if (
            node.outputs[0] in stored
            if is_view
            else not node.place.is_compiled or _OF_LIBRARIES.fullmatch(op_type)
        ):
            stored.update(node.inputs)
    return counts, stored
