"""`./build.sh test`: lint, and all tests but the long ones."""

import contextlib
import functools
import os
import shutil
import sys
import time
from pathlib import Path

from . import ROOT, ToolError, assembled, host, kernels, lint, overlay_tests
from .background import Background
from .environment import Environment, become, in_checkout, module, require_compiler, set_up
from .offline_bazel import build as offline_bazel

SMALL_TESTS = "-q", "--numprocesses=2", "--dist=loadfile", "tests/small"
#: These need up to 10 GiB each, so nothing runs beside them.
_LARGEST_TESTS = [f"tests/real_size/test_{name}.py" for name in ("cases", "own_counts", "reported")]
#: Debian's package for each program.
_PACKAGES = {"git": "git", "patch": "patch", "tar": "tar", "xz": "xz-utils"}
_STARTED = time.monotonic()


def _require_tools() -> None:
    """Names all that is missing at once, before anything slow starts."""
    require_compiler()
    missing = [package for program, package in _PACKAGES.items() if not shutil.which(program)]
    find_clang = *module(sys.executable, "tools.overlay"), "clang"
    if not host.succeeds(*find_clang, env=in_checkout(dict(os.environ))):
        missing.append("clang-16")
    missing += offline_bazel.missing_packages()
    if names := " ".join(missing):
        raise ToolError(f"the tests need {names}. On Debian or Ubuntu: sudo apt install {names}")


def python_for_patches(environment: Environment) -> str | Path:
    """One that the patches' TensorFlow has a wheel for."""
    if assembled.can_run_patches(sys.executable):
        return sys.executable
    folder = host.cache() / "python-3.11"
    environment.run("python", ROOT / "tools/conda_package.py", folder, "python=3.11")
    return folder / "bin/python"


def _stage(name: str) -> None:
    minutes, seconds = divmod(int(time.monotonic() - _STARTED), 60)
    print(f"\n== {minutes}:{seconds:02}  {name}", flush=True)


def _download_for_patches() -> None:
    with contextlib.suppress(ToolError), assembled.for_patches():  # It shows when it is needed.
        pass


def _build_and_test_patches(environment: Environment, python: str | Path) -> None:
    """Work that needs little memory. It fills the core that most other tests leave idle."""
    with kernels.built(0, environment.python, environment.variables()):
        pass  # For the tests of `./build.sh kernels`, with their interpreter.
    options = "-q", "-p", "no:cacheprovider", "--confcutdir=tests/patches"
    environment.run("pytest", *options, "tests/patches", cwd=ROOT)
    with assembled.for_patches(python) as patched:
        overlay_tests.install(patched, sample=True)
        overlay_tests.test_sample_at_small_sizes(patched)


def _run_all(environment: Environment) -> None:
    pytest = functools.partial(environment.run, "pytest", cwd=ROOT)
    python = python_for_patches(environment)
    _stage("Lint")
    compile_simulator = functools.partial(environment.run, "tf-int64", "sim", "--", "true")
    with Background(compile_simulator, environment.build / "simulator.log") as simulator:
        lint.run(environment)
        simulator.finish("the simulator's build")

    test_patches = functools.partial(_build_and_test_patches, environment, python)
    with Background(test_patches, environment.build / "patches.log") as patches:
        _stage("Real sizes, and in the background the patch series")
        others = [f"--ignore={name}" for name in _LARGEST_TESTS]
        pytest("-v", "-rs", "tests/real_size", *others, TF_INT64_TEST_SHARE="7")
        _stage("Small sizes")
        pytest(*SMALL_TESTS)
        _stage("The patch series")
        patches.finish("the checks of the patch series")

    _stage("The patched kernels at real sizes")
    with assembled.for_patches(python) as patched:
        overlay_tests.test_sample_at_real_sizes(patched)
    _stage("The largest sizes")
    pytest("-v", "-rs", *_LARGEST_TESTS)
    _stage("All passed")


def run(for_pytest: list[str]) -> None:
    """With arguments, it runs just pytest."""
    os.environ["TF_INT64_WERROR"] = "1"
    if for_pytest:
        variables = set_up().variables()
        os.chdir(ROOT)
        become(["pytest", *for_pytest], variables)
    _require_tools()
    with Background(_download_for_patches, Path(os.devnull)):  # Beside the other download.
        _run_all(set_up())
