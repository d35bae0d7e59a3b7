"""Draws calls of an op: a case of `verify` in other types, with other attributes, or spoiled."""

import copy
import functools
import random
from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

from tf_int64 import _runtime
from tf_int64_verify.cases import CASES
from tf_int64_verify.command import runnable_cases
from tf_int64_verify.data import Pattern
from tf_int64_verify.problem import Given, Output, Reference, Variable

_SIZES = {"int": (8, 16, 32, 64), "uint": (8, 16, 32, 64), "float": (16, 32, 64)}
_NAMES = [f"{kind}{bits}" for kind, sizes in _SIZES.items() for bits in sizes]
TYPES = [tf.as_dtype(name) for name in [*_NAMES, "bool", "bfloat16", "complex64", "complex128"]]
THRESHOLDS = 20_000, 20_000, 6_000, 1_500
#: The inputs that have another name in Python.
RENAMED = {"reduction_indices": "axis", "split_dim": "axis", "t": "x", "e": "y"}


@dataclass
class Call:
    op: str
    #: An array, or a list of them, for each input.
    inputs: dict
    attributes: dict
    #: The inputs that are variables.
    variables: list
    threshold: int = 0
    changes: list = field(default_factory=list)

    def arrays(self):
        """Each input array, with the container that holds it, its key there and its name."""
        for name, value in self.inputs.items():
            holder, keys = (
                (value, range(len(value))) if isinstance(value, list) else (self.inputs, [name])
            )
            yield from ((holder, key, name) for key in keys)

    def __str__(self):
        inputs = [
            f"{name}={x.dtype}{list(x.shape)}{x.tolist() if x.size <= 8 else ''}"
            for holder, key, name in self.arrays()
            for x in [holder[key]]
        ]
        attributes = [f"{name}={getattr(x, 'name', x)}" for name, x in self.attributes.items()]
        return f"{self.op}({', '.join(inputs + attributes)}) at {self.threshold}: {self.changes}"


@functools.cache
def case_names():
    """The cases whose op has a plan and can be called eagerly, on tensors and variables."""

    def is_eager(case):
        problem = case.problem("small")
        special = any(isinstance(x, Output | Reference) for x in problem.arguments.values())
        return not (special or problem.program or problem.reader or case.op.startswith("_"))

    kinds, first = _runtime.kinds(), {}
    for case in runnable_cases():
        if kinds[case.op] != "pass" and is_eager(case):
            first.setdefault((case.op, case.variant), case.name)
    return sorted(first.values())


def _python_name(op, name):
    return "condition" if op == "Where" else RENAMED.get(name, name)


def _array(value, dtype):
    if isinstance(value, Variable):
        value = value.initial
    if isinstance(value, Pattern):
        value = Given(value.at(*np.indices(value.shape, sparse=True)), value.dtype)
    if isinstance(value, Given):
        return np.asarray(value.values).astype(tf.as_dtype(value.dtype).as_numpy_dtype)
    with tf.device("/CPU:0"):
        return np.asarray(tf.convert_to_tensor(value, dtype_hint=dtype))


@functools.lru_cache(1)
def _call_of(name):
    case = CASES[name]
    definition, arguments = op_def_registry.get(case.op), dict(case.problem("small").arguments)
    variables = [name for name, value in arguments.items() if isinstance(value, Variable)]
    inputs, types = {}, {}
    for x in definition.input_arg:
        key = x.name if x.name in arguments else _python_name(case.op, x.name)
        value, dtype = arguments.pop(key), tf.as_dtype(x.type) if x.type else None
        if x.number_attr or x.type_list_attr:
            inputs[key] = [_array(item, dtype) for item in value]
        else:
            inputs[key] = _array(value, dtype or types.get(x.type_attr))
            types.setdefault(x.type_attr, tf.as_dtype(inputs[key].dtype))
    return Call(case.op, inputs, arguments, variables)


def _retype(call, draw):
    """Gives the op the types of one of its GPU kernels."""
    definition = op_def_registry.get(call.op)
    registered = kernels.get_registered_kernels_for_op(call.op).kernel
    kernel = draw.choice(sorted((k for k in registered if k.device_type == "GPU"), key=str))
    allowed = {x.name: x.allowed_values for x in definition.attr if x.type == "type"}
    allowed |= {x.name: x.allowed_values for x in kernel.constraint if x.name in allowed}
    of_input = dict(zip(call.inputs, (x.type_attr for x in definition.input_arg), strict=True))
    decided = set(of_input.values())
    of_input |= dict.fromkeys(call.variables, "T" if "T" in allowed else "dtype")
    for attribute, values in allowed.items():
        choices = [
            x for x in TYPES if x.as_datatype_enum in values.list.type or not values.list.type
        ]
        if not choices:
            continue
        dtype = draw.choice(choices)
        if attribute not in decided:
            call.attributes[attribute] = dtype
        for holder, key, name in call.arrays():
            if of_input[name] == attribute:
                holder[key] = _converted(holder[key], dtype)
    return "other types"


def _converted(values, dtype):
    if dtype.is_complex and values.dtype.kind != "c":
        values = values.astype(float) + 1j * np.flip(values).astype(float)
    elif not dtype.is_complex and values.dtype.kind == "c":
        values = values.real
    if dtype.is_integer and values.dtype.kind not in "iub":
        values = values.astype(float).astype(np.int64)
    return np.asarray(values).astype(dtype.as_numpy_dtype)


def _change_attribute(call, draw):
    definition = op_def_registry.get(call.op)
    counts = {x.number_attr for x in definition.input_arg}
    kinds = "bool", "int", "float", "string", "list(int)"
    free = [x for x in definition.attr if x.type in kinds and x.name not in counts]
    free = [x for x in free if x.type != "string" or x.allowed_values.list.s]
    if not free:
        return None
    chosen = draw.choice(free)
    default = chosen.default_value
    if chosen.type == "bool":
        value = not call.attributes.get(chosen.name, default.b)
    elif chosen.type == "string":
        value = draw.choice(chosen.allowed_values.list.s).decode()
    elif chosen.type == "float":
        value = draw.choice([0.0, -1.0, 0.25, 3.0])
    elif chosen.type == "int":
        value = _near(call.attributes.get(chosen.name, default.i), draw)
    else:
        value = list(call.attributes.get(chosen.name, default.list.i)) or [0]
        at = draw.randrange(len(value))
        value[at] = _near(value[at], draw)
    call.attributes[chosen.name] = value
    return f"{chosen.name}={value}"


def _near(value, draw):
    return draw.choice([-1, 0, 1, value + 1, value - 1, -value, 2 * value + 3])


def _move_channels(call, draw):
    """The same call with its channels first."""
    layout = next((x for x in op_def_registry.get(call.op).attr if x.name == "data_format"), None)
    old = call.attributes.get("data_format", layout and layout.default_value.s.decode())
    if old not in ("NHWC", "NDHWC"):
        return None
    rank = len(old)
    order = [0, rank - 1, *range(1, rank - 1)]
    call.attributes["data_format"] = "".join(old[axis] for axis in order)
    for name in {"ksize", "strides", "dilations"} & set(call.attributes):
        call.attributes[name] = [call.attributes[name][axis] for axis in order]
    for holder, key, name in call.arrays():
        x = holder[key]
        if x.ndim == rank and name != "filter":
            holder[key] = x.transpose(order)
        elif x.shape == (rank,) and x.dtype.kind == "i" and name != "filter_sizes":
            holder[key] = x[order]
    return "channels first"


def _spoil_values(call, draw):
    """Plants special numbers, or indices and sizes that may be out of range."""
    holder, key, name = draw.choice(list(call.arrays()))
    x = holder[key] = np.array(holder[key], order="C")
    if not x.size or x.dtype == bool:
        return None
    places = [
        draw.choice([0, x.size - 1, draw.randrange(x.size)]) for _ in range(1 + x.size // 9000)
    ]
    if x.dtype.kind in "iu":
        value = _near(int(draw.choice([x.flat[places[0]], x.max()])), draw)
    else:
        value = draw.choice([np.nan, np.nan, np.inf, -np.inf, -0.0])
    x.flat[places] = np.array(value % 2**64 if x.dtype == np.uint64 else value).astype(x.dtype)
    return f"{name} has {value} at {places}"


def _spoil_shape(call, draw):
    holder, key, name = draw.choice(list(call.arrays()))
    shape = list(holder[key].shape)
    at = draw.randrange(len(shape)) if shape else 0
    resized = [
        [*shape[:at], max(size, 0), *shape[at + 1 :]] for size in (1, sum(shape[at:][:1]) + 1)
    ]
    shapes = [*resized, [], [1, *shape], [*shape, 1], shape[:at] + shape[at + 1 :], shape[::-1]]
    holder[key] = np.resize(holder[key], draw.choice(shapes))
    return f"{name} reshaped from {shape}"


def _other_shapes(x):
    shapes = dict.fromkeys([(), (1,), (x.size,), (x.size + 1,), (x.size, 1)])
    return [shape for shape in shapes if shape != x.shape]


def reshapings(name):
    """A seed for each other shape of each of the case's sizes, axes and scalars."""
    inputs = _call_of(name).inputs.items()
    few = [(key, x) for key, x in inputs if not isinstance(x, list) and x.size <= 20]
    return [[key, shape] for key, x in few for shape in _other_shapes(x)]


def draw_call(name, seed):
    """`seed` is a number, or one of `reshapings`."""
    draw, call = random.Random(f"{name} {seed}"), copy.deepcopy(_call_of(name))
    if not isinstance(seed, int):
        key, shape = seed
        call.inputs[key], call.threshold = np.resize(call.inputs[key], shape), THRESHOLDS[0]
        return call
    chances = {_retype: 0.6, _move_channels: 0.3, _change_attribute: 0.4}
    chances |= {_spoil_values: 0.5, _spoil_shape: 0.3}
    changes = [change(call, draw) for change, chance in chances.items() if draw.random() < chance]
    call.changes = list(filter(None, changes))
    call.threshold = draw.choice(THRESHOLDS)
    return call
