"""The command line: python -m patches.overlay."""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import toolchain
from .compiler import Compiler
from .toolchain import BuildError


def _compile_all(compiler: Compiler, names: list[str], jobs: int) -> list[Path]:
    def one(name: str) -> Path | None:
        started = time.monotonic()
        try:
            folder = compiler.compile(name)
        except BuildError as error:
            print(f"{name} does not compile:\n{str(error)[:6000]}", file=sys.stderr)
            return None
        if (seconds := time.monotonic() - started) > 0.5:
            print(f"{seconds:5.0f} s  {name}", file=sys.stderr)
        return folder

    with ThreadPoolExecutor(jobs) as pool:
        folders = list(pool.map(one, names))
    if failed := [name for name, folder in zip(names, folders, strict=True) if not folder]:
        raise BuildError(f"these do not compile: {' '.join(failed)}")
    return [folder for folder in folders if folder]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m patches.overlay")
    parser.add_argument("command", choices=["build", "narrowings"])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--tree", type=Path, required=True)
    parser.add_argument("--out", type=Path)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_intermixed_args()
    try:
        compiler = Compiler(options.tree, toolchain.find())
        if options.command == "narrowings":
            for name in options.files:
                print(*compiler.narrowings(name), sep="\n")
            return 0
        folders = _compile_all(compiler, options.files, options.jobs)
        if options.out:
            compiler.link([folder / "object.o" for folder in folders], options.out)
    except BuildError as error:
        print(str(error)[:8000], file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
