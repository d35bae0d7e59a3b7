"""./build.sh conformance"""

import argparse
import signal
import sqlite3
import sys
from pathlib import Path

import tf_int64
from tf_int64 import _host, _release
from tf_int64_sim import Unavailable
from tools import ToolError, host
from tools.patches import trees

from . import digests, report, selection, supervisor
from .store import Store
from .suite import Suite
from .verdict import Verdict

_FAULTS, _CANT_RUN, _INTERRUPTED = 1, 2, 130


def _positive(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"expected a number above 0, not {text!r}")
    return float(text)


def _count(text: str) -> int:
    _positive(text)
    return int(text)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./build.sh conformance",
        description="Runs TensorFlow's own kernel tests with the package, at lowered thresholds. "
        "It goes on from the results that it has for the same sources.",
        epilog="Exit status: 0, or 1 if there is a fault, or 2 if a file can't be run.",
    )
    add = parser.add_argument
    add(
        "tests",
        metavar="FILE[::CLASS[.TEST]]",
        nargs="*",
        help="under tensorflow/python (default: those in conformance/files.txt)",
    )
    add("--sample", metavar="N", type=_count, help="at most N tests of each file")
    add("--failures", action="store_true", help="only tests that failed when they last ran")
    add("--unfinished", action="store_true", help="run tests again that passed a limit")
    add("--no-run", action="store_true", help="only report the results so far")
    add("--seconds", type=_positive, default=10, help="processor time for a run (default: 10)")
    add("--idle-seconds", type=_positive, default=30, help="what counts as a hang (default: 30)")
    add("--host-memory", metavar="GiB", type=_positive, default=3, help="for a run (default: 3)")
    add(
        "--results",
        metavar="FILE",
        type=Path,
        default=host.cache() / "conformance.sqlite",
        help="where results are kept (default: in the cache)",
    )
    add("--tree", metavar="DIR", type=Path, help="TensorFlow's source (default: the pinned one)")
    return parser.parse_args()


def _choose(suite: Suite, wanted: list[str], options: argparse.Namespace) -> list[str]:
    if suite.names is None:
        return []
    names = selection.matching(suite.file, suite.names, wanted)
    if options.failures:
        names = list(set(names).intersection(suite.earlier_failures()))
    return selection.interleaved(names)[: options.sample]


def _run(suite: Suite, wanted: list[str], options: argparse.Namespace) -> list[str]:
    """Returns the tests that it chose."""
    with suite.supervisor(options.limits, stock=False) as with_package:
        suite.list_tests(with_package)
        names = _choose(suite, wanted, options)
        for name in names:
            if options.failures or (
                options.unfinished and suite.verdict(name) == Verdict.UNFINISHED
            ):
                suite.forget(name)
            _check_installation(options.installed_at)
            suite.run_with_package(with_package, name)
    with suite.supervisor(options.limits, stock=True) as on_stock:
        suite.run_suspects_on_stock(on_stock, names)
    counts = report.count(suite, names)
    host.say(f"{suite.file}: " + ", ".join(f"{counts[kind]} {kind}" for kind in counts))
    return names


def _installed_at() -> float:
    return Path(tf_int64.__file__).stat().st_mtime


def _check_installation(installed_at: float) -> None:
    """A new worker would import other code than the digest names."""
    if _installed_at() != installed_at:
        raise ToolError("the package was installed again during the run; start it again")


def _main(options: argparse.Namespace) -> int:
    tree = (options.tree or trees.stock()).resolve()
    files = selection.by_file(tree, options.tests)
    store, versions = Store(options.results), digests.current()
    options.limits = supervisor.Limits(options.seconds, options.idle_seconds, options.host_memory)
    options.installed_at = _installed_at()
    target = _host.describe_target()
    print(f"Sources {versions.package}, TensorFlow {_release.installed()}, {target}.\n", flush=True)
    if not options.no_run:
        supervisor.prepare(options.limits)
    chosen, status = {}, 0
    for file, wanted in files.items():
        suite = Suite(tree, file, store, versions)
        if options.failures and not suite.earlier_failures():
            continue
        try:
            chosen[suite] = (_choose if options.no_run else _run)(suite, wanted, options)
        except supervisor.CannotLoad as error:
            print(f"{file} does not load: {error}", flush=True)
            status = _CANT_RUN
    report.print_faults(chosen)
    report.print_counts(chosen)
    report.print_ops(chosen)
    if unlisted := [suite.file for suite in chosen if suite.names is None]:
        print(f"Not in the counts, because they have not been loaded: {', '.join(unlisted)}")
    has_faults = any(report.count(suite, names)[Verdict.FAULT] for suite, names in chosen.items())
    return _FAULTS if has_faults else status


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the worker is stopped too.
    try:
        sys.exit(_main(_parse()))
    except (ToolError, Unavailable, OSError, sqlite3.Error) as problem:
        host.say(f"conformance: {problem}")
        sys.exit(_CANT_RUN)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
