"""Runs `tf-int64` beside the assembled TensorFlow, which these tests find installed."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def tf_int64(*arguments, **variables):
    command = [Path(sys.executable).with_name("tf-int64"), *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def verify(case, size, *options, **variables):
    """Runs every case if `case` is None."""
    cases = [case] if case else []
    child = tf_int64("verify", *cases, f"--size={size}", "--json", *options, **variables)
    assert child.stdout, child.stderr
    return json.loads(child.stdout)["results"]
