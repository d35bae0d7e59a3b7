"""The README's commands, as they are written."""

import os
import re
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

from children import ON_GPU, TESTS, host_environment, run
from tf_int64_sim import launcher

ROOT = TESTS.parent
PROGRAMS = Path(sys.executable).parent
README = (ROOT / "README.md").read_text()
#: Each with its comment.
COMMANDS = dict(
    map(str.strip, line.split("#", 1))
    for block in re.findall(r"(?s)```sh\n(.*?)```", README)
    for line in block.splitlines()
)


def written(start):
    (command,) = (command for command in COMMANDS if command.startswith(start))
    return command


def shell(command, *prefix, folder=ROOT, programs=PROGRAMS, **keywords):
    """Runs it with none of the tests' settings. Returns the child, and its most resident GiB.

    Dirty file pages are left out: they are the whole host's, and other work runs beside this.
    """
    ours = "PYTHONPATH", "TF_INT64_HOST_MEMORY", "TF_FORCE_GPU_ALLOW_GROWTH"
    clean = "env", f"--chdir={folder}", *(f"--unset={name}" for name in ours)
    measured = sys.executable, ROOT / "benchmarks/footprint.py"
    path = os.pathsep.join([str(programs), host_environment()["PATH"]])
    child = run(*clean, *measured, *prefix, "bash", "-c", command, PATH=path, **keywords)
    print(child.stdout, child.stderr[-1000:])
    return child, float(re.search(r"([\d.]+) GiB resident", child.stderr)[1])


def test_each_command_is_run_here_or_is_what_runs_the_tests():
    starts = re.findall(r'written\("(.+?)"\)', Path(__file__).read_text())
    assert set(COMMANDS) - set(map(written, starts)) == {"./build.sh test"}
    assert "\n./build.sh test\n" in (ROOT / ".ci/run").read_text()


def test_the_demo():
    child, peak = shell(written("./build.sh demo"))
    assert int(re.search(r"PASS: batch (\d+) agrees", child.stdout)[1]) >= 537
    assert "Conv2DBackpropFilter above the limit" in child.stdout
    assert "exceeds the tolerance" in child.stdout
    assert peak <= 8 or not launcher.is_active()


def test_the_program_is_right_with_the_import():
    assert f"```python\n{(ROOT / 'examples/upsample.py').read_text()}```" in README
    command = written("./build.sh sim")
    child, peak = shell(command)
    assert child.stdout.strip() == COMMANDS[command] and peak <= 6


def test_the_program_dies_without_it():
    command = written("TF_INT64_DISABLE=1")
    child, _ = shell(command, check=False)
    assert child.returncode and COMMANDS[command] in child.stderr


def test_the_installed_command(tmp_path):
    script = """
    import sys, keras, numpy as np
    print("tf_int64" in sys.modules)
    layers = keras.layers.Dense(64), keras.layers.UpSampling2D(5), keras.layers.GlobalMaxPool2D()
    model = keras.Sequential(layers)
    model.compile("sgd", "mse", jit_compile=False)
    model.fit(np.zeros([2, 50, 50, 1]), np.zeros([2, 64]), verbose=0)
    """
    (tmp_path / "train.py").write_text(textwrap.dedent(script))

    def says(command, *prefix):
        return shell(command, *prefix, folder=tmp_path)[0].stdout

    assert says(written("tf-int64 run")) == "True\n"
    assert "4,096,000,000" in says(written("tf-int64 check"))
    assert "No problem found" in says(written("tf-int64 doctor"), *ON_GPU)
    assert says(written("tf-int64 verify")).endswith("\n2 right\n")


@pytest.mark.long
def test_the_install(tmp_path):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", venv)
    try:
        shell(written("pip install"), programs=venv / "bin")
        loads = "import tensorflow, tf_int64._runtime as runtime; print(runtime.kinds()['Relu'])"
        assert run(venv / "bin/python", "-c", loads).stdout == "map\n"
    finally:
        shutil.rmtree(venv)  # CUDA's libraries take several GiB.
