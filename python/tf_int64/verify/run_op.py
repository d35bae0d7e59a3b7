"""Runs a problem's op in TensorFlow."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import tensorflow as tf

from .. import _activation, _dlpack, _overlay, _release
from ..sim import launcher
from . import check, device
from .data import Pattern
from .job import Result, Status
from .problem import Case, Given, Problem, Variable


def _upload(value: Any, made: dict[Pattern, Any]) -> Any:
    if isinstance(value, list):
        return [_upload(item, made) for item in value]
    if isinstance(value, Variable):
        return tf.Variable(_upload(value.initial, {}))
    if isinstance(value, Given):
        return tf.constant(value.values.astype(tf.as_dtype(value.dtype).as_numpy_dtype))
    if not isinstance(value, Pattern):
        return value
    if value not in made:
        made[value] = _dlpack.tensorflow_empty(value.shape, tf.as_dtype(value.dtype))
        device.write(made[value], value, value.dtype)
    return made[value]


def _call(op: str, arguments: dict[str, Any], output: int) -> Any:
    variables = {name: v for name, v in arguments.items() if isinstance(v, tf.Variable)}
    handles = {name: variable.handle for name, variable in variables.items()}
    result = getattr(tf.raw_ops, op)(**(arguments | handles))
    if isinstance(result, list | tuple):
        return tf.nest.flatten(result)[output]
    return result if tf.is_tensor(result) else next(iter(variables.values())).read_value()


def _call_in_function(op: str, arguments: dict[str, Any], output: int) -> Any:
    result = _call(op, arguments, output)
    # A function returns int32 in host memory. The check reads only bits, and from the device.
    return tf.bitcast(result, tf.float32) if result.dtype == tf.int32 else result


def _launches() -> Counter[str] | None:
    """Launches so far by whose code they ran, where the simulator and the file's name can tell."""
    if not launcher.is_active() or _release.is_patched():
        return None
    counts: Counter[str] = Counter()
    for library, launches in launcher.launches_so_far().items():
        if Path(library) == _overlay.loaded():
            counts["overlay"] += launches
        elif Path(library).parent != Path(_activation.__file__).parent:
            counts["stock"] += launches
    return counts


def run(case: Case, problem: Problem, in_function: bool) -> Result:
    hook = _activation.hook()
    try:
        with tf.device("/GPU:0"):
            made: dict[Pattern, Any] = {}
            arguments = {name: _upload(value, made) for name, value in problem.arguments.items()}
            if hook:
                hook.start_trace()
            before = _launches()
            call = tf.function(_call_in_function, autograph=False) if in_function else _call
            output = call(case.op, arguments, problem.output)
            tf.test.experimental.sync_devices()
    except tf.errors.OpError as error:
        message = re.sub(r"(?s)^.*Detected at node.*?\n\n(?=\S)|\{\{.*?\}\} ", "", error.message)
        status: Status = "crashed" if isinstance(error, tf.errors.InternalError) else "refused"
        return Result(status, f"{type(error).__name__}: {' '.join(message.split())[:300]}")
    events = hook.take_trace() if hook else []
    after = _launches()
    own = next((event for event in events if event.op == case.op), None)
    cuts = [cut for event in events for cut in event.cuts]
    fault = check.find_error(problem, output, cuts, problem.dtype or case.dtype)
    plan, pieces = (own.kind, len(set(own.cuts))) if own else (None, 0)
    result = Result("wrong" if fault else "right", fault or "", plan, pieces)
    if before is not None and after is not None:
        result.overlay_launches = after["overlay"] - before["overlay"]
        result.stock_launches = after["stock"] - before["stock"]
    return result
