"""The command line behind `./build.sh overlay` and `./build.sh tensorflow --assemble`."""

import argparse
import os
import sys
from pathlib import Path

from .. import ToolError
from ..patches import series, trees
from . import build, toolchain, units
from .compiler import Compiler
from .toolchain import BuildError


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.overlay")
    add = parser.add_argument
    add(
        "command",
        choices=["build", "files", "narrowings", "clang"],
        help="compile; list what is compiled; list the lines that narrow 64 bits to 32; or name "
        "the compiler",
    )
    add("files", nargs="*", help="paths in the tree (default: all that the series affects)")
    add("--sample", action="store_true", help="only the files in sample.txt")
    add("--tree", type=Path, help="a TensorFlow 2.14.1 tree (default: the pinned one, patched)")
    add("--out", type=Path, help="link the result into this library")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="compilers to run at once")
    return parser.parse_intermixed_args()


def _run(options: argparse.Namespace) -> None:
    if options.command == "clang":
        print(toolchain.find_clang())
        return
    compiler = Compiler(options.tree or trees.patched(), toolchain.find())
    if options.files or options.sample:
        chosen = units.Units(options.files or units.sample(), [], [])
    else:
        chosen = units.select(compiler.includes, series.changed_files())
    if options.command == "build":
        build.run(compiler, chosen, options.out, options.jobs)
    elif options.command == "files":
        for kind, names in vars(chosen).items():
            print(*(f"{kind}\t{name}" for name in names), sep="\n")
    else:
        for name in chosen.linked:
            print(*compiler.narrowings(name), sep="\n")


if __name__ == "__main__":
    try:
        _run(_parse())
    except (BuildError, ToolError, OSError) as error:
        sys.exit(str(error))
