"""`python library_walk.py [GROUP[:NAME]...]`: walks the libraries' calls at over 2^31 elements.

It prints a line of JSON for each call. No large tensor is made. The calls run in a child process,
since some would fill the memory or take hours while they are traced.
"""

import json
import multiprocessing
import resource
import signal
import sys

import tensorflow as tf

import tf_int64
from library_calls import GROUPS
from tf_int64._fixes.shape_walk import walk

_SECONDS, _BYTES = 10, 5 << 30
#: From the best to the worst.
VERDICTS = "no form", "right", "raises", "unfinished", "wrong"


def _with_any_gradient(call):
    def run(*inputs):
        with tf.GradientTape() as tape:
            tape.watch([x for x in inputs if x.dtype.is_floating or x.dtype.is_complex])
            results = [y for y in tf.nest.flatten(call(*inputs)) if isinstance(y, tf.Tensor)]
        real = [y for y in results if y.dtype.is_floating or y.dtype.is_complex]
        try:
            gradients = tape.gradient(real, inputs) if real else []
        except LookupError:  # The op has none.
            gradients = []
        return results + [tf.convert_to_tensor(x) for x in gradients if x is not None]

    return run


def _walk(form, size, dynamic):
    """The verdict, and the error if there is one."""
    try:
        call, specs = form(size)
        walk(_with_any_gradient(call), specs, dynamic)
    except OverflowError as error:
        is_of_walk = "out of bounds" not in str(error)  # NumPy's, which the caller gets.
        return "wrong" if is_of_walk else "raises", error
    except Exception as error:
        return "raises", error
    return "right", ""


def _on_empty_batch(form):
    """A gradient must exist wherever the call itself takes an empty batch."""
    call, specs = form("small")
    batch = specs[0].shape[:1]
    shapes = [[0, *x.shape[1:]] if x.shape[:1] == batch else x.shape for x in specs]
    inputs = [tf.zeros(shape, x.dtype) for shape, x in zip(shapes, specs, strict=True)]
    try:
        call(*inputs)
    except Exception:
        return "right", ""
    try:
        _with_any_gradient(call)(*inputs)
    except Exception as error:
        return "raises", error
    return "right", ""


def _findings(forms):
    """Of the forms that the call takes when small, it walks the first, and the first long one."""
    found = {}
    for form in forms:
        try:
            specs = form("2^31")[1]
        except Exception:  # A constructor's parameter has no value, or it needs another package.
            break
        is_long = any(side >= 2**31 for spec in specs for side in spec.shape)
        kind = "long axis" if is_long else "large"
        if not specs or kind in found or _walk(form, "small", False)[0] != "right":
            continue
        found[kind] = _walk(form, "2^31", False)
        if is_long:  # A call with a long axis is traced for its exact shape.
            continue
        if _walk(form, "small", True)[0] == "right":
            found["unknown batch"] = _walk(form, "2^31", True)
        found["empty"] = _on_empty_batch(form)
    return found


def _report(group, name, found):
    verdict = max(["no form", *(verdict for verdict, _ in found.values())], key=VERDICTS.index)
    faults = {
        form: f"{kind}: {' '.join(str(error).split())[-300:]}"
        for form, (kind, error) in found.items()
        if kind != "right"
    }
    print(json.dumps({"group": group, "name": name, "verdict": verdict, **faults}), flush=True)


def _serve(calls, done):
    resource.setrlimit(resource.RLIMIT_DATA, (_BYTES, _BYTES))
    for group, name in calls[done.value :]:
        signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS)
        tf_int64._runtime.forget_counts()
        try:
            forms = GROUPS[group][name]()
        except (KeyError, ValueError, TypeError):  # A parameter has no value, or there are none.
            forms = []
        _report(group, name, _findings(forms))
        done.value += 1


def main(arguments):
    calls = [
        (group, name)
        for group, _, only in (argument.partition(":") for argument in arguments or GROUPS)
        for name in (only.split(",") if only else GROUPS[group])
    ]
    forks = multiprocessing.get_context("fork")
    done = forks.Value("i", 0)
    while done.value < len(calls):
        child = forks.Process(target=_serve, args=(calls, done))
        child.start()
        child.join()
        if child.exitcode:
            _report(*calls[done.value], {"large": ("unfinished", f"status {child.exitcode}")})
            done.value += 1


if __name__ == "__main__":
    main(sys.argv[1:])
