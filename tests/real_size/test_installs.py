"""Each form of the package installs beside an older TensorFlow, leaves that alone, and works."""

import sys
import zipfile

import pytest

from children import TESTS, run

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(sys.version_info >= (3, 13), reason="2.19 has no wheel for this Python"),
]

ROOT = TESTS.parent


def wheel(folder):
    run(ROOT / "build.sh", "wheel", "--tensorflow=2.19", "--out", folder, PYTHON=sys.executable)
    (made,) = folder.glob("*.whl")
    assert "manylinux_2_17" in made.name  # Only auditwheel gives it that tag.
    assert {"tf_int64/py.typed", "tf_int64/_hook_bindings.pyi"} <= set(
        zipfile.ZipFile(made).namelist()
    )
    return made.as_uri()


def sdist(folder):
    make = f"import scikit_build_core.build as b; print(b.build_sdist({str(folder)!r}))"
    name = run("env", f"--chdir={ROOT}", sys.executable, "-c", make).stdout.splitlines()[-1]
    return (folder / name).as_uri()


def git(_):
    return f"git+file://localhost{ROOT}"  # Older pips want a host in the URL.


@pytest.mark.parametrize("form", [wheel, sdist, git])
def test_it_installs_and_runs_the_demo(form, tmp_path):
    def outside(program, *arguments):
        program = tmp_path / "venv" / "bin" / program
        return run("env", f"--chdir={tmp_path}", "-u", "PYTHONPATH", program, *arguments).stdout

    run(sys.executable, "-m", "venv", tmp_path / "venv")
    outside("pip", "install", "--no-compile", "tensorflow==2.19.1")
    extra = "cuda" if run("sh", "-c", "nvidia-smi", check=False).returncode == 0 else "sim"
    outside("pip", "install", "--no-compile", f"tf-int64[{extra},keras2] @ {form(tmp_path)}")
    assert "tensorflow==2.19.1" in outside("pip", "freeze").split()
    assert len(list(tmp_path.glob("venv/lib/*/site-packages/tf_int64/hooks/*.so"))) == 1
    assert "agree" in outside("tf-int64", "demo", "--batch=64")
    loaded = "import sys, tensorflow; print('tf_int64' in sys.modules)"
    assert outside("tf-int64", "run", "-c", loaded) == "True\n"
