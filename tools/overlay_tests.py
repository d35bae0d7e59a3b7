"""`./build.sh overlay`: the whole proof of the patch series, or the sample of it that CI runs."""

from . import ROOT, assembled, host
from .environment import Environment

_PYTEST = "python", "-B", "-m", "pytest", "-p", "no:cacheprovider", "--noconftest"
_PATH = "-o", "pythonpath=. tests/series"
#: These tests run in TensorFlow's own process. The others of the series start one.
_IN_PROCESS = "tests/series/in_process"
_OF_PACKAGE = f"{_IN_PROCESS}/test_package.py"
#: Sends the small tensors of those tests down the 64-bit paths.
_LOW_LIMIT = "100"


def install(environment: Environment, sample: bool) -> None:
    """Checks and compiles the series, or a part of it, and installs the patched TensorFlow."""
    assembled.run_tool(environment, "patches", "check")
    assembled.run_tool(environment, "patches", "audit")
    install = "install", "--no-deps", "--force-reinstall"
    with assembled.uncompressed_wheel(environment, *["--sample"] * sample) as wheel:
        environment.pip(*install, wheel)
    no_hooks = environment.build / "no hooks"  # So the first import compiles the one that it needs.
    no_hooks.mkdir(exist_ok=True)
    without_hook = *environment.build_options(), f"-Ccmake.define.TF_INT64_HOOKS={no_hooks}"
    environment.pip(*install, *without_hook, ROOT)


def _test_on_device(environment: Environment, *arguments: str, **variables: str) -> None:
    simulator = [] if host.has_gpu() else ["tf-int64", "sim", "--memory=4", "--poison", "--"]
    variables |= {"TF_CPP_MIN_LOG_LEVEL": "2", "TF_ENABLE_ONEDNN_OPTS": "0"}
    environment.run(*simulator, *_PYTEST, *_PATH, *arguments, cwd=ROOT, **variables)


def _test_series(environment: Environment, *arguments: str) -> None:
    tests = "tests/series", f"--ignore={_IN_PROCESS}"
    environment.run(*_PYTEST, *_PATH, "-v", "-rs", *tests, *arguments, cwd=ROOT)


def test_sample_at_small_sizes(environment: Environment) -> None:
    _test_on_device(environment, "-q", _OF_PACKAGE)
    _test_series(environment, "-m", "sample and not large")


def test_sample_at_real_sizes(environment: Environment) -> None:
    _test_series(environment, "-m", "sample and large")


def run(arguments: list[str]) -> None:
    """Any arguments but a first `--sample` go to pytest, which then runs alone."""
    sample = arguments[:1] == ["--sample"]
    with assembled.for_patches() as environment:
        install(environment, sample)
        if arguments[sample:]:
            _test_on_device(environment, *arguments[sample:])
        elif sample:
            test_sample_at_small_sizes(environment)
            test_sample_at_real_sizes(environment)
        else:
            _test_on_device(environment, "-q", _IN_PROCESS)
            kernels = _IN_PROCESS, f"--ignore={_OF_PACKAGE}"
            _test_on_device(environment, "-q", *kernels, TF_GPU_MAX_32BIT_COUNT=_LOW_LIMIT)
            _test_series(environment)
