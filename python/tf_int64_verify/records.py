"""A file of results, one line of JSON each, from which a run resumes and the op table is made."""

import dataclasses
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, get_args

from tf_int64 import _host, _release

from .job import Job, Result, Status

Row = dict[str, Any]

_LONGEST_LINE = 2**20


def _setting() -> Row:
    return {"simulated": _host.is_simulated(), "tensorflow": _release.public_version()}


def row(job: Job, result: Result, seconds: float) -> Row:
    described = dataclasses.asdict(job) | dataclasses.asdict(result)
    return {"op": job.case.partition("/")[0], **described, "seconds": seconds, **_setting()}


def _lines(path: Path) -> Iterator[str]:
    """One that is too long comes in parts, so that no file can fill the memory."""
    if not path.exists() or path.samefile(os.devnull):
        return
    if not path.is_file():  # A pipe would be waited for, and a device may have no end.
        raise ValueError(f"{path} is not a regular file")
    with path.open(errors="replace") as file:
        yield from iter(lambda: file.readline(_LONGEST_LINE), "")


def _parse(line: str) -> tuple[Job, Row]:
    found = json.loads(line)
    if found["status"] not in get_args(Status) or not _setting().keys() <= found.keys():
        raise ValueError
    return Job(*(found[field.name] for field in dataclasses.fields(Job))), found


def read(path: Path) -> dict[Job, Row]:
    """The latest result of each job. Raises ValueError if the file holds anything else."""
    rows = {}
    for number, line in enumerate(_lines(path), 1):
        try:
            if line.strip():
                job, found = _parse(line)
                rows[job] = found
        except (ValueError, KeyError, TypeError, RecursionError):
            raise ValueError(f"line {number} of {path} is not a result of verify") from None
    return rows


def check(path: Path) -> None:
    """Raises ValueError unless a run here may go on from this file."""
    for found in read(path).values():
        if found | _setting() != found:
            where = "the simulator" if found["simulated"] else "a GPU"
            raise ValueError(
                f"{path} holds results from TensorFlow {found['tensorflow']} on {where}; "
                "name another file"
            )
    path.open("a").close()


def append(path: Path, result: Row) -> None:
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        if file.read(1) not in (b"", b"\n"):
            file.write(b"\n")
        file.write(json.dumps(result).encode() + b"\n")


def rewrite(path: Path, results: Iterable[Row]) -> None:
    """Replaces the file all at once, so that a run that is stopped loses nothing."""
    unfinished = path.with_name(f".{path.name}")
    unfinished.write_text("".join(f"{json.dumps(result)}\n" for result in results))
    unfinished.replace(path)
