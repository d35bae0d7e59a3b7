"""The command line of `./build.sh bench`."""

import argparse
import os
import re
import sys
from pathlib import Path

from tf_int64 import _driver, _host
from tf_int64_sim import Unavailable

from . import parts, report

_PARTS = {
    "overhead": parts.overhead,
    "import": parts.imports,
    "cuts": parts.cuts,
    "kernels": parts.kernels,
    "counts": parts.counts,
    "estimates": parts.estimates,
}


def _hardware() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    host = f"{len(os.sched_getaffinity(0))} cores of {name[1] if name else 'an unknown CPU'}"
    driver = None if _host.is_simulated() else _driver.find()
    return f"{driver.cards[0].name if driver else 'The simulator'}, on {host}"


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./build.sh bench",
        epilog="Exit status: 0, or 1 if a target is missed or a part fails.",
    )
    add = parser.add_argument
    add("parts", metavar="PART", nargs="*", help=f"{', '.join(_PARTS)} (default: all)")
    add("--rounds", metavar="N", type=int, default=21, help="of timing (default: %(default)s)")
    add("--out", metavar="DIR", type=Path, default="dist/bench", help="default: %(default)s")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in _PARTS]:
        parser.error(f"there is no part {unknown[0]!r}: choose from {', '.join(_PARTS)}")
    if options.rounds < 2:
        parser.error("--rounds must be 2 or more")
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"can't create {options.out}: {error.strerror}")
    hardware, sections = _hardware(), []
    print(f"{hardware}.", flush=True)
    for name in options.parts or _PARTS:
        try:
            section = _PARTS[name](options.rounds)
        except (parts.Failed, Unavailable) as error:
            section = report.Section(name, f"FAILED: {error}", has_miss=True)
        print(f"\n## {section.title}\n\n{section.text}", flush=True)
        sections.append(section)
    page = [f"# Benchmark\n\n{hardware}.", *(f"## {x.title}\n\n{x.text}" for x in sections)]
    (options.out / "bench.md").write_text("\n\n".join(page) + "\n")
    (options.out / "bench.svg").write_text(report.plot(hardware, sections))
    print(f"\nWrote bench.md and bench.svg in {options.out}.")
    return int(any(section.has_miss for section in sections))


if __name__ == "__main__":
    sys.exit(main())
