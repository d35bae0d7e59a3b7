"""The share of the host, on made-up hosts and containers."""

import os

import pytest

from tf_int64_sim import allowance, cache
from tf_int64_sim.allowance import GIB


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Makes a host of 24 GiB, with further files under /proc and /sys/fs/cgroup."""

    def make(available=23, groups="0::/", **files):
        files["proc/meminfo"] = f"MemTotal: {24 << 20} kB\nMemAvailable: {available << 20} kB\n"
        files = {"proc/self/cgroup": groups, "proc/self/mountinfo": ""} | files
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(text))

    monkeypatch.setattr(allowance, "_PROC", tmp_path / "proc")
    monkeypatch.setattr(allowance, "_CGROUPS", tmp_path / "cgroup")
    monkeypatch.delenv("TF_INT64_HOST_MEMORY", raising=False)
    return make


@pytest.mark.parametrize(("available", "share"), [(23, 15), (12, 4), (5, 0)])
def test_a_third_stays_free_and_the_disk_makes_up_for_it(host, available, share):
    host(available)
    found = allowance.find()
    assert found.share == share * GIB
    assert found.disk == min((available - share) * GIB, found.disk_limit)
    assert allowance.find(most_gib=7).share == min(share, 7) * GIB


VERSION_2 = {"memory.max": 12 * GIB, "memory.stat": f"anon_thp 5\nanon {GIB}\nshmem {GIB}\n"}
VERSION_1 = {"memory.limit_in_bytes": 12 * GIB, "memory.stat": f"total_rss {2 * GIB}\n"}


@pytest.mark.parametrize(
    ("groups", "folder", "files"),
    [
        ("0::/", "", VERSION_2),
        ("0::/job/step", "job/", VERSION_2 | {"step/memory.max": "max"}),
        ("4:memory:/docker/unseen\n0::/", "memory/", VERSION_1),
        ("4:cpu,memory:/slurm/job", "memory/slurm/job/", VERSION_1),
    ],
)
def test_a_containers_limit_is_the_hosts_size(host, groups, folder, files):
    host(groups=groups, **{f"cgroup/{folder}{name}": text for name, text in files.items()})
    found = allowance.find()
    assert (found.total, found.available, found.share) == (12 * GIB, 10 * GIB, 6 * GIB)


def test_the_gauges_follow_what_other_processes_take(host):
    host(23)
    _, *of_host = allowance.find().gauges
    host(9)
    assert min(gauge.room() for gauge in of_host) == GIB


@pytest.mark.parametrize(
    ("named", "share"), [("2", 2), (" 20 GiB", 20), ("20.5g", 20.5), ("99", 21.8)]
)
def test_a_named_share_may_take_from_the_third_but_not_all(host, monkeypatch, named, share):
    host()
    monkeypatch.setenv("TF_INT64_HOST_MEMORY", named)
    assert allowance.find(most_gib=7).share / GIB == pytest.approx(share)


@pytest.mark.parametrize("named", ["0", "-4", "lots", "8 MB", "9" * 400])
def test_a_bad_share_is_named(host, monkeypatch, named):
    host()
    monkeypatch.setenv("TF_INT64_HOST_MEMORY", named)
    with pytest.raises(ValueError, match="TF_INT64_HOST_MEMORY must be a number of GiB"):
        allowance.find()


@pytest.mark.parametrize(("kind", "is_disk"), [("ext4", True), ("tmpfs", False)])
def test_a_cache_in_memory_is_no_disk(host, kind, is_disk):
    device = cache.root().stat().st_dev
    mount = f"36 35 {os.major(device)}:{os.minor(device)} / /a\\040b rw - {kind} none rw"
    host(**{"proc/self/mountinfo": mount})
    assert bool(allowance.find().disk_limit) == is_disk
