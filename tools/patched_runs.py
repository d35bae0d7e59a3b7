"""The runs at real size on the patched TensorFlow. `./build.sh ops --patched` makes them there."""

import argparse
import functools
import sys

import tomllib

from tf_int64 import _patched_ops
from tf_int64_verify import command, records
from tf_int64_verify.cases import CASES
from tf_int64_verify.job import Job
from tf_int64_verify.problem import SIZES

from . import op_sources
from .digests import of_files
from .patches import PATCHES

RECORD = PATCHES / "results.jsonl"
_LISTS = tomllib.loads((PATCHES / "cases.toml").read_text())
#: The patches that the others are made of.
SHARED: list[str] = _LISTS["shared"]
#: By patch: the cases that run its kernels above 2^32.
CASES_OF: dict[str, list[str]] = _LISTS["cases"]
#: By patch: the other ops that run those kernels.
SHARING: dict[str, list[str]] = _LISTS["sharing"]
#: By reason: the patches that have no case.
WITHOUT_CASES: dict[str, list[str]] = _LISTS["none"]


@functools.cache
def patches_of(op: str) -> list[str]:
    return [
        patch
        for patch, names in CASES_OF.items()
        if op in [*(CASES[x].op for x in names), *SHARING.get(patch, [])]
    ]


def jobs() -> list[Job]:
    """Above 2^31, an op that the series covers is also held to the forms that only plans were."""
    cases = [case for case in CASES.values() if set(SIZES) <= set(case.sizes)]
    return [
        *(
            Job(x.name, "2^31", "eager", False)
            for x in cases
            if patches_of(x.op) or not x.needs_hook
        ),
        *(Job(name, "2^32", "eager", False) for names in CASES_OF.values() for name in names),
    ]


def digest(job: Job) -> str:
    """It also changes when the hook starts or stops leaving the op to the series."""
    op = CASES[job.case].op
    patches = [PATCHES / f"{name}.patch" for name in [*SHARED, *patches_of(op)]]
    return of_files([*op_sources.depends_on(job), *patches]) + "+" * (op in _patched_ops.ALL)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./build.sh ops --patched")
    add = parser.add_argument
    add("ops", metavar="OP", nargs="*", help="make only the runs of these op types (default: all)")
    add("--size", choices=["2^31", "2^32"], help="make only the runs of this size")
    options = parser.parse_args()
    of_size = [job for job in jobs() if options.size in (None, job.size)]
    try:
        records.check(RECORD)
        status = command.run(op_sources.of_ops(of_size, options.ops), False, RECORD, digest)
    except ValueError as error:
        parser.error(str(error))
    known = records.read(RECORD)
    records.rewrite(RECORD, (known[job] for job in jobs() if job in known))
    return status


if __name__ == "__main__":
    sys.exit(main())
