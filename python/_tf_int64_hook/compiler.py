"""The compiler's commands for the hook's library."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import BuildError
from .installation import LIBRARIES, Installation

#: The name by which the bindings ask for it, whatever its file is called.
SONAME = "libtf_int64_hook.so"
#: Our other libraries, which it needs to be loaded first.
OURS = "libtf_int64_kernels.so", "libtf_int64_plans.so"

_FLAGS = ["-std=c++17", "-fPIC", "-fvisibility=hidden", "-fvisibility-inlines-hidden"]
_FLAGS += ["-Wall", "-Wextra"]
# These change the layout of TensorFlow's classes, so they must be as in its own build.
_FLAGS += ["-DNDEBUG", "-DEIGEN_MAX_ALIGN_BYTES=64", "-D_GLIBCXX_USE_CXX11_ABI=1"]
# Most of the time goes into TensorFlow's headers, so each layer is compiled as one unit, and its
# names must differ even in unnamed namespaces. The linker keeps the first copy of an inline
# function, so the optimized layer comes first.
_LAYERS = {
    "runtime": ("the hook", ["-O2", "-fno-plt"]),  # A call then touches no page of stubs.
    "xla": ("the corrections to XLA", ["-O0"]),  # It runs once for each compiled function.
}


def default_compiler() -> list[str]:
    try:
        return shlex.split(os.environ.get("CXX", "")) or ["c++"]
    except ValueError as error:
        raise BuildError(f"CXX is not a command: {error}") from None


def _run(*command: str | Path) -> bytes:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        errors = [line for line in lines if "error" in line] or lines
        raise BuildError(f"`{command[0]}` failed:\n" + "\n".join(errors[:10]))
    return done.stdout


@dataclass(frozen=True)
class HookCompiler:
    #: `tf_int64_ops/`, or the copy of it that is installed with the package.
    sources: Path
    command: Sequence[str]
    report: Callable[[str], None]
    #: Keeps each unit by the digest of its preprocessed text, so that a release's builds share it.
    objects: Path | None = None
    link_flags: Sequence[str] = ()

    def build(self, tensorflow: Installation, out: Path) -> None:
        if not shutil.which(self.command[0]):
            raise BuildError(f"that needs a C++ compiler, and `{self.command[0]}` is not on PATH")
        if not (tensorflow.folder / "include/tensorflow").is_dir():
            raise BuildError(
                f"that needs its headers, which are not in {tensorflow.folder}/include"
            )
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
            scratch = Path(folder)
            jobs = [pool.submit(self._compile, tensorflow, name, scratch) for name in _LAYERS]
            self._link([job.result() for job in jobs], scratch, out)

    def _flags(self, tensorflow: Installation) -> list[str]:
        include = tensorflow.folder / "include"
        major, minor = tensorflow.version.split(".")[:2]
        flags = [*_FLAGS, f"-DTF_INT64_RELEASE={major}{minor}", f"-I{self.sources}"]
        flags += ["-Werror"] * (os.environ.get("TF_INT64_WERROR") == "1")
        flags += [f"-ffile-prefix-map={x}/=" for x in (self.sources, include)]
        for name in "", "external/farmhash_archive/src", "external/highwayhash":
            flags += ["-isystem", str(include / name)]
        if (Path(sys.prefix) / "conda-meta").is_dir():  # Its Abseil and protobuf are packages.
            flags += ["-isystem", str(Path(sys.prefix, "include"))]
        flags += ["-isystem", str(self.sources / "release/stand_ins")]
        return [*flags, "-isystem", str(include / "tensorflow/compiler")]  # For 2.14's `xla/`.

    def _compile(self, tensorflow: Installation, layer: str, scratch: Path) -> Path:
        title, options = _LAYERS[layer]
        unit, made = scratch / f"{layer}.cc", scratch / f"{layer}.o"
        files = sorted(x.relative_to(self.sources) for x in (self.sources / layer).rglob("*.cc"))
        unit.write_text("".join(f'#include "{path}"\n' for path in files))
        command = [*self.command, *self._flags(tensorflow), *options, str(unit)]
        kept = made
        if self.objects:
            setting = repr([self.command, _FLAGS, options, "-Werror" in command]).encode()
            digest = hashlib.sha256(setting + _run(*command, "-E", "-P")).hexdigest()
            kept = self.objects / f"{layer}-{digest[:16]}.o"
        if not kept.exists():
            _run(*command, "-c", "-o", made)
            self.report(f"built {title} for TensorFlow {tensorflow.version}")
            if kept != made:
                kept.parent.mkdir(parents=True, exist_ok=True)
                Path(shutil.move(made, f"{kept}.{os.getpid()}")).replace(kept)
        return kept

    def _link(self, objects: Sequence[Path], scratch: Path, out: Path) -> None:
        # It needs only to name the libraries that it uses, and reading TensorFlow's symbols would
        # take the linker 20 s. So it links to empty ones of the same names.
        empty = [scratch / name for name in (*OURS, *LIBRARIES)]
        for library in empty:
            options = "-shared", "-nostdlib", f"-Wl,-soname,{library.name}", "-o", library
            _run(*self.command, *options, "-xc", os.devnull)
        linking = "-shared", "-s", "-pthread", f"-Wl,-soname,{SONAME}", *self.link_flags
        _run(*self.command, *linking, *objects, "-Wl,--no-as-needed", *empty, "-ldl", "-o", out)
