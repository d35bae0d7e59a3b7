"""The empty variants of a case."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..data import Pattern, Shape
from ..problem import Given, Output, Problem, Reference, Variable
from ..registry import Case

#: Arguments that are lists of sizes.
_SHAPES = {"shape", "dims", "size", "input_sizes", "filter_sizes", "orig_input_shape"}
_SHAPES |= {"output_shape", "dense_shape", "a_shape", "image_size", "element_shape"}
#: Their axes are not the images', though they are as many.
_FILTERS = {"filter", "filter_sizes"}
#: The sizes that an argument of this name has after a change.
Change = Callable[[str, Shape], Shape]


def _changed(name: str, value: Any, change: Change) -> Any:
    if isinstance(value, Pattern | Given):
        is_given = isinstance(value, Given)
        shape = change(name, value.values.shape if isinstance(value, Given) else value.shape)
        if 0 in shape:
            return Given(np.zeros(shape), value.dtype)
        if is_given and name in _SHAPES and isinstance(value, Given) and value.values.ndim == 1:
            return Given(np.array(change(name, tuple(value.values))), value.dtype)
        return (
            value if isinstance(value, Given) else Given(value.at(*np.indices(shape)), value.dtype)
        )
    if isinstance(value, Variable | Reference):
        return type(value)(_changed(name, value.initial, change))
    if isinstance(value, Output):
        return dataclasses.replace(value, arguments=_all_changed(value.arguments, change))
    if not isinstance(value, list):
        return value
    if name in _SHAPES and not any(isinstance(item, bool) for item in value):
        return list(change(name, tuple(value)))
    return [_changed(name, item, change) for item in value]


def _all_changed(arguments: dict[str, Any], change: Change) -> dict[str, Any]:
    return {name: _changed(name, value, change) for name, value in arguments.items()}


def _changes(shapes: list[tuple[str, Shape]]) -> Iterator[Change]:
    """All axes of one size go to 0, or one axis of all tensors that have the most axes."""

    def of_size(size: int) -> Change:
        return lambda _, shape: tuple(0 if side == size else side for side in shape)

    def of_axis(axis: int) -> Change:
        return lambda name, shape: (
            (*shape[:axis], 0, *shape[axis + 1 :])
            if len(shape) == rank and name not in _FILTERS
            else shape
        )

    rank = max((len(shape) for _, shape in shapes), default=0)
    yield from map(of_size, sorted({side for _, shape in shapes for side in shape if side > 1}))
    yield from map(of_axis, range(rank))


def variants(case: Case) -> dict[str, Problem]:
    """By a description of what is empty. The first, named "", is the case itself."""
    problem = case.problem("small")
    shapes: list[tuple[str, Shape]] = []

    def note(name: str, shape: Shape) -> Shape:
        shapes.append((name, shape))
        return shape

    found = {"": dataclasses.replace(problem, arguments=_all_changed(problem.arguments, note))}
    for change in _changes(shapes):
        changed = [
            (name, change(name, shape)) for name, shape in shapes if change(name, shape) != shape
        ]
        label = ", ".join(f"{name} [{','.join(map(str, shape))}]" for name, shape in changed)
        reader = _changed("", problem.reader, change)
        arguments = _all_changed(problem.arguments, change)
        found.setdefault(label, dataclasses.replace(problem, arguments=arguments, reader=reader))
    return found
