"""A GraphDef as one flat list of ops.

Functions are inlined, a loop's body once and a conditional's branches all. An op that repeats an
earlier one is left out, as Grappler and XLA leave it out.
"""

import graphlib
import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .operations import Operation, operation_of
from .report import CheckError

#: With -1 for a side that is not known, and None if the rank is not.
Shape = tuple[int, ...] | None

#: The result of one branch or another; and what a loop leaves, from its body's and its own input.
EITHER, AFTER_LOOP = Operation("Either"), Operation("AfterLoop")
MOST_OPS = 500_000
_CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
_LOOPS = {"While", "StatelessWhile"}
_CHOICES = {"If", "StatelessIf", "Case", "StatelessCase"}


@dataclass(frozen=True)
class Place:
    """What a node takes from the calls around it."""

    scope: str = ""
    is_compiled: bool = False
    is_on_cpu: bool = False
    #: Whether it is in a branch or a loop, and so may not run.
    is_conditional: bool = False
    #: The inputs of the innermost loop.
    loop: tuple[int, ...] = ()


@dataclass(slots=True)
class Node:
    """Tensors and nodes are named by their numbers."""

    operation: Operation
    name: str
    inputs: tuple[int, ...]
    outputs: range
    place: Place
    after: tuple[int, ...] = ()
    #: The Keras layer's path, or else the name scope.
    layer: str = ""
    is_backward: bool = False


@dataclass
class Program:
    nodes: list[Node] = field(default_factory=list)
    #: What Python knew of each tensor's shape as it traced, which may be more than its op tells.
    traced_shapes: list[Shape] = field(default_factory=list)
    #: The first tensors are the arguments. The values of those that it has captured follow.
    captured: list[Any] = field(default_factory=list)
    results: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def with_xla(self, is_compiled: bool) -> "Program":
        nodes = [replace(x, place=replace(x.place, is_compiled=is_compiled)) for x in self.nodes]
        return replace(self, nodes=nodes)


def shape_of(proto: Any) -> Shape:
    return None if proto.unknown_rank else tuple(side.size for side in proto.dim)


def _node_of(reference: str) -> str:
    return reference.lstrip("^").partition(":")[0]


def _needed(nodes: Mapping[str, Any], ends: Iterable[str], given: Mapping[str, Any]) -> list[str]:
    """The nodes that lead to `ends`, each after its inputs."""
    inputs, left = {}, list(map(_node_of, ends))
    while left:
        if (name := left.pop()) not in inputs and name not in given:
            inputs[name] = [_node_of(reference) for reference in nodes[name].input]
            left += inputs[name]
    try:
        graphlib.TopologicalSorter(inputs).prepare()
    except graphlib.CycleError:
        raise CheckError("it has a TensorFlow 1 loop, which the check can't follow") from None
    # The order of the file is that of the program, where it allows one.
    order: dict[str, None] = {}
    left = [name for name in reversed(list(nodes)) if name in inputs]
    while left:
        waiting = [x for x in inputs[left[-1]] if x not in order and x not in given]
        left += waiting
        if not waiting:
            order[left.pop()] = None
    return list(order)


class _Flattener:
    def __init__(self, graph_def: Any, arguments: int) -> None:
        self._functions = {x.signature.name: x for x in graph_def.library.function}
        self._earlier: dict[tuple[Any, ...], Node] = {}
        self._visits = 0
        self.program = Program(traced_shapes=[None] * arguments)

    def body(self, body: Any, given: dict[str, int], fetches: list[str], place: Place) -> list[int]:
        nodes = {node.name: node for node in body}
        made: dict[str, tuple[list[int], tuple[str, ...], int]] = {}

        def tensor(reference: str) -> int:
            """A graph names an output `node:1`, and a function `node:argument:1`."""
            name, *parts = reference.split(":")
            if name in given:
                return given[name]
            outputs, names, _ = made[name]
            first = names.index(parts[0]) if len(parts) == 2 and names else 0
            return outputs[first + int(parts[-1]) if parts else 0]

        for name in _needed(nodes, fetches, given):
            if (visits := self._visits + 1) > MOST_OPS:
                raise CheckError(f"it has more than {MOST_OPS:,} ops, which is the check's limit")
            self._visits, node = visits, nodes[name]
            inputs = tuple(tensor(x) for x in node.input if x[0] != "^")
            after = tuple(made[x[1:]][2] for x in node.input if x[0] == "^" and x[1:] in made)
            path = name if name.startswith(place.scope) else posixpath.join(place.scope, name)
            own = replace(place, is_on_cpu=True) if "CPU" in node.device.upper() else place
            outputs, names = self._node(node, path, inputs, after, own)
            made[name] = outputs, names, len(self.program.nodes) - 1
            if "_output_shapes" in node.attr:
                for at, shape in zip(outputs, node.attr["_output_shapes"].list.shape, strict=False):
                    self.program.traced_shapes[at] = self.program.traced_shapes[at] or shape_of(
                        shape
                    )
        return [tensor(x) for x in fetches if x[0] != "^"]

    def _call(self, name: str, inputs: Iterable[int], path: str, place: Place) -> list[int]:
        function = self._functions[name]
        signature = function.signature
        given = {x.name: tensor for x, tensor in zip(signature.input_arg, inputs, strict=True)}
        fetches = [function.ret[x.name] for x in signature.output_arg]
        fetches += [f"^{node}" for node in function.control_ret.values()]
        is_compiled = place.is_compiled or function.attr["_XlaMustCompile"].b
        inside = replace(place, scope=posixpath.dirname(path), is_compiled=is_compiled)
        return self.body(function.node_def, given, fetches, inside)

    def _add(
        self,
        operation: Operation,
        path: str,
        inputs: tuple[int, ...],
        place: Place,
        after: tuple[int, ...] = (),
    ) -> list[int]:
        key = operation, inputs, place.is_compiled, place.is_on_cpu, place.loop
        if key in self._earlier:
            return list(self._earlier[key].outputs)
        shapes = self.program.traced_shapes
        count = len(operation.output_types) if operation.node else 1
        node = Node(operation, path, inputs, range(len(shapes), len(shapes) + count), place, after)
        shapes += [None] * count
        self.program.nodes.append(node)
        if not (operation.is_stateful or operation.type in ("Placeholder", "NoOp")):
            self._earlier[key] = node
        return list(node.outputs)

    def _node(
        self, node: Any, path: str, inputs: tuple[int, ...], after: tuple[int, ...], place: Place
    ) -> tuple[list[int], tuple[str, ...]]:
        """Its outputs, and unless it is a call the argument that each belongs to."""
        attributes = node.attr
        if node.op in _CALLS or node.op in self._functions:
            name = attributes["f"].func.name if node.op in _CALLS else node.op
            return self._call(name, inputs, path, place), ()
        if node.op in _LOOPS:
            inside = replace(place, is_conditional=True, loop=inputs)
            ends = self._call(attributes["body"].func.name, inputs, path, inside)
            pairs = zip(ends, inputs, strict=True)
            return [
                x if x == y else self._add(AFTER_LOOP, path, (x, y), place)[0] for x, y in pairs
            ], ()
        if node.op in _CHOICES:
            branches = [
                attributes[x].func for x in ("then_branch", "else_branch") if x in attributes
            ]
            inside = replace(place, is_conditional=True)
            results = [
                self._call(x.name, inputs[1:], path, inside)
                for x in branches or attributes["branches"].list.func
            ]
            return [
                self._add(EITHER, path, each, place)[0] for each in zip(*results, strict=True)
            ], ()
        operation = operation_of(node)
        return self._add(operation, path, inputs, place, after), operation.output_names


def flatten(
    graph_def: Any, arguments: list[str], fetches: list[str], is_compiled: bool = False
) -> Program:
    """`arguments` name placeholders. A fetch that starts with ^ runs, but is no result."""
    flattener = _Flattener(graph_def, len(arguments))
    given = {_node_of(name): at for at, name in enumerate(arguments)}
    results = flattener.body(graph_def.node, given, fetches, Place(is_compiled=is_compiled))
    return replace(flattener.program, results=results)
