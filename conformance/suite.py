"""One file of tests: what is known of each, and the runs that are still due."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from . import TESTS_IN_TREE, thresholds, verdict
from .digests import Digests
from .run import FAILURES, Run
from .store import Store
from .supervisor import AnySupervisor, Limits, Supervisor, SupervisorOfPatches
from .verdict import Verdict


class Suite:
    def __init__(self, tree: Path, file: str, store: Store, digests: Digests) -> None:
        self.file = file
        self._tree, self._store = tree, store
        self._of_package = digests.with_package(tree / TESTS_IN_TREE / file)
        self._of_stock = digests.on_stock(tree / TESTS_IN_TREE / file)
        #: None until the file has been loaded.
        self.names = store.names(self._of_stock)
        self.runs = store.runs(self._of_package, file)
        self._stock_runs = store.runs(self._of_stock, file)

    def _on_stock(self, name: str) -> Run | None:
        return next(iter(self._stock_runs[name]), None)

    def suspect(self, name: str) -> Run | None:
        return verdict.suspect(self.runs[name])

    def verdict(self, name: str) -> Verdict:
        return verdict.judge(name, self.runs[name], self._on_stock(name))

    def earlier_failures(self) -> list[str]:
        """The tests that failed when they last ran, and are not known to fail on stock."""
        return [
            name
            for name, runs in self._store.latest_with_package(self.file).items()
            if verdict.suspect(runs)
            and not any(run.outcome in FAILURES for run in self._stock_runs[name])
        ]

    def forget(self, name: str) -> None:
        """Makes a test due again. A pass or a failure on stock stays."""
        if self.verdict(name) == Verdict.UNFINISHED:
            self._store.forget(self._of_stock, self.file, name)
            self._stock_runs[name].clear()
        self._store.forget(self._of_package, self.file, name)
        self.runs[name].clear()

    def supervisor(self, limits: Limits, *, stock: bool) -> contextlib.closing[AnySupervisor]:
        if thresholds.are_for_patches() and not stock:
            return contextlib.closing(SupervisorOfPatches(self._tree, self.file, limits))
        return contextlib.closing(Supervisor(self._tree, self.file, limits, stock=stock))

    def list_tests(self, supervisor: AnySupervisor) -> list[str]:
        if self.names is None:
            self.names = supervisor.names()
            self._store.set_names(self._of_stock, self.names)
        return self.names

    def run_with_package(self, supervisor: AnySupervisor, name: str) -> None:
        while threshold := thresholds.following(self.runs[name]):
            run = supervisor.run(name, threshold)
            self._store.add(self._of_package, self.file, name, run)
            self.runs[name].append(run)

    def run_suspects_on_stock(self, supervisor: AnySupervisor, names: Sequence[str]) -> None:
        for name in names:
            if self.suspect(name) and not self._on_stock(name):
                run = supervisor.run(name, None)
                self._store.add(self._of_stock, self.file, name, run)
                self._stock_runs[name].append(run)
