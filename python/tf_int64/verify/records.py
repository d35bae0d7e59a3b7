"""A file of results, one line of JSON each, from which a run resumes and the op table is made."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from .. import _host, _release
from .job import Job, Result

Row = dict[str, Any]


def _setting() -> Row:
    return {"simulated": _host.is_simulated(), "tensorflow": _release.built_for()}


def row(job: Job, result: Result, seconds: float) -> Row:
    described = dataclasses.asdict(job) | dataclasses.asdict(result)
    return {"op": job.case.partition("/")[0], **described, "seconds": seconds, **_setting()}


def read(path: Path) -> dict[Job, Row]:
    """The latest result of each job. Raises ValueError if the file holds anything else."""
    rows = {}
    lines = path.read_text(errors="replace").splitlines() if path.exists() else []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                found = json.loads(line)
                job = Job(*(found[field.name] for field in dataclasses.fields(Job)))
                rows[job] = found | {name: found[name] for name in ("status", *_setting())}
        except (ValueError, KeyError, TypeError):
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
    unended = path.read_bytes()[-1:] not in (b"", b"\n")
    with path.open("a") as file:
        file.write("\n" * unended + json.dumps(result) + "\n")
