"""`tf-int64 doctor`."""

import pytest

from _tf_int64_main import cli
from children import COMMAND, ON_GPU, needs_no_gpu, run
from tf_int64 import _driver, _release
from tf_int64._doctor import command, kernel_images
from tf_int64_sim import library as simulator_library
from tf_int64_sim import toolchain


def test_a_sound_installation_has_no_problem():
    said = run(*ON_GPU, COMMAND, "doctor").stdout
    assert f"TensorFlow  {_release.installed()}" in said
    assert all(x in said for x in ("for CUDA 1", "compute capability", "yes, through the hook"))
    assert "an op and a convolution ran right" in said
    assert said.endswith("No problem found.\n")


@needs_no_gpu
def test_without_a_driver_it_says_what_still_works():
    child = run(COMMAND, "doctor", check=False)
    assert child.returncode == 1
    assert all(x in child.stdout for x in ("Active      no", "no NVIDIA driver", "tf-int64 check"))


A100 = _driver.Card("A100", 80 * 2**30, (8, 0))


@pytest.mark.parametrize(
    ("state", "fault", "fix"),
    [
        ({"TF_INT64_DISABLE": "1"}, "switches the package off", "Unset it"),
        ({"TF_INT64_LOG": "yes"}, "TF_INT64_LOG must be 0 or 1", "Correct it"),
        ({"installed": None}, "not installed", "pip install"),
        ({"installed": "2.13.1"}, "this is TensorFlow 2.13.1", "tensorflow>=2.14"),
        ({"installed": "2.14.1", "driver": _driver.Driver((10, 2), 0, [A100])}, "too old", "450"),
        ({"installed": "2.15.0", "driver": _driver.Driver((11, 4), 0, [A100])}, "too old", "525"),
        (
            {"driver": _driver.Driver((12, 4), 0, [A100, _driver.Card("M60", 2**33, (5, 2))])},
            "no kernel image for the M60",
            "CUDA_VISIBLE_DEVICES",
        ),
        ({"driver": _driver.Driver((12, 4), 803, [])}, "CUDA error 803", "reboot"),
        (
            {"driver": _driver.Driver((12, 4), 100, []), "CUDA_VISIBLE_DEVICES": "9"},
            "CUDA_VISIBLE_DEVICES='9'",
            "nvidia-smi -L",
        ),
    ],
)
def test_each_problem_comes_with_its_fix(state, fault, fix, monkeypatch, capsys):
    state = {
        "installed": _release.installed(),
        "driver": _driver.Driver((12, 4), 0, [A100]),
    } | state
    installed, driver = state.pop("installed"), state.pop("driver")
    monkeypatch.setattr(_release, "installed", lambda: installed)
    monkeypatch.setattr(_driver, "find", lambda: driver)
    for name, value in state.items():
        monkeypatch.setenv(name, value)
    assert cli.main(["doctor"]) == 1
    facts, problem = capsys.readouterr().out.split("\nProblem: ")
    assert "Active      no" in facts
    assert fault in problem.partition("\nFix: ")[0] and fix in problem.partition("\nFix: ")[2]


def test_a_tensorflow_that_dies_is_reported(tmp_path, monkeypatch, capsys):
    (tmp_path / "tensorflow.py").write_text("import os; os.abort()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert command.run() == 1
    assert "ended in SIGABRT" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("release", "built_for", "capability", "lacking"),
    [
        ("2.14.1", ["sm_70", "compute_80"], (7, 5), None),
        ("2.14.1", ["sm_50", "compute_80"], (5, 2), "tf_int64"),
        ("2.14.1", ["sm_70", "compute_80"], (9, 0), None),
        ("2.14.1+int64", ["sm_70"], (7, 5), None),
        ("2.14.1+int64", ["sm_80"], (9, 0), "TensorFlow"),
        ("2.14.1+int64", ["sm_86", "compute_90"], (8, 0), "TensorFlow"),
        ("2.14.1+int64", ["sm_80", "compute_90"], (12, 0), None),
    ],
)
def test_a_card_needs_a_kernel_image_of_each_part(
    release, built_for, capability, lacking, monkeypatch
):
    monkeypatch.setattr(_release, "installed", lambda: release)
    monkeypatch.setattr(kernel_images, "_of_tensorflow", lambda: built_for)
    found = command._Examination()
    assert found.kernel_image(_driver.Card("card", 2**33, capability)) == (lacking is None)
    assert all(fault.startswith(f"{lacking} has no kernel image") for fault, _ in found.problems)


# Each stands in for cuDNN's call that runs a convolution.
BROKEN_CUDNN = {
    "abort();": "ended in SIGABRT",
    "return 5000;": "raised",
    "return 0;": "returned wrong values",
}


@needs_no_gpu
@pytest.mark.parametrize(
    "body", [pytest.param(x, marks=[pytest.mark.long] * (x != "abort();")) for x in BROKEN_CUDNN]
)
def test_a_convolution_that_fails_is_reported(body, tmp_path):
    source, library = tmp_path / "broken.cc", tmp_path / "libcudnn.so.9"
    source.write_text(f'#include <cstdlib>\nextern "C" int cudnnBackendExecute() {{ {body} }}\n')
    simulator = f"-L{simulator_library.folder()}", "-Wl,--no-as-needed", "-lsimulator"
    run(*toolchain.compiler(), "-shared", "-fPIC", source, "-o", library, *simulator)
    script = f'LD_LIBRARY_PATH={tmp_path}:$LD_LIBRARY_PATH exec "$0" doctor'
    child = run(*ON_GPU, "sh", "-c", script, COMMAND, check=False)
    assert child.returncode == 1
    assert f"A test convolution on GPU 0 {BROKEN_CUDNN[body]}" in child.stdout
