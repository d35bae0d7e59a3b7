"""Which ops of a program cross a limit, and what the package does with each."""

import functools
import re
from typing import Any

from .. import _overlay, _patched_ops, _runtime
from . import counts
from .counts import LIMIT
from .evaluation import HANDS_ON, Values, sketched
from .operations import Operation
from .program import Node, Program
from .report import Crossing
from .values import RESOURCE, VARIANT, Value, count_of

_PLUMBING = {*HANDS_ON, "Const", "Placeholder", "VarHandleOp"}
# Outputs of a size that shape functions leave open, and that is tiny or of no meaning.
_OF_SHAPES = re.compile(
    r"BroadcastGradientArgs|ListDiff|FusedBatchNorm\w*|CudnnRNN\w*|TensorListElementShape|Optional\w+|Either|AfterLoop"
)


def is_on_cpu(node: Node) -> bool:
    return node.place.is_on_cpu or not (node.place.is_compiled or node.operation.has_gpu_kernel)


class Forecaster:
    """Asks the runtime once for each distinct call."""

    def __init__(self) -> None:
        self._known: dict[tuple[Operation, Values, Values, bool], Any] = {}

    def __call__(self, node: Node, values: list[Value]) -> Any:
        """For a node on the GPU."""
        operation, is_compiled = node.operation, node.place.is_compiled
        inputs, outputs = (tuple(values[at] for at in side) for side in (node.inputs, node.outputs))

        def described(side: Values, on_host: frozenset[int]) -> list[Any]:
            # XLA has only constants on the host.
            return [
                sketched(x, x.data is not None if is_compiled else at in on_host)
                for at, x in enumerate(side)
            ]

        if (key := (operation, inputs, outputs, is_compiled)) not in self._known:
            given, made = (
                described(inputs, operation.host_inputs),
                described(outputs, operation.host_outputs),
            )
            self._known[key] = _runtime.foresee(
                _runtime.Sketch(operation.definition, given, made, is_compiled)
            )
        return self._known[key]


@functools.cache
def _uses_patches() -> bool:
    """It reads TensorFlow's metadata, and is asked for each large op."""
    return _overlay.uses_patches()


def _crossing(node: Node, values: list[Value], kind: str, reason: str) -> Crossing:
    tensors = (values[at].content for at in (*node.inputs, *node.outputs))
    largest = max(tensors, key=lambda x: x.elements)
    shape = largest.shape if largest.elements else ()
    return Crossing(
        node.operation.type,
        node.layer,
        node.is_backward,
        shape or (),
        largest.elements,
        kind,
        reason,
    )


def _kind(node: Node, values: list[Value], forecast: Forecaster) -> tuple[str, str]:
    is_large = any(values[at].content.elements > LIMIT for at in (*node.inputs, *node.outputs))
    if is_on_cpu(node):
        return "cpu" * is_large, ""
    found = forecast(node, values)
    if node.place.is_compiled:
        return "xla" if found.kind == "pass" else found.kind, found.reason
    if is_large and node.operation.type in _patched_ops.ALL and _uses_patches():
        return "patched", ""
    return found.kind, found.reason


def crossings(
    program: Program, values: list[Value], forecast: Forecaster
) -> tuple[list[Crossing], list[str]]:
    """Those that would raise come first. With them, the notes on what the check can't know."""
    found, notes = [], []
    for node, error in counts.wrapping(program, values):
        if error:
            found.append(_crossing(node, values, "count", error))
        else:
            notes.append(
                f"The int32 {node.operation.type} in {node.layer or node.name} wraps "
                "without an error, as a hash may."
            )
    if not found:  # A count that raises leaves all after it unknown.
        notes += _unknown_sizes(program, values)
    for node in counts.depending_on_values(program, values):
        notes.append(
            f"The int32 {node.operation.type} in {node.layer or node.name} raises if a "
            "total passes int32, which depends on the data."
        )
    for node in program.nodes:
        if (
            node.operation.node
            and node.operation.type not in _PLUMBING
            and (node.inputs or node.outputs)
        ):
            kind, reason = _kind(node, values, forecast)
            found += [_crossing(node, values, kind, reason)] if kind else []
    return sorted(dict.fromkeys(found), key=lambda x: not x.raises), list(dict.fromkeys(notes))


def _unknown_sizes(program: Program, values: list[Value]) -> list[str]:
    """A note on the ops at which sizes start to depend on values, if there are any."""
    known = [count_of(x.shape) is not None or x.dtype in (RESOURCE, VARIANT) for x in values]
    used = {at for node in program.nodes for at in node.inputs} | set(program.results)
    sources = {
        node.operation.type
        for node in program.nodes
        if any(not known[at] and at in used for at in node.outputs)
        and all(known[at] for at in node.inputs)
        and not _OF_SHAPES.fullmatch(node.operation.type)
    }
    if not sources:
        return []
    return [
        f"The sizes that follow from {', '.join(sorted(sources))} depend on the data. "
        "They are not checked, and their memory is not counted."
    ]
