"""`./build.sh wheel`: our wheel for all releases of TensorFlow, or the one for the patches."""

import contextlib
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import ROOT, ToolError, hooks, host, releases
from .environment import SOURCES, Environment, in_checkout, module
from .package_metadata import PURPOSE

#: The patches' TensorFlow lacks cuDNN's headers, which the overlay and the simulator need.
_CUDNN_FOR_PATCHES = "nvidia-cudnn-cu11==8.7.0.84"

#: The tag of the oldest TensorFlow's own wheels, and a compiler from conda-forge for that glibc.
_PLATFORM = "manylinux_2_17_x86_64"
_TOOLCHAIN = "gxx_impl_linux-64=12", "sysroot_linux-64=2.17"
#: Such a system's libstdc++ is too old for C++17, so each library has a private copy.
_LINK_FLAGS = "-static-libstdc++", "-Wl,--exclude-libs,ALL"


def can_run_patches(python: str | Path) -> bool:
    return host.succeeds(python, "-c", "import sys; sys.exit(sys.version_info >= (3, 12))")


@contextlib.contextmanager
def for_patches(python: str | Path = sys.executable) -> Iterator[Environment]:
    """The environment with the patches' release and the overlay's toolchain."""
    release, listed = releases.OF_PATCHES, ROOT / "tools/overlay/requirements.txt"
    if not can_run_patches(python):
        raise ToolError(f"TensorFlow {release} needs Python 3.11; set PYTHON to it")
    with Environment(release, python).held() as environment:
        if environment.installed() != listed.read_text():
            host.say(f"Installing TensorFlow {release} in {environment.folder}.")
            environment.pip("install", f"tensorflow=={release}", "-r", listed)
            environment.pip("install", "--no-deps", _CUDNN_FOR_PATCHES)
            environment.note_installed(listed.read_text())
        yield environment


def run_tool(environment: Environment, name: str, *arguments: str | Path) -> None:
    command = module(environment.python, f"tools.{name}")
    host.run(*command, *arguments, env=in_checkout(environment.variables()))


def _copy_sources(environment: Environment) -> Path:
    copy = environment.build / "source"
    shutil.rmtree(copy, ignore_errors=True)
    for name in *SOURCES, "LICENSE", "NOTICE", "README.md":
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy2)(ROOT / name, copy / name)
    return copy


def _build(
    environment: Environment, source: Path, out: Path, purpose: str, settings: dict[str, str | Path]
) -> Path:
    """`out` holds no other wheel. The settings are CMake's."""
    options = ["--no-deps", *environment.build_options()]
    options += [f"-Ccmake.define.{name}={value}" for name, value in settings.items()]
    environment.pip("wheel", *options, "-w", out, source, **{PURPOSE: purpose})
    (made,) = out.glob("*.whl")
    return made


def build_for_patches(
    environment: Environment, out: Path, overlay: Path | None, with_hook: bool
) -> Path:
    """Without the hook for the stock wheel, the first import compiles the one that it needs."""
    source = _copy_sources(environment)
    if overlay:
        # It is compiled from TensorFlow's source, and the libraries whose headers that uses.
        (notices,) = environment.folder.glob(
            "lib/*/site-packages/tensorflow/THIRD_PARTY_NOTICES.txt"
        )
        with (source / "NOTICE").open("ab") as notice:
            notice.write(notices.read_bytes())
    no_hooks = environment.build / "no hooks"
    no_hooks.mkdir(exist_ok=True)
    settings = {"TF_INT64_OVERLAY": overlay or "", "TF_INT64_HOOKS": "" if with_hook else no_hooks}
    return _build(environment, source, out, "patches", settings)


def _build_with_hooks(environment: Environment, out: Path, chosen: Sequence[str]) -> Path:
    environment.install_build_requirements("py-rattler")
    toolchain = host.cache() / "manylinux"
    environment.run("python", ROOT / "tools/conda_package.py", toolchain, *_TOOLCHAIN)
    compiler = toolchain / "bin/x86_64-conda-linux-gnu-g++"
    compiled = environment.build / "hooks"
    shutil.rmtree(compiled, ignore_errors=True)
    hooks.build(environment, chosen, compiled, [str(compiler)], _LINK_FLAGS)
    settings: dict[str, str | Path] = {
        "TF_INT64_HOOKS": compiled,
        "CMAKE_CXX_COMPILER": compiler,
        "CMAKE_CXX_FLAGS": "-idirafter /usr/include",  # Debian has a header of Python's there.
        "CMAKE_SHARED_LINKER_FLAGS": " ".join(_LINK_FLAGS),
        "CMAKE_MODULE_LINKER_FLAGS": " ".join(_LINK_FLAGS),
    }
    return _build(environment, _copy_sources(environment), out, "any", settings)


def _audit(environment: Environment, wheel: Path, out: Path, *options: str) -> Path:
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
    print(f"Built {made}")
    return made


def build(chosen: Sequence[str], out: Path) -> Path:
    """The wheel with a hook for each of these releases."""
    with Environment("wheel").held() as environment, tempfile.TemporaryDirectory() as scratch:
        made = _build_with_hooks(environment, Path(scratch), chosen)
        return _audit(environment, made, out, f"--plat={_PLATFORM}")


def build_patched(out: Path, with_overlay: bool) -> Path:
    """The wheel for the patches' release: with the overlay, or for a TensorFlow that has them."""
    with for_patches() as environment, tempfile.TemporaryDirectory() as scratch:
        overlay = environment.build / "liboverlay.so" if with_overlay else None
        if overlay:
            run_tool(environment, "overlay", "build", "--out", overlay)
        made = build_for_patches(environment, Path(scratch), overlay, with_hook=with_overlay)
        return _audit(environment, made, out)
