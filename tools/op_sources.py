"""Names the version of the code that a recorded run of a case depends on."""

import functools
import re
from pathlib import Path

from tf_int64_verify.cases import CASES, MODULES
from tf_int64_verify.job import Job

from . import ROOT
from .digests import of_files, sources_in

_NATIVE = ROOT / "tf_int64_ops"
_VERIFY = ROOT / "python/tf_int64_verify"
#: What makes a case's data, runs it and judges it.
_HARNESS = "check", "data", "on_cpu", "problem", "programs", "registry", "run_op"


@functools.cache
def _rules_in(path: Path) -> str:
    return path.read_text().partition("RuleTable&")[2]


@functools.cache
def families(op: str) -> list[Path]:
    """The folders with a rule that names the op. Others may run it, but don't decide its calls."""
    named = re.compile(rf'(?<=[" ]){op}(?=[" ])')
    sources = (x for x in sources_in(_NATIVE / "plans") if x.parent.name not in ("plans", "core"))
    return sorted({x.parent for x in sources if named.search(_rules_in(x))})


def depends_on(job: Job) -> list[Path]:
    """The simulator is left out: it is the instrument, and each result says if it ran on it."""
    case = CASES[job.case]
    files = [ROOT / "python" / f"{MODULES[job.case].replace('.', '/')}.py"]
    files += [*sources_in(_VERIFY / "cases/shared"), *(_VERIFY / f"{name}.py" for name in _HARNESS)]
    if job.stock:
        return files
    folders = [_NATIVE / "plans/core", *families(case.op), _NATIVE / "runtime"]
    folders.append(_NATIVE / "release")
    folders.append(_NATIVE / ("xla" if job.mode == "xla" else "kernels"))
    if case.is_program:  # It runs several ops, through TensorFlow's Python.
        folders += [_NATIVE / "plans", ROOT / "python/tf_int64/_fixes"]
    return files + [path for folder in folders for path in sources_in(folder)]


def digest(job: Job) -> str:
    return of_files(depends_on(job))


def of_ops(jobs: list[Job], ops: list[str]) -> list[Job]:
    """Those of the named op types, in the names' order, or all if none is named."""
    if unknown := set(ops) - {CASES[job.case].op for job in jobs}:
        raise ValueError(f"there is no case for {min(unknown)!r}")
    return [job for op in dict.fromkeys(ops) for job in jobs if CASES[job.case].op == op] or jobs
