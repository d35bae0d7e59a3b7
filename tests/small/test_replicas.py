"""Training on several simulated GPUs, with TensorFlow's own strategies and their use of NCCL."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from children import simulate
from installed_keras import NAMES
from tf_int64_sim import library

needs_nccl = pytest.mark.skipif(not library.has_nccl(), reason="this release has NCCL built in")


def on_gpus(count, calls, *options, **keywords):
    return simulate(f"from replicas import *; {calls}", f"--gpus={count}", *options, **keywords)


@pytest.mark.long
@needs_nccl
@pytest.mark.parametrize("library", NAMES)
def test_seven_gpus_train_as_one_does_and_a_checkpoint_moves_between_them(library, tmp_path):
    calls = f"short_batches({library!r}, 7); batch_norm({library!r}, 7); "
    calls += f"checkpoint({library!r}, {str(tmp_path)!r}); more_labels_than_images({library!r})"
    calls += "; losses_by_output(3)" * (library == "keras")
    on_gpus(7, calls, "--poison", f"--log={tmp_path / 'log'}")
    assert "ncclAllReduce" in (tmp_path / "log").read_text()


@pytest.mark.long
@pytest.mark.parametrize("scene", ["short_batches", "batch_norm", "loss_in_a_function"])
@pytest.mark.parametrize("library", NAMES)
def test_stock_does_not(library, scene):
    child = on_gpus(4, f"{scene}({library!r}, 4)", "--poison", check=False, TF_INT64_DISABLE="1")
    assert child.returncode and ("Not equal" in child.stderr or "errors_impl" in child.stderr)


def test_a_loss_inside_a_function_is_weighed_by_its_share():
    calls = "; ".join(f"loss_in_a_function({name!r}, 2)" for name in NAMES)
    on_gpus(2, calls + "; loss_in_a_function('keras', 2, run_eagerly=True)")


@pytest.mark.long
def test_two_gpus_train_as_one_does():
    on_gpus(2, "; ".join(f"short_batches({name!r}, 2)" for name in NAMES), "--poison")


def free_port():
    with socket.create_server(("localhost", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.long
@needs_nccl
def test_two_workers_train_as_one_device_does(tmp_path):
    ports, log = [free_port(), free_port()], tmp_path / "log"
    calls = [f"worker({index}, {ports})" for index in (0, 1)]
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda call: on_gpus(1, call, f"--log={log}").stdout, calls)
    assert first == second and "ncclAllReduce" in log.read_text()
    on_gpus(1, f"as_one_device({json.loads(first)})")
