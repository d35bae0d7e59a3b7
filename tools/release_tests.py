"""`./build.sh releases`: installs the one wheel beside each release, and runs these parts on it."""

import argparse
import platform
import tempfile
import time
from pathlib import Path

from . import ROOT, ToolError, host, release_table, releases, wheels
from .environment import Environment

_PYTEST = "pytest", "-q", "-p", "no:cacheprovider"
_VERIFY = "tf-int64", "verify", "--mode=eager"
_CORRECTIONS = "tests/small/test_fixes.py", "tests/small/test_recurrent_bfloat16.py"
#: By their names in `release_table.COLUMNS`.
_COMMANDS = {
    "small": (*_VERIFY, "--size=small"),
    "empty": (*_VERIFY, "--size=empty"),
    "xla": (*_PYTEST, "tests/small/test_xla.py"),
    "python": (*_PYTEST, *_CORRECTIONS, "tests/real_size/test_own_counts.py"),
    "replicas": (*_PYTEST, "-m", "long", "tests/small/test_replicas.py", "-k", "two_gpus"),
    "demo": ("tf-int64", "demo"),
    "large": (*_PYTEST, "tests/real_size/test_cases.py"),
    "libraries": (*_PYTEST, "-m", "long", "tests/real_size/test_nvidia_wheels.py"),
}
# What a build from source adds to the `sim` extra, and the wheel can't.
_LIST_HEADERS = """from tools.package_metadata import dynamic_metadata
for line in dynamic_metadata({}, {})["optional-dependencies"].get("sim", ()): print(line)"""
_VERSION_OF = "import importlib.metadata as m, sys; print(m.version(sys.argv[1]))"


def _version(environment: Environment, distribution: str) -> str:
    return host.output(environment.python, "-c", _VERSION_OF, distribution).strip()


def _install(environment: Environment, release: str, wheel: Path, keras: str | None) -> None:
    """As a user does: TensorFlow first, and then ours beside it."""
    theirs = [
        f"tensorflow==={release}",
        releases.tf_keras_for(release),
        keras and f"keras=={keras}",
    ]
    theirs.append(releases.numpy_for(release))
    environment.pip("install", "--no-compile", *filter(None, theirs), "pytest", "hypothesis")
    environment.pip("uninstall", "--yes", "tf-int64")
    environment.pip("install", "--no-compile", f"{wheel}[sim{',cuda' * host.has_gpu()}]")
    if headers := host.output(environment.python, "-c", _LIST_HEADERS, cwd=ROOT).splitlines():
        environment.pip("install", "--no-deps", *headers)
    if (found := _version(environment, "tensorflow")) != release:
        raise ToolError(f"installing the wheel replaced TensorFlow {release} with {found}")


def _passes(environment: Environment, *command: str) -> bool:
    try:
        environment.run(*command, cwd=ROOT)
    except host.Failed:
        return False
    return True


def _run_parts(environment: Environment, release: str, parts: list[str]) -> list[str]:
    """Returns those that failed."""
    row = release_table.Row(release, platform.python_version(), _version(environment, "keras"))
    failed = []
    for part in parts:
        print(f"\n== TensorFlow {release}: {part}", flush=True)
        started = time.monotonic()
        passed = _passes(environment, *_COMMANDS[part])
        release_table.record(row, part, passed, round(time.monotonic() - started))
        failed += [] if passed else [part]
    return failed


def run(arguments: list[str]) -> None:
    """Arguments after `--` go to pytest, which then runs alone, and nothing is recorded."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    parser = argparse.ArgumentParser(prog="./build.sh releases", allow_abbrev=False)
    parser.add_argument("releases", metavar="X.Y", nargs="*")
    parser.add_argument("--part", choices=_COMMANDS, action="append")
    parser.add_argument("--keras", metavar="VERSION", help="in place of the newest")
    parser.add_argument("--wheel", type=Path, help="in place of building one")
    parser.add_argument("--no-run", action="store_true", help="only write the table")
    options, for_pytest = parser.parse_args(arguments[:end]), arguments[end + 1 :]
    if options.no_run:
        return release_table.write()
    newest = [x for x in releases.OF_EACH_MINOR.values() if x in releases.FOR_THIS_PYTHON]
    chosen = list(map(releases.resolve, options.releases)) or newest
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        wheel = (options.wheel or wheels.build(chosen, Path(scratch))).absolute()
        for release in chosen:
            name = "-".join(filter(None, ["tensorflow", release, options.keras]))
            with Environment(name).held() as environment:
                _install(environment, release, wheel, options.keras)
                if for_pytest:
                    parts = [] if _passes(environment, "pytest", *for_pytest) else ["pytest"]
                else:
                    parts = _run_parts(environment, release, options.part or list(_COMMANDS))
            failed += [f"{release} ({', '.join(parts)})"] if parts else []
    if failed:
        raise ToolError(f"failed on TensorFlow {'; '.join(failed)}")
    print(f"Passed on TensorFlow {' '.join(chosen)}.")
