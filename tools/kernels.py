"""The commands that need only our kernels: `kernels`, `bench kernels` and `evidence run`.

They use what is installed, and no network: CMake, NVRTC, NumPy, and the headers of pybind11 and
DLPack. PyTorch has a copy of both.
"""

import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from . import ROOT, ToolError, host
from .environment import build_folder, module, require_compiler, with_path


@contextlib.contextmanager
def built(
    tile_step: int = 0, python: str | Path = sys.executable, variables: dict[str, str] | None = None
) -> Iterator[Path]:
    """Gives a folder with the packages in it, which no other run replaces meanwhile.

    `tile_step` may be -1 or 1, for smaller or larger tiles.
    """
    require_compiler()
    variables = variables or dict(os.environ)
    if not shutil.which("cmake", path=variables["PATH"]):
        raise ToolError("cmake is needed")
    build = build_folder(python) / f"kernels{tile_step or ''}"
    site = build / "site"
    options = ["-DTF_INT64_KERNELS_ONLY=ON", "-DCMAKE_BUILD_TYPE=Release"]
    options += [f"-DTF_INT64_TILE_STEP={tile_step}", f"-DPython_EXECUTABLE={python}"]
    options.append(f"-DTF_INT64_CACHE={host.cache()}")
    with host.locked(build):
        host.output("cmake", "-S", ROOT, "-B", build, *options, env=variables)
        jobs = f"--parallel={len(os.sched_getaffinity(0))}"
        compiling = ["cmake", "--build", str(build), jobs]
        if status := subprocess.call(compiling, env=variables, stdout=sys.stderr):
            raise host.Failed(status)
        shutil.rmtree(site, ignore_errors=True)
        shutil.copytree(ROOT / "python", site)
        host.output("cmake", "--install", build, "--prefix", site, env=variables)
        yield site


@contextlib.contextmanager
def importable() -> Iterator[dict[str, str]]:
    """The variables with which this interpreter imports that build, and not TensorFlow."""
    with built() as site:
        yield with_path(os.environ | {"TF_INT64_DISABLE": "1"}, "PYTHONPATH", site)


def verify(arguments: list[str]) -> None:
    if not any(argument.startswith("--size") for argument in arguments):
        arguments = ["--size=2^32", *arguments]
    with importable() as variables:
        command = *module(sys.executable, "tf_int64"), "verify", "--kernels"
        host.run(*command, *arguments, env=variables)
