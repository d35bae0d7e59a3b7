"""Runs a problem's op in TensorFlow."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import tensorflow as tf
from tensorflow.python.framework import op_def_library, op_def_registry

from tf_int64 import _activation, _dlpack, _overlay
from tf_int64_sim import launcher

from . import check, device, programs
from .data import Pattern
from .job import NO_XLA_KERNEL, Mode, Result, Status
from .problem import Given, Output, Problem, Reference, Variable
from .registry import Case

#: Puts a pattern into a new tensor of a type.
Writer = Callable[[Any, Pattern, str], None]


def _upload(value: Any, made: dict[Pattern, Any], write: Writer) -> Any:
    if isinstance(value, list):
        return [_upload(item, made, write) for item in value]
    if isinstance(value, Output):
        arguments = {name: _upload(x, made, write) for name, x in value.arguments.items()}
        return lambda: _call(value.op, _made(arguments))[value.index]
    if isinstance(value, Variable | Reference):
        return tf.Variable(_upload(value.initial, {}, write))
    if isinstance(value, Given):
        return tf.constant(value.values.astype(tf.as_dtype(value.dtype).as_numpy_dtype))
    if not isinstance(value, Pattern):
        return value
    if value not in made:
        made[value] = _dlpack.tensorflow_empty(value.shape, tf.as_dtype(value.dtype))
        write(made[value], value, value.dtype)
    return made[value]


def _made(arguments: dict[str, Any]) -> dict[str, Any]:
    """Runs the ops whose outputs are among the arguments."""
    return {name: value() if callable(value) else value for name, value in arguments.items()}


def upload(problem: Problem, mode: Mode, write: Writer = device.write) -> dict[str, Any]:
    """XLA takes no list as an argument, so there other ops are left to run in the function."""
    made: dict[Pattern, Any] = {}
    arguments = {name: _upload(value, made, write) for name, value in problem.arguments.items()}
    return arguments if mode == "xla" else _made(arguments)


def _defaults(op: str) -> dict[str, None]:
    """None, which stands for its default, for each attribute that the inputs don't decide."""
    definition = op_def_registry.get(op)
    decided = {name for x in definition.input_arg for name in (x.type_attr, x.number_attr)}
    optional = [x.name for x in definition.attr if x.HasField("default_value")]
    return dict.fromkeys(name for name in optional if name not in decided)


def apply(op: str, arguments: dict[str, Any]) -> list[Any]:
    """The op's outputs."""
    if op.startswith("_"):
        outputs = op_def_library.apply_op(op, name=op.lstrip("_"), **_defaults(op) | arguments)
    else:
        outputs = getattr(tf.raw_ops, op)(**arguments)
    return [output for output in tf.nest.flatten(outputs) if tf.is_tensor(output)]


def _call(op: str, arguments: dict[str, Any]) -> list[Any]:
    """The op's outputs or, if it has none, the values of its variables."""
    variables = {name: v for name, v in arguments.items() if isinstance(v, tf.Variable)}
    outputs = apply(op, arguments | {name: variable.handle for name, variable in variables.items()})
    return outputs or [variable.read_value() for variable in variables.values()]


def _reference(variable: tf.Variable, name: str) -> Any:
    made = tf.raw_ops.TemporaryVariable(shape=variable.shape, dtype=variable.dtype, var_name=name)
    return tf.raw_ops.Assign(ref=made, value=variable.read_value())


def _result(op: str, problem: Problem, arguments: dict[str, Any]) -> Any:
    arguments = _made(arguments)
    # A call that fails leaves its temporary variables behind, so each has a name of its own.
    names = {
        k: uuid4().hex for k, value in problem.arguments.items() if isinstance(value, Reference)
    }
    references = {name: _reference(arguments[name], unique) for name, unique in names.items()}
    if problem.program:
        return getattr(programs, problem.program[0])(*problem.program[1:], *arguments.values())
    result = _call(op, arguments | references)[problem.output]
    if names:
        with tf.control_dependencies([result]):
            destroy = tf.raw_ops.DestroyTemporaryVariable
            values = [destroy(ref=ref, var_name=names[name]) for name, ref in references.items()]
        with tf.control_dependencies(values):
            result = tf.identity(values[0])
    if problem.reader:
        result = _call(problem.reader.op, {"input_handle": result, **problem.reader.arguments})[0]
    # A function returns int32 in host memory. The check reads only bits, and from the device.
    in_function = not tf.executing_eagerly()
    return tf.bitcast(result, tf.float32) if in_function and result.dtype == tf.int32 else result


def call(op: str, problem: Problem, arguments: dict[str, Any], mode: Mode) -> Any:
    """The checked tensor. Private ops and reference variables exist only in a graph."""
    has_references = any(isinstance(x, Reference) for x in problem.arguments.values())
    result = partial(_result, op, problem)
    if mode != "eager" or has_references or problem.program or op.startswith("_"):
        result = tf.function(result, autograph=False, jit_compile=mode == "xla" or None)
    return result(arguments)


def describe(error: Exception) -> str:
    message = getattr(error, "message", str(error))
    message = re.sub(r"(?s)^.*Detected at node.*?\n\n(?=\S)|\{\{.*?\}\} ", "", message)
    return f"{type(error).__name__}: {' '.join(message.split())[:300]}"


def is_beyond_xla(message: str) -> bool:
    """Whether XLA lacks the op, or this form of it, at any size."""
    lacks = "Detected unsupported operations|not (yet )?implemented"
    return bool(re.search(f"{lacks}|XLA (does not support|compilation requires)", message))


def _launches() -> Counter[str] | None:
    """Launches so far by whose code they ran, where the simulator and the file's name can tell."""
    if not launcher.is_active() or _overlay.is_built_in():
        return None
    counts: Counter[str] = Counter()
    for origin, launches in launcher.launches_so_far().items():
        if Path(origin) == _overlay.loaded():
            counts["overlay"] += launches
        elif Path(origin).parent != Path(_activation.__file__).parent:
            counts["stock"] += launches
    return counts


def failure(error: Exception) -> Result:
    status: Status = "crashed" if isinstance(error, tf.errors.InternalError) else "refused"
    return Result(status, describe(error))


def verdict(op: str, fault: str | None, events: list[Any]) -> Result:
    """`events` are the large calls in the hook's trace."""
    own = next((event for event in events if event.op == op), None)
    plan, pieces = (own.kind, len(set(own.cuts))) if own else (None, 0)
    return Result("wrong" if fault else "right", fault or "", plan, pieces)


def run(case: Case, problem: Problem, mode: Mode) -> Result:
    hook = _activation.hook()
    try:
        with tf.device("/GPU:0"):
            arguments = upload(problem, mode)
            if hook:
                hook.start_trace()
            before = _launches()
            output = call(case.op, problem, arguments, mode)
            tf.test.experimental.sync_devices()
    except tf.errors.OpError as error:
        return Result("skipped", NO_XLA_KERNEL) if is_beyond_xla(error.message) else failure(error)
    events = hook.take_trace() if hook else []
    after = _launches()
    cuts = [cut for event in events for cut in event.cuts]
    fault = check.find_error(problem, output, cuts, problem.dtype or case.dtype)
    result = verdict(case.op, fault, events)
    if before is not None and after is not None:
        result.overlay_launches = after["overlay"] - before["overlay"]
        result.stock_launches = after["stock"] - before["stock"]
    return result
