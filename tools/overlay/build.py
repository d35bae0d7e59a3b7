"""Compiles many files side by side, and links them."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .compiler import Compiler
from .toolchain import BuildError
from .units import Units


def run(compiler: Compiler, units: Units, library: Path | None, jobs: int) -> None:
    """Goes on after a file fails, so that one run shows all that a rebase has broken."""
    names = [*units.linked, *units.compiled_only]

    def compile_one(name: str) -> Path | None:
        started = time.monotonic()
        try:
            made = compiler.compile(name)
        except BuildError as error:
            print(f"{name} does not compile:\n{str(error)[:6000]}", file=sys.stderr)
            return None
        if (seconds := time.monotonic() - started) > 0.5:  # Or else it was in the cache.
            print(
                f"[{names.index(name) + 1}/{len(names)}] {seconds:4.0f} s  {name}", file=sys.stderr
            )
        return made

    pool = ThreadPoolExecutor(jobs)
    try:
        results = dict(zip(names, pool.map(compile_one, names), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
    if failed := [name for name, made in results.items() if not made]:
        raise BuildError(f"These do not compile: {' '.join(failed)}")
    if library:
        compiler.link([made for name in units.linked if (made := results[name])], library)
