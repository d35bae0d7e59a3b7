"""Runs a file's tests in a worker, holds it to its limits, and replaces it when it is lost."""

import contextlib
import multiprocessing
import os
import re
import signal
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_int64 import _host
from tf_int64_sim import launcher
from tf_int64_sim.allowance import GIB

from . import thresholds, usage, worker
from .run import FAILURES, Outcome, Run

_POLL_SECONDS = 0.05
_LOADING_SECONDS = 120
# Less processor time than this is what idle threads take.
_PROGRESS_SECONDS = 0.1
_CARD_GIB = 4
_WORKSPACE_GIB = 2**-16  # It is poisoned anew for each piece of a convolution.
_UNSUPPORTED_STATUS = 86  # The simulator's, for a call that it does not know.
_OF_DEVICE = re.compile("CUDA|InternalError|illegal memory access")
_FORKS = multiprocessing.get_context("forkserver")
_SPAWNS = multiprocessing.get_context("spawn")


@dataclass(frozen=True)
class Limits:
    #: Processor time for one run, so that a busy host reaches the same verdicts.
    seconds: float
    #: Time on the clock after which a worker that does nothing has hung.
    idle_seconds: float
    memory_gib: float


class CannotLoad(Exception):
    """A file of tests does not load. The message says why."""


class _Lost(Exception):
    def __init__(self, outcome: Outcome, detail: str) -> None:
        super().__init__(detail)
        self.outcome = outcome


def prepare(limits: Limits) -> None:
    """Gives all later workers the GPU or the simulator, and one import of TensorFlow to share."""
    machine = launcher.Machine(
        memory_gib=_CARD_GIB,
        poison=True,
        cudnn_workspace_gib=_WORKSPACE_GIB,
        disk_gib=0,
        most_host_memory_gib=limits.memory_gib,
    )
    environment = _host.child_environment(machine, stock=False)
    environment["TF_INT64_DISABLE"] = "1"
    environment["TF_ENABLE_ONEDNN_OPTS"] = "0"  # Many tests compare with the plain CPU kernels.
    environment["PYTHONHASHSEED"] = "0"  # Some files number their tests in the order of a set.
    os.environ.clear()
    os.environ.update(environment)
    _FORKS.set_forkserver_preload(["tensorflow", f"{__package__}.upstream"])


class _Worker:
    def __init__(
        self, tree: Path, file: str, stock: bool, limits: Limits, limit: int | None
    ) -> None:
        self._limits = limits
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.channel, its_end = _FORKS.Pipe()
        arguments = its_end, tree, file, stock, Path(self._scratch.name), limit
        # The shared import has the patched modules.
        starter = _SPAWNS if stock and thresholds.are_for_patches() else _FORKS
        self._process = starter.Process(target=worker.serve, args=arguments)
        self._process.start()
        its_end.close()
        assert self._process.pid
        self._pid = self._process.pid

    def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._pid, signal.SIGKILL)
        self._process.kill()  # It may not have its group yet.
        self._process.join()
        self.channel.close()
        self._scratch.cleanup()

    def is_bloated(self) -> bool:
        """Whether what earlier tests have left could take the next one over the limit."""
        return usage.resident_bytes(self._pid) > self._limits.memory_gib * GIB / 2

    def answer(self, seconds: float) -> Any:
        """Its next message. Raises _Lost if it dies or passes a limit first."""
        deadline = usage.seconds(self._pid) + seconds
        worked, worked_at = 0.0, time.monotonic()
        while not self.channel.poll(_POLL_SECONDS):
            if usage.resident_bytes(self._pid) > self._limits.memory_gib * GIB:
                raise _Lost(Outcome.TOO_LARGE, f"over {self._limits.memory_gib:g} GiB")
            if usage.seconds(self._pid) > deadline:
                raise _Lost(Outcome.TOO_SLOW, f"over {seconds:g} s")
            if time.monotonic() - worked_at > self._limits.idle_seconds:
                # The group holds the simulator's compiler too, for which the worker waits.
                before, worked = worked, usage.seconds_of_group(self._pid)
                worked_at = time.monotonic()
                if worked - before < _PROGRESS_SECONDS:
                    raise _Lost(Outcome.HUNG, f"idle for {self._limits.idle_seconds:g} s")
        try:
            return self.channel.recv()
        except (EOFError, ConnectionError):
            raise self._death() from None

    def _death(self) -> _Lost:
        self._process.join()
        status = self._process.exitcode or 0
        log = Path(self._scratch.name, "log").read_text(errors="replace")
        outcome = Outcome.NOT_SIMULATED if status == _UNSUPPORTED_STATUS else Outcome.CRASHED
        return _Lost(outcome, _host.describe_death(status, log))


class Supervisor:
    """For one file, with the package or on stock. It starts a worker only when it needs one."""

    def __init__(
        self, tree: Path, file: str, limits: Limits, *, stock: bool, limit: int | None = None
    ) -> None:
        self._arguments = tree, file, stock, limits, limit
        self._limits = limits
        self._worker: _Worker | None = None
        self._names: list[str] = []
        self._last = ""

    def close(self) -> None:
        if self._worker:
            self._worker.stop()
        self._worker = None

    def names(self) -> list[str]:
        self._started()
        return self._names

    def run(self, name: str, threshold: int | None) -> Run:
        is_repeated = self._worker is not None and self._last == name
        self._last = name
        run = self._run(name, threshold)
        if is_repeated and run.outcome in FAILURES:
            # Its first run may have left something behind, such as a named resource.
            self.close()
            return self._run(name, threshold)
        return run

    def _run(self, name: str, threshold: int | None) -> Run:
        current = self._started()
        current.channel.send((name, threshold))
        try:
            run: Run = current.answer(self._limits.seconds)
        except _Lost as lost:
            self.close()
            return Run(threshold, lost.outcome, str(lost), self._limits.seconds)
        # After a fault on the device, every later call fails.
        if current.is_bloated() or (run.outcome in FAILURES and _OF_DEVICE.search(run.detail)):
            self.close()
        return run

    def _started(self) -> _Worker:
        if not self._worker:
            self._worker = _Worker(*self._arguments)
            try:
                self._names = self._worker.answer(_LOADING_SECONDS)
            except _Lost as lost:
                self.close()
                raise CannotLoad(str(lost)) from None
        return self._worker


class SupervisorOfPatches:
    """Has a worker for each threshold, since the patched kernels read theirs only once."""

    def __init__(self, tree: Path, file: str, limits: Limits) -> None:
        self._each = {
            limit: Supervisor(tree, file, limits, stock=False, limit=limit)
            for limit in thresholds.OF_PATCHES
        }

    def close(self) -> None:
        for supervisor in self._each.values():
            supervisor.close()

    def names(self) -> list[str]:
        return self._each[thresholds.OF_PATCHES[0]].names()

    def run(self, name: str, threshold: int | None) -> Run:
        assert threshold
        return self._each[threshold].run(name, threshold)


AnySupervisor = Supervisor | SupervisorOfPatches
