"""The doctor's child process: imports the package as a program does, and tries each GPU.

It prints all that it has found as a line of JSON before each trial, which may end the process, and
once more at its end.
"""

import importlib.util
import json
import os
from typing import Any

import tensorflow as tf

from .. import _activation, _overlay
from . import trials


def _activate() -> dict[str, Any]:
    found: dict[str, Any] = {"is_built_with_cuda": tf.test.is_built_with_cuda(), "error": None}
    os.environ["TF_INT64_DISABLE"] = "0"
    for name in ("TF_INT64_SPLIT_AT", "TF_GPU_MAX_32BIT_COUNT"):
        os.environ[name] = str(trials.THRESHOLD)
    try:
        _activation.activate()
        for name in filter(importlib.util.find_spec, ("keras", "tf_keras")):
            importlib.import_module(name)
    except ImportError as error:
        found["error"] = str(error)
    found["gpus"] = len(tf.config.list_physical_devices("GPU"))
    routes = {
        "overlay": _overlay.loaded(),
        "patched build": _overlay.is_built_in(),
        "hook": _activation.hook(),
    }
    found["route"] = next((name for name, is_there in routes.items() if is_there), None)
    return found


def _first_fault(found: dict[str, Any]) -> str | None:
    tf.config.set_soft_device_placement(False)
    # A patched kernel runs whole, and leaves nothing in the hook's trace.
    tracer = _activation.hook() if found["route"] == "hook" else None
    for index in range(found["gpus"]):
        for trial in trials.TRIALS:
            title = f"A test {trial.name} on GPU {index}"
            print(json.dumps(found | {"running": title}), flush=True)
            if fault := trial.fault(f"/GPU:{index}", tracer):
                return f"{title} {fault}"
    return None


def main() -> None:
    found = _activate()
    found["fault"] = _first_fault(found) if found["route"] else None
    print(json.dumps(found))


if __name__ == "__main__":
    main()
