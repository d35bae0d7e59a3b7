"""Runs a command, and reports its time and its peak memory. It needs only Python.

    python3 benchmarks/footprint.py ./build.sh demo

The memory is what all of the command's processes have resident, plus the whole host's file pages
that are not yet on disk. A library that two processes share counts twice, so it errs upward.
"""

import contextlib
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

_SAMPLE_SECONDS = 0.25


def _bytes(path: Path, fields: str) -> int:
    return 1024 * sum(map(int, re.findall(rf"(?m)^(?:{fields}):\s+(\d+)", path.read_text())))


def _parents() -> dict[int, int]:
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):  # The process has ended.
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    return parents


def _resident(process: int, parents: dict[int, int]) -> int:
    total = sum(_resident(child, parents) for child, of in parents.items() if of == process)
    with contextlib.suppress(OSError):
        total += _bytes(Path(f"/proc/{process}/status"), "VmRSS")
    return total


def main(command: list[str]) -> int:
    started, peak, most_resident = time.monotonic(), 0, 0
    with subprocess.Popen(command) as child:
        while child.poll() is None:
            unwritten = _bytes(Path("/proc/meminfo"), "Dirty|Writeback")
            resident = _resident(child.pid, _parents())
            peak, most_resident = max(peak, resident + unwritten), max(most_resident, resident)
            time.sleep(_SAMPLE_SECONDS)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{time.monotonic() - started:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of processor "
        f"time, {peak / 2**30:.2f} GiB at the peak ({most_resident / 2**30:.2f} GiB resident), "
        f"{usage.ru_oublock * 512 / 2**30:.1f} GiB written to disk",
        file=sys.stderr,
    )
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
