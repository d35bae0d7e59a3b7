"""Runs commands and scripts in processes of their own."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tf_int64_sim import launcher

COMMAND = str(Path(sys.executable).with_name("tf-int64"))
TESTS = Path(__file__).parent
_MODULES = os.pathsep.join([str(TESTS), str(TESTS.parent / "examples")])
_HOST = os.environ["TF_INT64_TEST_HOST"]

#: Put before a command, this gives it the GPU, or else the simulator.
ON_GPU = (COMMAND, "sim", "--memory=4", "--") if launcher.is_active() else ()

needs_no_gpu = pytest.mark.skipif(not launcher.is_active(), reason="this machine has a GPU")


def host_environment():
    """As a user has it: outside the simulator that the tests may be on."""
    return json.loads(_HOST)


def run(*command, check=True, **variables):
    environment = host_environment() | {"PYTHONPATH": _MODULES, **variables}
    child = subprocess.run(
        list(map(str, command)), env=environment, capture_output=True, text=True, timeout=1800
    )
    if check:
        assert child.returncode == 0, child.stdout[-3000:] + child.stderr[-3000:]
    return child


def python(script):
    return sys.executable, "-c", textwrap.dedent(script)


def simulate(script, *options, **keywords):
    return run(COMMAND, "sim", "--memory=4", *options, "--", *python(script), **keywords)


def evaluate(expression, *options, check=True):
    """Runs an expression in the terms of `raw_cuda`."""
    command = COMMAND, "sim", "--gpus=2", "--memory=2", *options, "--", sys.executable
    return run(*command, "-m", "raw_cuda", expression, check=check)


def without_kernels(script, **variables):
    """Runs `script` on a whole simulated card that runs no kernel."""
    machine = launcher.Machine(kernels="skip")
    return run(*python(script), **launcher.environment(machine, host_environment() | variables))


def on_gpu(script, *simulator_options, **keywords):
    """Runs `script` on the GPU, or on the simulator if there is none."""
    if launcher.is_active():
        return simulate(script, *simulator_options, **keywords)
    return run(*python(script), **keywords)
