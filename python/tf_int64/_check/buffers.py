"""The device memory that each tensor of a step takes, and when it is made and last read."""

from dataclasses import dataclass

from . import schedule
from .evaluation import OF_SHAPES
from .limits import is_on_cpu
from .program import Node, Program, Shape
from .values import RESOURCE, Value

#: XLA stores a smaller result in any case, or else it makes no difference.
_WORTH_FUSING = 2**16
_GROWS_LIST = "TensorListPushBack", "TensorListSetItem"
_ROLES = {"VarHandleOp": "weight", "VariableV2": "weight", "Placeholder": "input"}


@dataclass(eq=False, slots=True)
class Buffer:
    size: int
    value: Value
    #: None for a weight or an input, which is there all through the step.
    maker: Node | None
    #: The places in the order of running at which it is made and last read.
    first: int
    last: int
    role: str


#: The buffers that a tensor keeps in memory.
_Held = tuple[Buffer, ...]


def _are_invariant(buffers: _Held) -> bool:
    """A loop keeps one copy of a weight for its gradient, not one for each step."""
    return bool(buffers) and all(x.role == "weight" for x in buffers)


class Flow:
    """What is the same for a program at any size of its tensors."""

    def __init__(self, program: Program) -> None:
        self.program = schedule.simplified(program)
        self.order = schedule.in_order_of_running(self.program)
        self._readers, self._stored = schedule.readers(self.program)

    def is_fused(self, node: Node, at: int, size: int, sources: _Held) -> bool:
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


class Ledger:
    """Takes the nodes in their order of running."""

    def __init__(self, flow: Flow, values: list[Value]) -> None:
        self._flow, self._values, self._time = flow, values, 0
        self._buffers: list[Buffer] = []
        #: For a result that may take an input's memory: the buffers of its inputs.
        self._overwriting: dict[Buffer, _Held] = {}
        #: When XLA first stores a ReLU's result of each shape.
        self._rectified: dict[Shape, int] = {}
        given = flow.program.nodes[0].outputs.start if flow.order else len(values)
        self._held: dict[int, _Held] = {
            at: self._add_lasting(x.content, "weight" if x.dtype == RESOURCE else "input")
            for at, x in enumerate(values[:given])
        }

    def run(self, node: Node, scratch: int, kept_scratch: dict[int, int]) -> None:
        """`kept_scratch` has the bytes of those outputs, by their place, that are no tensor."""
        sources = tuple(dict.fromkeys(x for at in node.inputs for x in self._held[at]))
        reads = node.operation.type not in OF_SHAPES or not node.place.is_compiled
        for place, at in enumerate(node.outputs):
            value = self._values[at]
            if place in kept_scratch:
                self._held[at] = self._add(kept_scratch[place], Value(0, ()), node, "scratch")
            elif (held := self._unless_computed(node, place, sources)) is not None:
                self._held[at] = held
            elif self._flow.is_fused(node, at, value.content.size_in_bytes, sources):
                self._held[at], reads = sources, len(node.outputs) > 1
            else:
                self._held[at] = self._add_result(node, value, sources)
        for source in sources if reads else ():
            source.last = max(source.last, self._time)
        if scratch:
            self._add(scratch, Value(0, ()), node, "scratch")
        self._time += 1

    def close(self) -> list[Buffer]:
        for result in (x for at in self._flow.program.results for x in self._held[at]):
            result.last = self._time
        for made, sources in self._overwriting.items():
            spent = (x for x in sources if x.maker and x.last == made.first and x.size == made.size)
            if taken := next(spent, None):
                taken.last -= 1
        return self._buffers

    def _add(self, size: int, value: Value, node: Node, role: str = "activation") -> _Held:
        self._buffers.append(Buffer(size, value, node, self._time, self._time, role))
        return (self._buffers[-1],)

    def _add_lasting(self, value: Value, role: str) -> _Held:
        end = len(self._flow.order)
        self._buffers.append(Buffer(value.size_in_bytes, value, None, 0, end, role))
        return (self._buffers[-1],)

    def _unless_computed(self, node: Node, place: int, sources: _Held) -> _Held | None:
        """What an output holds if it is a weight, an input, a list, a view, or on the host."""
        op_type, value = node.operation.type, self._values[node.outputs[place]]
        size = value.content.size_in_bytes
        if op_type in _ROLES:
            return self._add_lasting(value.content, _ROLES[op_type])
        if op_type == "TensorListPushBack" and _are_invariant(self._held[node.inputs[1]]):
            return sources
        if op_type in _GROWS_LIST and value.held:
            count = max(value.length, 1) if node.place.loop else 1
            added = self._add(count * value.held.size_in_bytes, value.held, node)
            return self._held[node.inputs[0]] + added
        if op_type in schedule.VIEWS or (not size and value.held):
            return self._held[node.inputs[place]] if op_type == "IdentityN" else sources
        on_host = place in node.operation.host_outputs and not node.place.is_compiled
        if not size or value.data is not None or is_on_cpu(node) or on_host:
            return ()
        if op_type in schedule.VIEWS_IF_ALIKE:
            given = self._values[node.inputs[0]]
            if given[:1] == value[:1] and given.size_in_bytes == size:
                return self._held[node.inputs[0]]
        return None

    def _add_result(self, node: Node, value: Value, sources: _Held) -> _Held:
        op_type, size = node.operation.type, value.content.size_in_bytes
        held = self._add(size, value, node)
        if op_type == "MaxPoolGrad" and value.shape in self._rectified:
            # It scatters into zeros, which XLA writes along with a ReLU that compares with zeros
            # of that shape, and then copies.
            zeros, held = held, self._add(size, value, node)
            zeros[0].first = held[0].first = held[0].last = self._rectified[value.shape]
            return held
        if op_type == "Relu" and node.place.is_compiled:
            self._rectified.setdefault(value.shape, self._time)
        if schedule.may_overwrite(op_type) or (
            node.place.is_compiled and schedule.may_be_fused(op_type)
        ):
            self._overwriting[held[0]] = sources
        return held
