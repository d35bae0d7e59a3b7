"""Work that runs beside this process's own."""

import contextlib
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from . import ToolError, host


def _work(function: Callable[[], object], log: Path) -> None:
    os.setpgrp()  # So that all of it can be stopped.
    with log.open("w") as out, open(os.devnull) as nothing:
        for file, stream in (nothing, 0), (out, 1), (out, 2):
            os.dup2(file.fileno(), stream)
    try:
        function()
    except (ToolError, host.Failed) as error:
        sys.exit(str(error))


class Background:
    """A context that runs `function` in a process of its own, and stops that when it is left."""

    def __init__(self, function: Callable[[], object], log: Path) -> None:
        self._log = log
        forks = multiprocessing.get_context("fork")
        self._process = forks.Process(target=_work, args=(function, log))

    def __enter__(self) -> "Background":
        sys.stdout.flush()
        self._process.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._process.is_alive() and self._process.pid:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGTERM)
            self._process.terminate()  # It may not have its group yet.
        self._process.join()

    def finish(self, what: str) -> None:
        """Waits, and prints what it has printed."""
        self._process.join()
        print(self._log.read_text(errors="replace"), end="", flush=True)
        if self._process.exitcode:
            raise ToolError(f"{what} failed")
