"""Estimates a step's peak of device memory, from when each tensor is made and last read."""

import itertools
from dataclasses import dataclass

import tensorflow as tf

from . import recurrent, schedule
from .evaluation import OF_SHAPES
from .limits import Forecaster, is_on_cpu
from .program import Node, Program, Shape
from .report import Allocation
from .values import RESOURCE, Value

#: XLA stores a smaller result in any case, or else it makes no difference.
_WORTH_FUSING = 2**16
#: No plan has scratch for a call with only smaller tensors.
_MAY_HAVE_SCRATCH = 2**26
_GROWS_LIST = "TensorListPushBack", "TensorListSetItem"


@dataclass(eq=False, slots=True)
class _Buffer:
    size: int
    value: Value
    #: None for a weight or an input, which is there all through the step.
    maker: Node | None
    #: The places in the order of running at which it is made and last read.
    first: int
    last: int
    role: str = "activation"


#: The buffers that a tensor keeps in memory.
_Held = tuple[_Buffer, ...]


def _are_invariant(buffers: _Held) -> bool:
    """A loop keeps one copy of a weight for its gradient, not one for each step."""
    return bool(buffers) and all(x.role == "weight" for x in buffers)


class Estimator:
    def __init__(self, program: Program, forecast: Forecaster) -> None:
        program = schedule.simplified(program)
        self._program, self._forecast = program, forecast
        self._order = schedule.in_order_of_running(program)
        self._readers, self._stored = schedule.readers(program)

    def _is_fused(self, node: Node, at: int, size: int, sources: _Held) -> bool:
        """XLA repeats the work in each reader, unless they would read more that way."""
        if not node.place.is_compiled or size < _WORTH_FUSING or at in self._stored:
            return False
        readers, read = self._readers[at], sum(x.size for x in sources)
        if readers > 1 and node.operation.type in schedule.COSTLY:
            return False
        return (
            schedule.may_be_fused(node.operation.type)
            and readers * read <= read + (1 + readers) * size
        )

    def _buffers(self, values: list[Value]) -> list[_Buffer]:
        end, overwriting = len(self._order), {}
        buffers: list[_Buffer] = []
        held: dict[int, _Held] = {}
        # When XLA first stores a ReLU's result of each shape.
        rectified: dict[Shape, int] = {}

        def add(
            size: int, value: Value, node: Node | None, time: int, role: str = "activation"
        ) -> _Held:
            buffers.append(
                _Buffer(size, value, node, time if node else 0, time if node else end, role)
            )
            return (buffers[-1],)

        for at in range(self._program.nodes[0].outputs.start if self._order else len(values)):
            content = values[at].content
            held[at] = add(
                content.size_in_bytes,
                content,
                None,
                0,
                "weight" if values[at].dtype == RESOURCE else "input",
            )
        for time, node in enumerate(self._order):
            operation, op_type = node.operation, node.operation.type
            sources = tuple(dict.fromkeys(x for at in node.inputs for x in held[at]))
            computes = op_type not in OF_SHAPES or not node.place.is_compiled
            for place, at in enumerate(node.outputs):
                value = values[at]
                size, first = value.content.size_in_bytes, node.inputs[:1]
                if op_type == recurrent.FORWARD and place == recurrent.RESERVE:
                    size = (
                        0 if self._is_cut(node, values) else recurrent.reserve_bytes(node, values)
                    )
                    held[at] = add(size, Value(0, ()), node, time, "scratch")
                elif op_type in ("VarHandleOp", "VariableV2", "Placeholder"):
                    held[at] = add(
                        size,
                        value.content,
                        None,
                        0,
                        "input" if op_type == "Placeholder" else "weight",
                    )
                elif op_type == "TensorListPushBack" and _are_invariant(held[node.inputs[1]]):
                    held[at] = sources
                elif op_type in _GROWS_LIST and value.held:
                    count = max(value.length, 1) if node.place.loop else 1
                    held[at] = held[first[0]] + add(
                        count * value.held.size_in_bytes, value.held, node, time
                    )
                elif op_type in schedule.VIEWS or (not size and value.held):
                    held[at] = held[node.inputs[place]] if op_type == "IdentityN" else sources
                elif (
                    not size
                    or value.data is not None
                    or is_on_cpu(node)
                    or (place in operation.host_outputs and not node.place.is_compiled)
                ):
                    held[at] = ()
                elif (
                    op_type in schedule.VIEWS_IF_ALIKE
                    and values[first[0]][:1] == value[:1]
                    and values[first[0]].size_in_bytes == size
                ):
                    held[at] = held[first[0]]
                elif self._is_fused(node, at, size, sources):
                    held[at], computes = sources, len(node.outputs) > 1
                elif op_type == "MaxPoolGrad" and value.shape in rectified:
                    # It scatters into zeros, which XLA writes along with a ReLU that compares
                    # with zeros of that shape, and then copies.
                    add(size, value, node, rectified[value.shape])[0].last = time
                    held[at] = add(size, value, node, rectified[value.shape])
                else:
                    held[at] = add(size, value, node, time)
                    if op_type == "Relu" and node.place.is_compiled:
                        rectified.setdefault(value.shape, time)
                    if schedule.may_overwrite(op_type) or (
                        node.place.is_compiled and schedule.may_be_fused(op_type)
                    ):
                        overwriting[buffers[-1]] = sources
            for source in sources if computes else ():
                source.last = max(source.last, time)
            if scratch := self._scratch(node, values):
                add(scratch, Value(0, ()), node, time, "scratch")
        for result in (x for at in self._program.results for x in held[at]):
            result.last = end
        for made, sources in overwriting.items():
            spent = (x for x in sources if x.maker and x.last == made.first and x.size == made.size)
            if taken := next(spent, None):
                taken.last -= 1
        return buffers

    def _is_cut(self, node: Node, values: list[Value]) -> bool:
        """Of a recurrent op. The gradient is cut if the forward op was."""
        return bool(self._forecast(recurrent.forward_of(node, self._order), values).kind)

    def _scratch(self, node: Node, values: list[Value]) -> int:
        if node.operation.type in (recurrent.FORWARD, recurrent.BACKWARD):
            if self._is_cut(node, values):
                return recurrent.piece_bytes(node, values)
            return recurrent.workspace_bytes(node, values)
        if node.place.is_compiled or not node.operation.node or is_on_cpu(node):
            return 0
        if all(
            values[at].content.elements < _MAY_HAVE_SCRATCH for at in (*node.inputs, *node.outputs)
        ):
            return 0
        scratch: int = self._forecast(node, values).scratch_bytes
        return scratch

    def at_peak(self, values: list[Value]) -> list[Allocation]:
        """All that is in memory then, the largest first."""
        buffers = self._buffers(values)
        changes = [0] * (len(self._order) + 2)
        for x in buffers:
            changes[x.first] += x.size
            changes[x.last + 1] -= x.size
        totals = list(itertools.accumulate(changes))
        peak = totals.index(max(totals))
        live = sorted(
            (x for x in buffers if x.size and x.first <= peak <= x.last), key=lambda x: -x.size
        )
        return [
            Allocation(
                x.role,
                x.maker.operation.type if x.maker else "",
                x.maker.layer if x.maker else "",
                bool(x.maker and x.maker.is_backward),
                x.value.shape or (),
                tf.as_dtype(x.value.dtype).name if x.value.dtype else "",
                x.size,
            )
            for x in live
        ]
