"""Keeps every run, under the digest of the code that made it."""

import dataclasses
import json
import sqlite3
from collections import defaultdict
from pathlib import Path

from .run import Outcome, Run

_TABLES = """
    CREATE TABLE IF NOT EXISTS listings (digest PRIMARY KEY, names);
    CREATE TABLE IF NOT EXISTS runs (digest, file, test, run);
    CREATE INDEX IF NOT EXISTS runs_of_file ON runs (file);
    PRAGMA synchronous = OFF;
"""


def _decoded(text: str) -> Run:
    fields = json.loads(text)
    return Run(**fields | {"outcome": Outcome(fields["outcome"])})


class Store:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(path, isolation_level=None)
        self._database.executescript(_TABLES)

    def names(self, digest: str) -> list[str] | None:
        """Those of a file's tests, if it has been loaded."""
        query = "SELECT names FROM listings WHERE digest = ?"
        found = self._database.execute(query, [digest]).fetchone()
        return json.loads(found[0]) if found else None

    def set_names(self, digest: str, names: list[str]) -> None:
        self._database.execute("REPLACE INTO listings VALUES (?, ?)", [digest, json.dumps(names)])

    def add(self, digest: str, file: str, test: str, run: Run) -> None:
        row = digest, file, test, json.dumps(dataclasses.asdict(run))
        self._database.execute("INSERT INTO runs VALUES (?, ?, ?, ?)", row)

    def forget(self, digest: str, file: str, test: str) -> None:
        query = "DELETE FROM runs WHERE digest = ? AND file = ? AND test = ?"
        self._database.execute(query, [digest, file, test])

    def runs(self, digest: str, file: str) -> defaultdict[str, list[Run]]:
        """By test, oldest first."""
        found = defaultdict(list)
        query = "SELECT test, run FROM runs WHERE digest = ? AND file = ? ORDER BY rowid"
        for test, run in self._database.execute(query, [digest, file]):
            found[test].append(_decoded(run))
        return found

    def latest_with_package(self, file: str) -> dict[str, list[Run]]:
        """Each test's runs with the last version of the package that ran it."""
        by_version = defaultdict(list)
        latest = {}
        query = "SELECT digest, test, run FROM runs WHERE file = ? ORDER BY rowid"
        for digest, test, text in self._database.execute(query, [file]):
            if (run := _decoded(text)).threshold:
                by_version[digest, test].append(run)
                latest[test] = by_version[digest, test]
        return latest
