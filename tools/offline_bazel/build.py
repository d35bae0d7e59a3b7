"""Bazel on a copy of the patched tree."""

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from .. import ToolError, host
from ..overlay import toolchain
from ..patches import series, trees
from . import program, toolkit, workspace

ALL_KERNELS = "//tensorflow/core:all_kernels"
#: With these a compiler only reads its headers, and Bazel checks that each one is declared.
ONLY_INCLUDES = "--copt=-E", "--copt=-dM", "--copt=--cuda-host-only", "--copt=-w"
#: The patched targets that need headers which the stock wheel lacks: gRPC's, and LLVM's.
OUT_OF_REACH = {
    "//tensorflow/core/kernels:debug_ops",
    "//tensorflow/core/kernels/mlir_generated:base_op",
    "//tensorflow/core/kernels/mlir_generated:gpu_cast_op",
}
_STARTUP = "--nohome_rc", "--host_jvm_args=-Xmx2g", "--host_jvm_args=-XX:TieredStopAtLevel=1"
_BUILD = (
    *("--config=cuda_clang", "--experimental_repository_disable_download", "--noshow_progress"),
    "--output_groups=compilation_outputs",  # The stand-ins can't be linked.
)


def missing_packages() -> list[str]:
    """Debian's names for them."""
    needed = workspace.PACKAGES | {"libstdc++-11-dev": toolkit.GCC / "libstdc++.a"}
    return [name for name, path in needed.items() if not path.exists()]


@dataclass(frozen=True)
class Bazel:
    program: Path
    work: Path

    @property
    def tree(self) -> Path:
        return self.work / "tensorflow"

    def write(self, name: str, text: str) -> None:
        """The files are hard links of the cached tree's, so none is changed in place."""
        (self.tree / name).unlink()
        (self.tree / name).write_text(text)

    def run(self, *arguments: str) -> str:
        command = str(self.program), f"--output_base={self.work}/output", *_STARTUP, *arguments
        return host.output(*command, cwd=self.tree, env=toolkit.variables(self.work / "cuda"))

    def build(self, *arguments: str) -> None:
        """Compiles the targets' own sources, and not those of their dependencies."""
        self.run("build", *_BUILD, *arguments)

    def patched_targets(self) -> set[str]:
        """The libraries that list a source or a header which the series changes."""
        files = set(series.changed_files())
        packages = {f"//{Path(x).parent}:all" for x in files if x.startswith("tensorflow/core/")}
        query = f"kind(cc_library, set({' '.join(sorted(packages))}))"
        rules = ElementTree.fromstring(self.run("query", "--output=xml", query))
        return {
            rule.attrib["name"]
            for rule in rules
            for label in rule.iter("rule-input")
            if label.attrib["name"].removeprefix("//").replace(":", "/") in files
        }


@contextlib.contextmanager
def started() -> Iterator[Bazel]:
    """What it compiles stays in the cache."""
    if missing := " ".join(missing_packages()):
        raise ToolError(f"Bazel needs {missing}. On Debian: sudo apt install {missing}")
    work, tools = host.cache() / "offline-bazel", toolchain.find()
    bazel = Bazel(program.find(), work)
    with host.locked(work):
        for name in "tensorflow", "cuda", "stand-ins":
            shutil.rmtree(work / name, ignore_errors=True)
        toolkit.lay_out(tools, work / "cuda")
        host.output("cp", "--archive", "--link", trees.patched(), bazel.tree)
        workspace.write_stand_ins(bazel.tree, tools.tensorflow / "include", work / "stand-ins")
        bazel.write("WORKSPACE", workspace.text(work / "stand-ins"))
        try:
            yield bazel
        finally:
            bazel.run("shutdown")
