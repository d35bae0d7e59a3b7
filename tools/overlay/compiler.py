"""Compiles one of TensorFlow's files as its own build would, with a cache keyed on the contents."""

import re
import subprocess
from collections.abc import Callable
from pathlib import Path

from .. import host
from .fatbin import pack
from .includes import Includes
from .toolchain import ARCHITECTURE, CARDS, BuildError, Toolchain, cache_folder, digest

_PRELUDE = Path(__file__).with_name("prelude.h")
# MLIR_GENERATED_GPU_KERNELS_ENABLED is left out, as in the patched build.
_COMMON = [
    "-std=c++17",
    "-fPIC",
    "-fno-exceptions",
    "-ffunction-sections",
    "-fdata-sections",
    "-ftemplate-depth=900",
    "-DNDEBUG",
    "-DGOOGLE_CUDA=1",
    "-DTENSORFLOW_USE_XLA=1",
    "-DEIGEN_MAX_ALIGN_BYTES=64",
    "-DEIGEN_AVOID_STL_ARRAY",
    "-DEIGEN_MPL2_ONLY",
    "-Wno-everything",
    "-Werror=c++11-narrowing",
]
_CUDA = ["-x", "cuda", f"--cuda-gpu-arch=sm_{ARCHITECTURE}", "-fcuda-flush-denormals-to-zero"]
# Host code only prepares launches, and compiles much sooner at -O1.
_PASSES = {
    "device": [*_CUDA, "--cuda-device-only", "-O3"],
    "host": [*_CUDA, "--cuda-host-only", "-O1"],
    "plain": ["-x", "c++", "-O1"],
}


def is_cuda(name: str) -> bool:
    return name.endswith(".cu.cc")


def _first_errors(report: str) -> str:
    """Each error once, though a template repeats it for every type, and no warnings."""
    messages = re.split(r"(?m)^(?=\S+:\d+:\d+: (?:fatal error|error|warning):)", report)
    errors = [re.sub(r"(?m)^In file included.*\n", "", m) for m in messages if "error:" in m]
    distinct = {tuple(re.findall(r"(?m)^\S+:\d+:\d+", error)[:2]): error for error in errors}
    lines = ("".join(distinct.values()) or report).splitlines()
    # A static assertion gives its reason last, after a long condition.
    return "\n".join(re.sub(r"^(.{150}).{5,}(.{200})$", r"\1 ... \2", line) for line in lines)


def _cached(folder: Path, make: Callable[[Path], object]) -> Path:
    """`folder`, which `make` fills unless an earlier or a concurrent build has."""
    with host.producing(folder) as partial:
        if partial:
            partial.mkdir()
            make(partial)
    return folder


class Compiler:
    def __init__(self, tree: Path, toolchain: Toolchain) -> None:
        self.tree, self.toolchain, self.includes = tree.resolve(), toolchain, Includes(tree)
        prelude = _PRELUDE.read_bytes()
        headers = self.includes.digest(*self.includes.named_in(prelude))
        self._setup = digest(toolchain.identity, repr([_COMMON, _PASSES]), prelude, headers)

    def _run(self, *command: str | Path) -> str:
        done = subprocess.run(command, cwd=self.tree, capture_output=True, text=True)
        if done.returncode:
            ending = f"{command[0]} ended with status {done.returncode}"
            raise BuildError(_first_errors(done.stderr) or ending)
        return done.stderr

    def _clang(self, kind: str, *arguments: str | Path) -> str:
        folders = [f"-isystem{folder}" for folder in self.toolchain.include_folders()]
        paths = [f"--cuda-path={self.toolchain.toolkit}", "-I.", *folders]
        return self._run(self.toolchain.clang, *_COMMON, *_PASSES[kind], *paths, *arguments)

    def _with_prelude(self, kind: str, *arguments: str | Path) -> str:
        # Parsing these headers is most of the work for most files. The result names their paths.
        def precompile(folder: Path) -> None:
            options = ["-Xclang", "-emit-pch", "-Xclang", "-fno-pch-timestamp"]
            options += ["-fpch-instantiate-templates", "-S"]
            self._clang(kind, *options, _PRELUDE, "-o", folder / "prelude.pch")

        key = digest(self._setup, kind, *map(str, [self.tree, self.toolchain.toolkit, _PRELUDE]))
        header = _cached(cache_folder() / "preludes" / key, precompile) / "prelude.pch"
        return self._clang(kind, "-Xclang", "-include-pch", "-Xclang", header, *arguments)

    def _compile_cuda(self, name: str, folder: Path) -> None:
        ptx, cubin, fatbin = (folder / f"device.{kind}" for kind in ("ptx", "cubin", "fatbin"))
        self._with_prelude("device", "-S", name, "-o", ptx)
        cubins = {}
        for card in CARDS:
            self._run(self.toolchain.ptxas, "-O3", f"-arch=sm_{card}", ptx, "-o", cubin)
            cubins[card] = cubin.read_bytes()
        fatbin.write_bytes(pack(self.toolchain.nvfatbin, cubins, ptx.read_bytes()))
        embed: list[str | Path] = ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", fatbin]
        self._with_prelude("host", *embed, "-c", name, "-o", folder / "object.o")
        for embedded in ptx, cubin, fatbin:
            embedded.unlink()

    def folder_for(self, name: str) -> Path:
        """It exists once the file has been compiled."""
        return cache_folder() / "objects" / digest(self._setup, self.includes.digest(name))

    def compile(self, name: str) -> Path:
        """The object file."""

        def make(folder: Path) -> None:
            if is_cuda(name):
                self._compile_cuda(name, folder)
            else:
                self._with_prelude("plain", "-c", name, "-o", folder / "object.o")

        return _cached(self.folder_for(name), make) / "object.o"

    def narrowings(self, name: str) -> list[str]:
        """The kernels' lines that turn 64 bits into 32 unasked. It generates no code."""
        options = ["-fsyntax-only", "-Wshorten-64-to-32", "-ferror-limit=200"]
        report = self._with_prelude("device" if is_cuda(name) else "plain", *options, name)
        found = re.findall(
            r"^(?:\./)?(tensorflow/core/kernels/\S+:\d+):\d+: warn.*\n(.*)", report, re.M
        )
        return [f"{place}: {line.strip()}" for place, line in dict.fromkeys(found)]

    def link(self, objects: list[Path], library: Path) -> None:
        """Every symbol is local, so a call finds the patched function and never its namesake."""
        script = Path(__file__).with_name("local.map")
        stock = ["libtensorflow_cc.so.2", "libtensorflow_framework.so.2"]
        unfinished = library.resolve().with_suffix(".unfinished")
        options = ["-shared", "-s", "-Wl,--gc-sections,-z,defs", f"-Wl,--version-script={script}"]
        options.append("-Wl,-rpath,$ORIGIN")  # The assembled wheel has those two beside it.
        inputs = [*objects, *(self.toolchain.tensorflow / name for name in stock)]
        self._run(self.toolchain.clang, *options, *inputs, "-o", unfinished)
        unfinished.replace(library)
