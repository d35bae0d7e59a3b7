"""Restarts pytest on the simulator if this machine has no GPU."""

import json
import os
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# GiB of the host, for a child on the simulator and for this process. With what else runs, a child
# beside one pytest, or two of pytest's workers and their small children, stay under 12 GiB.
CHILD_SHARE, OWN_SHARE = float(os.environ.get("TF_INT64_TEST_SHARE", 10)), 3
PYTEST = 1  # What this process holds while it waits for a child.
pytest.register_assert_rewrite("children", "on_device")


@pytest.fixture(autouse=True)
def _as_a_small_program():
    """A large shape that one test traces would have the next one's arithmetic checked."""
    yield
    if runtime := sys.modules.get("tf_int64._runtime"):
        runtime.forget_counts()


def pytest_configure(config):
    if "TF_INT64_TEST_HOST" in os.environ:
        return
    host = {name: value for name, value in os.environ.items() if not name.startswith("TF_INT64_")}
    host |= {"TF_CPP_MIN_LOG_LEVEL": "2", "TF_ENABLE_ONEDNN_OPTS": "0"}
    host["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # Children share the card with this process.
    os.environ["TF_INT64_DISABLE"] = "1"
    from tf_int64 import _host
    from tf_int64_sim import allowance, launcher

    if _host.is_simulated():
        share = allowance.find(CHILD_SHARE + PYTEST).share / allowance.GIB - PYTEST
        host["TF_INT64_HOST_MEMORY"] = str(max(share, 1))
    # TensorFlow logs an error for each empty tensor that the simulator's allocator is asked for.
    environment = {**host, "TF_INT64_TEST_HOST": json.dumps(host), "TF_CPP_MIN_LOG_LEVEL": "3"}
    if _host.is_simulated():
        # A convolution's workspace is poisoned anew for each piece.
        machine = launcher.Machine(
            2, 4, poison=True, cudnn_workspace_gib=2**-11, most_host_memory_gib=OWN_SHARE
        )
        environment = launcher.environment(machine, environment)
    config.pluginmanager.getplugin("capturemanager").stop_global_capturing()
    arguments = [*_host.module_command("pytest"), *config.invocation_params.args]
    os.execve(sys.executable, arguments, environment)
