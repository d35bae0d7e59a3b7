"""What the commands need to know about this machine, and how they start a child on its GPU."""

import ctypes
import dataclasses
import os
import re
import signal
import sys

from tf_int64_sim import launcher

from . import _libraries, _overlay

_RUN_MODULE = """import sys
sys.path[:] = filter(None, sys.path)
import runpy
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)"""


def module_command(name: str) -> list[str]:
    """As `python -P -m`, which Python 3.10 lacks: no file in the current folder is imported."""
    return [sys.executable, "-c", _RUN_MODULE, name]


def is_simulated() -> bool:
    """Whether children run on the simulator: by the user's choice, or for want of a GPU."""
    if launcher.is_active():
        return True
    try:
        status: int = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError:
        return True
    return status != 0


def describe_target() -> str:
    return "the simulator" if is_simulated() else "the GPU"


def child_variables(*, stock: bool, threshold: int | None) -> dict[str, str]:
    """A tensor of more than `threshold` elements is treated as large."""
    environment = {"TF_CPP_MIN_LOG_LEVEL": "2", **os.environ, "TF_INT64_DISABLE": str(int(stock))}
    of_hook, of_patches = "TF_INT64_SPLIT_AT", "TF_GPU_MAX_32BIT_COUNT"
    for name in (of_hook, of_patches):
        environment.pop(name, None)
    if threshold:
        environment[of_patches if _overlay.uses_patches() else of_hook] = str(threshold)
    return environment


def child_environment(
    machine: launcher.Machine, *, stock: bool, threshold: int | None = None
) -> dict[str, str]:
    """The same, for a child that runs on the GPU or, without one, on `machine`."""
    environment = child_variables(stock=stock, threshold=threshold)
    if not is_simulated():
        return environment | {_libraries.EVEN_IF_DISABLED: "1"}
    if launcher.defers():  # The allocator below waits at each free, which would hide a race.
        return environment
    # Each tensor then has unmapped space around it, and the host holds only the live ones.
    environment["TF_GPU_ALLOCATOR"] = "cuda_malloc"
    if launcher.is_active():
        return environment
    environment.pop("CUDA_VISIBLE_DEVICES", None)
    # Stock TensorFlow gets the cuDNN under which it does best, and we get the stricter one.
    return launcher.environment(dataclasses.replace(machine, cudnn_takes_large=stock), environment)


def describe_death(status: int, log: str) -> str:
    """How a child ended, with the line of its log that best says why."""
    lines = log.strip().splitlines() or [""]
    fatal = r"^(F\d{4}|[-\d]+ [:.\d]+ F) "
    of_simulator = "tf-int64 sim: (fault|unsupported|out of memory: neither)"
    telling = re.compile(f"Check failed|Non-OK-status|{of_simulator}|{fatal}")
    line = next(filter(telling.search, lines), lines[-1])
    how = signal.Signals(-status).name if status < 0 else f"exit status {status}"
    if status == -signal.SIGKILL:
        return f"{how}, most likely because the host ran out of memory"
    message = re.sub(r"^([A-Z]\d{4}|[-\d]+ [:.\d]+ [A-Z]) [^]]*] ", "", line)
    return f"{how}: {message[:300]}"
