"""Compiles many files side by side, and links them."""

import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import timedelta
from pathlib import Path

from .. import host
from .compiler import Compiler
from .toolchain import BuildError
from .units import Units


def _compile(compiler: Compiler, names: list[str], jobs: int) -> None:
    """Goes on after a file fails, so that one run shows all that a rebase has broken."""
    started, failed, pool = time.monotonic(), [], ThreadPoolExecutor(jobs)
    try:
        running = {pool.submit(compiler.compile, name): name for name in names}
        for done, future in enumerate(as_completed(running), start=1):
            name = running[future]
            try:
                future.result()
            except BuildError as error:
                host.say(f"{name} does not compile:\n{str(error)[:6000]}")
                failed.append(name)
            seconds = (time.monotonic() - started) / done * (len(names) - done)
            host.say(f"[{done}/{len(names)}, {timedelta(seconds=round(seconds))} left] {name}")
    finally:
        pool.shutdown(cancel_futures=True)
    if failed:
        raise BuildError(f"These do not compile: {' '.join(sorted(failed))}")


def run(compiler: Compiler, units: Units, library: Path | None, jobs: int) -> None:
    names = [*units.linked, *units.compiled_only]
    missing = [name for name in names if not compiler.folder_for(name).exists()]
    host.say(f"Compiling {len(missing)} files; {len(names) - len(missing)} more are in the cache.")
    # Neighbours take about as long as each other, so in any other order the time left is truer.
    _compile(compiler, sorted(missing, key=compiler.folder_for), jobs)
    if library:
        compiler.link([compiler.compile(name) for name in units.linked], library)
