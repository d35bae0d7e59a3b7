"""What other processes take of the host, from Linux's /proc. One that has ended takes nothing."""

import os
from pathlib import Path

_PROC = Path("/proc")
# Positions in /proc/PID/stat, counted from the field after the program's name.
_GROUP, _RESIDENT_PAGES = 2, 21
_OWN_TICKS, _TICKS_WITH_CHILDREN = slice(11, 13), slice(11, 15)


def _fields(process: Path) -> list[str]:
    try:
        return (process / "stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []


def _seconds(ticks: list[str]) -> float:
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pid: int) -> int:
    fields = _fields(_PROC / str(pid))
    return int(fields[_RESIDENT_PAGES]) * os.sysconf("SC_PAGE_SIZE") if fields else 0


def seconds(pid: int) -> float:
    """Its processor time, without its children's."""
    return _seconds(_fields(_PROC / str(pid))[_OWN_TICKS])


def seconds_of_group(group: int) -> float:
    """The processor time of a process group, with the members that have ended."""
    return sum(
        _seconds(fields[_TICKS_WITH_CHILDREN])
        for fields in map(_fields, _PROC.glob("[0-9]*"))
        if fields and int(fields[_GROUP]) == group
    )
