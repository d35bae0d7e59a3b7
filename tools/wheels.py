"""`./build.sh wheel`: our wheel, which serves every release of TensorFlow."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from . import ROOT, ToolError, hooks, host
from .environment import Environment
from .package_metadata import FOR_ANY_RELEASE

#: The tag of the oldest TensorFlow's own wheels, and a compiler from conda-forge for that glibc.
_PLATFORM = "manylinux_2_17_x86_64"
_TOOLCHAIN = "gxx_impl_linux-64=12", "sysroot_linux-64=2.17"
#: Such a system's libstdc++ is too old for C++17, so each library has a private copy.
_LINK_FLAGS = "-static-libstdc++", "-Wl,--exclude-libs,ALL"


def _build_with_hooks(environment: Environment, out: Path, chosen: Sequence[str]) -> Path:
    environment.install_build_requirements("py-rattler")
    toolchain = host.cache() / "manylinux"
    environment.run("python", ROOT / "tools/conda_package.py", toolchain, *_TOOLCHAIN)
    compiler = toolchain / "bin/x86_64-conda-linux-gnu-g++"
    compiled = environment.build / "hooks"
    shutil.rmtree(compiled, ignore_errors=True)
    hooks.build(environment, chosen, compiled, [str(compiler)], _LINK_FLAGS)
    settings = {
        "TF_INT64_HOOKS": compiled,
        "CMAKE_CXX_COMPILER": compiler,
        "CMAKE_CXX_FLAGS": "-idirafter /usr/include",  # Debian has a header of Python's there.
        "CMAKE_SHARED_LINKER_FLAGS": " ".join(_LINK_FLAGS),
        "CMAKE_MODULE_LINKER_FLAGS": " ".join(_LINK_FLAGS),
    }
    options = ["--no-deps", *environment.build_options()]
    options += [f"-Ccmake.define.{name}={value}" for name, value in settings.items()]
    environment.pip("wheel", *options, "-w", out, ROOT, **{FOR_ANY_RELEASE: "1"})
    (made,) = out.glob("*.whl")
    return made


def audit(environment: Environment, wheel: Path, out: Path, *options: str) -> Path:
    """Checks that it needs no library but the system's and TensorFlow's; CUDA's are opened by name.

    The copy in `out` has the manylinux tag that its symbols allow.
    """
    environment.pip("install", "auditwheel", "patchelf")
    excluded = [f"--exclude={x}*" for x in ("libtensorflow_", "_pywrap_", "libtf_int64_")]
    with tempfile.TemporaryDirectory() as scratch:
        command = "auditwheel", "repair", *excluded, *options, "-w", scratch, str(wheel)
        host.output(*command, env=environment.variables())
        (audited,) = Path(scratch).glob("*.whl")
        with zipfile.ZipFile(audited) as archive:
            if added := [name for name in archive.namelist() if re.search(r"\.libs/.", name)]:
                raise ToolError(f"auditwheel added these libraries: {', '.join(added)}")
        out.mkdir(parents=True, exist_ok=True)
        made = Path(shutil.move(audited, out / audited.name))
    return made


def build(chosen: Sequence[str], out: Path) -> Path:
    """The wheel with a hook for each of these releases."""
    with Environment("wheel").held() as environment, tempfile.TemporaryDirectory() as scratch:
        made = _build_with_hooks(environment, Path(scratch), chosen)
        return audit(environment, made, out, f"--plat={_PLATFORM}")
