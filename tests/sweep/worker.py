"""Judges the drawn calls that its input names. It says what it is running, in case that crashes."""

import faulthandler
import json
import os
import re
import sys
import warnings
from dataclasses import dataclass, field, replace

import numpy as np
import tensorflow as tf

from on_device import TOLERANCE, assert_close, split_at
from sweep.calls import draw_call

SECONDS_FOR_A_CALL = 120
#: Their numbers differ from call to call, or from the whole call's.
RANDOM = r"Random(?!GammaGrad)\w+|Stateful\w+|(Parameterized)?TruncatedNormal|Multinomial"
#: The outputs that count, where the others are the kernel's own reserve.
RESULTS = {r"CudnnRNNV3": 3, r"FusedBatchNorm(Grad)?(V\d)?": 3}


@dataclass
class Outcome:
    outputs: list = field(default_factory=list)
    error: str = ""
    message: str = ""
    changed_input: str = ""

    def __str__(self):
        return f"{self.error}: {self.message}" if self.error else "a result"


def say(**fields):
    print(json.dumps(fields), flush=True)


def observe(call, device):
    """The outputs, then the variables."""
    with tf.device(device):
        given = tf.nest.map_structure(lambda x: tf.identity(tf.constant(x.copy())), call.inputs)
        held = {name: tf.Variable(given.pop(name)) for name in call.variables}
        handles = {name: variable.handle for name, variable in held.items()}
        try:
            outputs = getattr(tf.raw_ops, call.op)(**given, **handles, **call.attributes)
            outcome = Outcome([x for x in tf.nest.flatten(outputs) if x is not None])
        except (tf.errors.OpError, TypeError, ValueError) as error:
            message = re.sub(r"\{\{.*?\}\} ", "", getattr(error, "message", str(error)))
            outcome = Outcome(error=type(error).__name__, message=message[:200])
    count = next((n for ops, n in RESULTS.items() if re.fullmatch(ops, call.op)), None)
    outcome.outputs = [np.asarray(x.numpy()) for x in [*outcome.outputs[:count], *held.values()]]
    for name, value in given.items():
        pairs = zip(tf.nest.flatten(value), tf.nest.flatten(call.inputs[name]), strict=True)
        if any(np.asarray(now.numpy()).tobytes() != before.tobytes() for now, before in pairs):
            outcome.changed_input = name
    return outcome


def has_nan(call):
    return any((x != x).any() for x in tf.nest.flatten(call.inputs))


def difference(call, got, expected):
    if call.op in ("Max", "Min") and call.inputs["input"].itemsize == 2 and has_nan(call):
        return None  # Whether stock notices a NaN in 16 bits depends on its place.
    # A float32 result of a 16-bit input has that input's rounding.
    names = [x.dtype.name for x in tf.nest.flatten(call.inputs)]
    for index, (ours, right) in enumerate(zip(got.outputs, expected.outputs, strict=True)):
        if re.fullmatch(RANDOM, call.op) and ours.shape == right.shape:
            continue
        if "FFT" in call.op:  # Whether infinities give NaN depends on the order of the sums.
            ours, right = (np.where(np.isfinite(x), x, np.nan) for x in (ours, right))
        tolerance = max(TOLERANCE.get(name, 0) for name in [right.real.dtype.name, *names])
        try:
            assert_close(ours, right, tolerance)
        except AssertionError as error:
            return f"output {index} differs: {' '.join(str(error).split())[:300]}"
    return None


def agrees_in_float32(call, got):
    """A plan may run the float32 kernel for float16, and so round less than stock does."""

    def widen(x):
        return x.astype(np.float32) if x.dtype == np.float16 else x

    wide = observe(replace(call, inputs=tf.nest.map_structure(widen, call.inputs)), "/GPU:0")
    if got.error or wide.error:
        return False
    wide.outputs = [x.astype(y.dtype) for x, y in zip(wide.outputs, got.outputs, strict=True)]
    return not difference(call, got, wide)


def judge(call):
    """A verdict, and what is wrong if that is "fault"."""
    say(running="stock")
    stock = observe(call, "/GPU:0")
    if stock.error in ("InternalError", "UnknownError"):
        return "stock breaks", str(stock)
    say(running="plan")
    with split_at(call.threshold) as events:
        got = observe(call, "/GPU:0")
    if got.changed_input and not stock.changed_input:
        return "fault", f"the plan changed {got.changed_input}"
    if got.error != stock.error:
        fault = f"the plan gives {got}; stock gives {stock}"
    elif not (fault := difference(call, got, stock)):
        return "same error" if got.error else "same result" if events else "no plan needed", ""

    # A stock GPU kernel skips some checks that the CPU's makes, and rounds more in some sums.
    say(running="CPU", fault=fault, plan_rejects=got.error == "InvalidArgumentError")
    cpu = observe(call, "/CPU:0")
    if not stock.error and got.error == cpu.error and (got.error or not difference(call, got, cpu)):
        return "as on the CPU", ""
    if not stock.error and agrees_in_float32(call, got):
        return "as in float32", ""
    return "fault", f"{fault}; the CPU gives {cpu}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # LAPACK prints its complaints on standard output.
    sys.stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        faulthandler.dump_traceback_later(SECONDS_FOR_A_CALL, exit=True)
        drawn = draw_call(*json.loads(line))
        say(call=str(drawn))
        verdict, detail = judge(drawn)
        say(verdict=verdict, detail=detail)
        faulthandler.cancel_dump_traceback_later()
