"""No public call of Keras or tf.experimental.numpy, and no gradient, wraps a count silently."""

import json
import re
import sys

import pytest

from children import ON_GPU, TESTS, run

PAGE = (TESTS.parent / "docs/counts.md").read_text()


def walked(*names):
    walker = sys.executable, TESTS / "library_walk.py"
    lines = run(*ON_GPU, *walker, *names, CUDA_VISIBLE_DEVICES="-1").stdout.splitlines()
    return [json.loads(line) for line in lines if line.startswith("{")]


def test_a_sample():
    rows = walked("keras.ops:take,bincount", "keras.layers:Flatten", "gradients:GatherV2")
    assert [(x["name"], x["verdict"], "large" in x) for x in rows] == [
        ("take", "raises", False),  # Only with a batch of unknown size.
        ("bincount", "right", False),
        ("Flatten", "right", False),
        ("GatherV2", "right", False),
    ]


@pytest.mark.long
def test_each_call_is_right_or_is_listed_as_raising():
    rows = walked()
    assert [x for x in rows if x["verdict"] == "wrong"] == []
    listed = set(re.findall(r"`(\w+)`", PAGE))
    assert [x for x in rows if x["verdict"] == "raises" and x["name"] not in listed] == []
    assert sum(x["verdict"] == "right" for x in rows) > 1100
