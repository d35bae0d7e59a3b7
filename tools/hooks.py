"""Compiles the hook for releases of TensorFlow on PyPI, without installing them."""

import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from _tf_int64_hook import BuildError
from _tf_int64_hook.compiler import HookCompiler
from _tf_int64_hook.installation import LIBRARIES, Installation, name_of_build

from . import ROOT, ToolError, host
from .environment import Environment
from .releases import OF_PATCHES

#: Two thirds of the headers, of which the hook includes none.
_UNUSED = tuple(
    f"tensorflow/include/{name}"
    for name in (
        "external/cuda_",
        "external/llvm-project",
        "external/local_config_cuda",
        "tensorflow/compiler/mlir",
        "third_party/gpus",
    )
)


def _unpack(wheel: Path, folder: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        headers = (x for x in archive.namelist() if x.startswith("tensorflow/include/"))
        archive.extractall(folder, [x for x in headers if not x.startswith(_UNUSED)])
        libraries = (archive.open(f"tensorflow/{name}") for name in LIBRARIES)
        (folder / "build").write_text(name_of_build(libraries))


def headers_of(environment: Environment, release: str) -> Installation:
    """That of the release's wheel for the environment's Python. Only its headers are kept."""
    folder = host.cache() / "headers" / f"{release}-{environment.key}"
    with host.producing(folder) as unfinished, tempfile.TemporaryDirectory() as scratch:
        if unfinished and release == OF_PATCHES:
            _unpack(environment.wheel_of_patches(), unfinished)
        elif unfinished:
            environment.download_tensorflow(release, scratch)
            _unpack(next(Path(scratch).glob("*.whl")), unfinished)
    return Installation(release, folder / "tensorflow", (folder / "build").read_text())


def build(
    environment: Environment,
    releases: Sequence[str],
    out: Path,
    compiler: Sequence[str],
    link_flags: Sequence[str],
) -> None:
    def report(step: str) -> None:
        host.say(f"  tf-int64: {step}")

    objects = host.cache() / "hook-objects"
    hook_compiler = HookCompiler(ROOT / "tf_int64_ops", compiler, report, objects, link_flags)
    out.mkdir(parents=True)
    for release in releases:
        tensorflow = headers_of(environment, release)
        try:
            hook_compiler.build(tensorflow, out / f"{tensorflow.build}.so")
        except BuildError as error:
            raise ToolError(f"the hook for TensorFlow {release}: {error}") from None
