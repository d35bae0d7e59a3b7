"""The same cases fail on stock TensorFlow, and `verify` survives that."""

import json

import pytest

from children import COMMAND, run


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
