"""How much of the host's memory and disk a simulated program may take."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import cache, settings

GIB = 2**30

_PROC, _CGROUPS = Path("/proc"), Path("/sys/fs/cgroup")
_FILESYSTEMS_IN_MEMORY = "tmpfs", "ramfs"


@dataclass(frozen=True)
class Gauge:
    """The bytes that a bound leaves: `base + scale * value`, for a value in a file of Linux's."""

    base: int
    scale: int
    field: str
    file: Path

    def room(self) -> int:
        return self.base + self.scale * _value(self.file, self.field)

    def less(self, kept: int) -> "Gauge":
        return Gauge(self.base - kept, self.scale, self.field, self.file)


@dataclass(frozen=True)
class Allowance:
    """All in bytes."""

    #: The host's memory, or its container's, and the part of it that is free now.
    total: int
    available: int
    #: What a process may have in memory.
    share: int
    #: The bounds that the simulator watches as it runs, which other processes use up too.
    gauges: list[Gauge]
    #: How far it may exceed them when the disk is full, before it stops the process.
    overdraft: int
    #: What it may write beyond its share before allocations fail, and what the disk can spare.
    disk: int
    disk_limit: int


def _value(file: Path, field: str) -> int:
    found = re.search(rf"(?m)^{field}\s+(\d+)", file.read_text())
    return int(found[1]) if found else 0


def _bounds() -> Iterator[tuple[int, Gauge]]:
    """The size and the free part of the host, and of each control group around this process."""
    meminfo = _PROC / "meminfo"
    yield 1024 * _value(meminfo, "MemTotal:"), Gauge(0, 1024, "MemAvailable:", meminfo)
    for line in (_PROC / "self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            mount, limit_name, used, shared = _CGROUPS, "memory.max", "anon", "shmem"
        elif "memory" in controllers.split(","):  # Version 1.
            mount, limit_name = _CGROUPS / "memory", "memory.limit_in_bytes"
            used, shared = "total_rss", "total_shmem"
        else:
            continue
        group = Path(path.lstrip("/"))
        for folder in (mount / level for level in [group, *group.parents]):
            limit, stat = folder / limit_name, folder / "memory.stat"
            if limit.exists() and (text := limit.read_text().strip()).isdecimal():
                yield int(text), Gauge(int(text) - _value(stat, shared), -1, used, stat)


def spare_disk() -> int:
    """Two thirds of what is free for the cache, unless that folder is itself in memory."""
    folder = cache.root()
    device = folder.stat().st_dev
    for mount in (_PROC / "self/mountinfo").read_text().splitlines():
        number, kind = mount.split()[2], mount.partition(" - ")[2].split()[0]
        if number == f"{os.major(device)}:{os.minor(device)}" and kind in _FILESYSTEMS_IN_MEMORY:
            return 0
    return shutil.disk_usage(folder).free * 2 // 3


def find(most_gib: float | None = None, disk_gib: float | None = None) -> Allowance:
    """The share leaves a third of the host free, and is at most `most_gib`.

    A share that the user has named replaces both rules, and leaves a twentieth. Unless `disk_gib`
    is given, the disk makes up the difference between the share and the available memory.
    """
    sizes = list(_bounds())
    bounds = [gauge for size, gauge in sizes if size <= sizes[0][0]]
    total = min(size for size, _ in sizes)
    available = max(min(gauge.room() for gauge in bounds), 0)
    kept = total // 3
    if named := settings.host_memory_gib():
        most_gib = named
        kept = min(kept, max(available - int(named * GIB), total // 20))
    share = max(min(available - kept, int(most_gib * GIB) if most_gib else total), 0)
    own = Gauge(share, -1024, "VmRSS:", Path("/proc/self/status"))
    limit = spare_disk()
    disk = min(available - share, limit) if disk_gib is None else int(disk_gib * GIB)
    gauges = [own, *(gauge.less(kept) for gauge in bounds)]
    return Allowance(total, available, share, gauges, kept * 3 // 4, disk, limit)
