"""`./build.sh releases`: builds, installs and tests the wheel for each release."""

import tempfile
from pathlib import Path

from . import ROOT, ToolError, host, overlay_tests, releases, wheels
from .environment import Environment
from .suite import SMALL_TESTS


def _test(release: str, for_pytest: list[str]) -> None:
    if release == releases.OF_PATCHES:
        return overlay_tests.run(for_pytest)
    with tempfile.TemporaryDirectory() as scratch:
        wheel = wheels.build(release, Path(scratch))
        with Environment(release).held() as environment:
            environment.pip("uninstall", "--yes", "tf-int64")
            environment.pip("install", f"{wheel}[sim,keras2,dev{',cuda' * host.has_gpu()}]")
            environment.run("pytest", *(for_pytest or SMALL_TESTS), cwd=ROOT)
            if not for_pytest:
                environment.run("tf-int64", "demo")


def run(arguments: list[str]) -> None:
    """The releases, or none for all. Arguments after `--` go to pytest, which then runs alone."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    chosen = list(map(releases.resolve, arguments[:end])) or releases.SUPPORTED
    failed = []
    for release in chosen:
        print(f"TensorFlow {release}", flush=True)
        try:
            _test(release, arguments[end + 1 :])
        except (ToolError, host.Failed) as error:
            host.say(f"TensorFlow {release}: {error}")
            failed.append(release)
    if failed:
        raise ToolError(f"failed on TensorFlow {' '.join(failed)}")
    print(f"Passed on TensorFlow {' '.join(chosen)}.")
