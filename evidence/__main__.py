"""The command line of `./build.sh evidence`."""

import argparse
import sys
from pathlib import Path

from .results import SECONDS, Unusable

_FOLDER = Path("dist/evidence")


def _pack(options: argparse.Namespace) -> int:
    from .pack import pack

    pack(options.bundle, options.small, options.tiles, options.patched_python)
    return 0


def _run(options: argparse.Namespace) -> int:
    from .supervisor import run

    if unknown := [name for name in options.parts if name not in SECONDS]:
        raise Unusable(f"there is no part {unknown[0]!r}: choose from {', '.join(SECONDS)}")
    if not 0 < options.patience <= 1000:
        raise Unusable(f"--patience must be above 0 and at most 1000, not {options.patience}")
    return run(options.bundle, options.parts or list(SECONDS), options.results, options.patience)


def _report(options: argparse.Namespace) -> int:
    from .report import report

    return report(options.results, options.out)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./build.sh evidence", allow_abbrev=False)
    add_command = parser.add_subparsers(required=True, metavar="pack|run|report").add_parser
    bundle, results = _FOLDER / "bundle.zip", _FOLDER / "results.jsonl"
    default = "default: %(default)s"

    pack = add_command("pack", help="record a bundle on the simulator", allow_abbrev=False)
    add = pack.add_argument
    add("--bundle", metavar="FILE", type=Path, default=bundle, help=default)
    add("--small", action="store_true", help="only small sizes, to rehearse on the simulator")
    add("--no-patched", action="store_true", help="leave out the patched kernels")
    add("--no-tiles", action="store_true", help="leave out the builds with other tile sizes")
    add("--tiles", nargs=2, type=Path, default=[], help=argparse.SUPPRESS)
    add("--patched-python", help=argparse.SUPPRESS)
    pack.set_defaults(command=_pack)

    run = add_command(
        "run",
        help="run a bundle on this host's first card",
        epilog="Exit status: 0, or 1 if something is wrong, crashes or is left for lack of time.",
    )
    add = run.add_argument
    add("parts", metavar="PART", nargs="*", help=f"{', '.join(SECONDS)} (default: all)")
    add("--bundle", metavar="FILE", type=Path, default=bundle, help=default)
    add("--results", metavar="FILE", type=Path, default=results, help=f"added to; {default}")
    add("--patience", metavar="N", type=float, default=1, help="multiplies each part's time limit")
    run.set_defaults(command=_run)

    report = add_command("report", help="write the results as tables and a plot")
    add = report.add_argument
    add(
        "results",
        metavar="FILE",
        nargs="*",
        type=Path,
        default=[results],
        help=f"default: {results}",
    )
    add("--out", metavar="DIR", type=Path, help="for gpu.md and gpu.svg, in place of the manual")
    report.set_defaults(command=_report)
    return parser


def main() -> int:
    options = _parser().parse_args()
    try:
        return int(options.command(options))
    except (Unusable, OSError) as error:
        print(f"build.sh evidence: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
