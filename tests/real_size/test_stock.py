"""The same cases fail on stock TensorFlow, and `verify` survives that."""

import json

import pytest

from children import COMMAND, needs_no_gpu, run


@pytest.mark.long
def test_stock_crashes_or_is_wrong():
    cases = "ResizeNearestNeighbor/float16", "Relu"
    child = run(COMMAND, "verify", *cases, "--stock", "--mode=eager", "--json", check=False)
    rows = json.loads(child.stdout)["results"]
    assert child.returncode == 1
    assert [row["status"] for row in rows] == ["crashed", "wrong"]
    assert "work_element_count" in rows[0]["detail"]


@pytest.mark.long
def test_the_gan_dies_as_it_was_reported():
    child = run(COMMAND, "demo", "--stock", "--keras=2", "--batch=1024", check=False)
    assert child.returncode == 1
    assert "SIGABRT: Check failed: work_element_count" in child.stdout
    assert "-198967296" in child.stdout


@pytest.mark.long
@needs_no_gpu
def test_a_host_without_room_for_a_temporary_is_not_blamed_on_stock():
    """The input's 8 GiB fit, and the kernel's copy of it does not."""
    small_host = COMMAND, "sim", "--host-memory=4", "--disk=8", "--"
    options = "--stock", "--mode=eager", "--json"
    child = run(
        *small_host, COMMAND, "verify", "MatrixDeterminant/by-sample", *options, check=False
    )
    [row] = json.loads(child.stdout)["results"]
    assert row["status"] == "skipped" and "asks for 8.0 GiB" in row["detail"]
