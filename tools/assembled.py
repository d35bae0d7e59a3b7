"""`./build.sh tensorflow --assemble`: the patched TensorFlow's wheel, made without Bazel."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from . import ROOT, ToolError, host, releases, wheels
from .environment import Environment, in_checkout, module

#: The patches' TensorFlow lacks cuDNN's headers, which the overlay and the simulator need.
_CUDNN = "nvidia-cudnn-cu11==8.7.0.84"


def can_run_patches(python: str | Path) -> bool:
    return host.succeeds(python, "-c", "import sys; sys.exit(sys.version_info[:2] != (3, 11))")


@contextlib.contextmanager
def for_patches(python: str | Path = sys.executable) -> Iterator[Environment]:
    """The environment with the patches' release and the overlay's toolchain."""
    release, listed = releases.OF_PATCHES, ROOT / "tools/overlay/requirements.txt"
    if not can_run_patches(python):
        raise ToolError(f"the patched TensorFlow {release} needs Python 3.11; set PYTHON to it")
    with Environment(release, python).held() as environment:
        if environment.installed() != listed.read_text():
            host.say(f"Installing TensorFlow {release} in {environment.folder}.")
            environment.pip("install", environment.wheel_of_patches(), "-r", listed)
            environment.pip("install", "--no-deps", _CUDNN)
            environment.note_installed(listed.read_text())
        yield environment


def run_tool(environment: Environment, name: str, *arguments: str | Path) -> None:
    command = module(environment.python, f"tools.{name}")
    host.run(*command, *arguments, env=in_checkout(environment.variables()))


@contextlib.contextmanager
def uncompressed_wheel(environment: Environment, *options: str) -> Iterator[Path]:
    """It is deleted afterwards. The options are for the overlay's build."""
    overlay = environment.build / "liboverlay.so"
    run_tool(environment, "overlay", "build", *options, "--out", overlay)
    host.say("Assembling the wheel.")
    with tempfile.TemporaryDirectory(dir=environment.build) as scratch:
        run_tool(environment, "overlay.assembly", environment.wheel_of_patches(), overlay, scratch)
        (wheel,) = Path(scratch).glob("*.whl")
        yield wheel


def build(out: Path, *options: str) -> None:
    """Prints the path of our own wheel, which TensorFlow's requires, and then that one's."""
    out.mkdir(parents=True, exist_ok=True)  # If that fails, it does so before an hour of work.
    with for_patches() as environment, uncompressed_wheel(environment, *options) as wheel:
        print(wheels.build([releases.OF_PATCHES], out), flush=True)
        host.say("Checking and compressing TensorFlow's wheel.")
        print(wheels.audit(environment, wheel, out))
