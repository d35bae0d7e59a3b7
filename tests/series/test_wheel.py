"""The assembled wheel, as pip has installed it."""

import importlib.metadata
import subprocess
import sys
import textwrap

import pytest

from commands import ROOT, tf_int64
from tf_int64 import _host
from tf_int64_sim import launcher
from tools.patches import series, trees

pytestmark = pytest.mark.sample
WHEEL = importlib.metadata.distribution("tensorflow")
# It imports nothing of ours. The first op has a patched kernel, and the second a plan.
PLAIN = """
import tensorflow as tf
x = tf.constant([[1.0, -2.0]] * 500)
assert tf.roll(x, 1, 1).numpy().tolist() == [[-2, 1]] * 500
assert tf.square(x).numpy().sum() == 2500
print(tf.__file__)
"""


def on_device(script, **variables):
    """The hook logs each call of more than 100 elements that takes a plan."""
    variables |= {"TF_INT64_SPLIT_AT": "100", "TF_INT64_LOG": "1"}
    variables = _host.child_environment(launcher.Machine(), stock=False) | variables
    command = sys.executable, "-c", textwrap.dedent(script)
    child = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr[-3000:]
    return child


def planned(child):
    lines = [line for line in child.stderr.splitlines() if "tf_int64" in line]
    return {op for op in ("Roll", "Square") if any(op in line for line in lines)}


def test_pip_finds_no_broken_requirement():
    child = subprocess.run([sys.executable, "-m", "pip", "check"], capture_output=True, text=True)
    # cuDNN is here for its headers, and may lack what it requires.
    lines = [x for x in child.stdout.splitlines() if not x.startswith("nvidia-cudnn")]
    assert child.stdout and lines in ([], ["No broken requirements found."])


def test_its_metadata_says_what_the_patched_setup_says():
    setup = (trees.patched() / "tensorflow/tools/pip_package/setup.py").read_text()
    fields = WHEEL.metadata
    assert WHEEL.version == "2.14.1+int64"
    assert "modified build" in fields["Summary"] and repr(fields["Summary"]) in setup
    assert f"python_requires={fields['Requires-Python']!r}" in setup
    (ours,) = (line for line in WHEEL.requires if line.startswith("tf-int64"))
    assert repr(ours) in setup
    assert "tensorrt" not in " ".join(WHEEL.requires) + setup
    assert all(map(WHEEL.read_text, fields.get_all("License-File")))


def test_a_custom_op_gets_the_patched_headers():
    headers = [name for name in series.changed_files() if name.endswith(".h")]
    assert "tensorflow/core/util/gpu_launch_config.h" in headers
    patched = trees.patched()
    for name in headers:
        installed = WHEEL.locate_file(f"tensorflow/include/{name}")
        assert installed.read_bytes() == (patched / name).read_bytes(), name


def test_a_plain_import_is_fixed_outside_site_packages(tmp_path):
    """As after `pip install --target`, where TensorFlow's own loader skips every plug-in."""
    for name in "tensorflow", "tensorflow-2.14.1+int64.dist-info":
        (tmp_path / name).symlink_to(WHEEL.locate_file(name))
    child = on_device(PLAIN, PYTHONPATH=str(tmp_path))
    assert child.stdout == f"{tmp_path}/tensorflow/__init__.py\n"
    assert planned(child) == {"Square"}


def test_keras_is_corrected_if_it_is_imported_first():
    script = """
    import keras, tensorflow as tf
    losses = tf.raw_ops.Empty(shape=[2**16 + 1, 2**15], dtype=tf.float32)
    print(int(keras.src.utils.losses_utils._num_elements(losses)))
    """
    assert int(on_device(script).stdout) == 2**31 + 2**15


def test_without_its_overlay_every_large_op_takes_its_plan():
    assert planned(on_device(PLAIN, TF_INT64_OVERLAY="0")) == {"Roll", "Square"}


@pytest.mark.large
def test_a_plain_program_is_right_above_the_limit():
    program = "--", sys.executable, ROOT / "tools/image/large_op.py"
    assert "work_element_count" in tf_int64("sim", *program, TF_INT64_DISABLE="1").stderr
    child = tf_int64("sim", *program)
    assert "Right on 2,160,000,000 elements" in child.stdout, child.stderr[-3000:]
