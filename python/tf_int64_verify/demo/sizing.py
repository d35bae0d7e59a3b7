"""The demo's batch, and whether this host can simulate it."""

from tf_int64 import _host
from tf_int64_sim import allowance, launcher
from tf_int64_sim.allowance import GIB, Allowance

from .outcome import DISTINCT, FIRST_LARGE_BATCH

_BATCH_ON_GPU = 1024
# With the command itself and a kernel's compiler, the default run then stays under 8 GiB.
_DEFAULT_SHARE_GIB = 7
# What the step writes on the simulator: a fixed part, and a part for each sample.
_FIXED_BYTES, _SAMPLE_BYTES = 2 * GIB, 11 * 2**20
# With less, TensorFlow and one piece of an op don't fit, and the step would wait on the disk.
_LEAST_SHARE = 3 * GIB


def _whole_repeats(batch: int) -> int:
    return -(-batch // DISTINCT) * DISTINCT


def choose_batch(asked: int | None) -> int:
    return _whole_repeats(asked or (FIRST_LARGE_BATCH if _host.is_simulated() else _BATCH_ON_GPU))


def _needs(batch: int) -> int:
    return _FIXED_BYTES + batch * _SAMPLE_BYTES


def machine(batch: int, is_default: bool) -> launcher.Machine:
    """The step's needs are known beforehand, so any part of the card may go to disk."""
    share = None
    if is_default and _host.is_simulated():
        share = max(_DEFAULT_SHARE_GIB, (_needs(batch) - allowance.spare_disk()) / GIB)
    return launcher.Machine(most_host_memory_gib=share, disk_gib=launcher.Machine.memory_gib)


def _fits(batch: int, allowed: Allowance) -> bool:
    has_share = allowed.share >= min(_LEAST_SHARE, _needs(batch))
    return has_share and _needs(batch) <= allowed.share + allowed.disk_limit


def refusal(batch: int, allowed: Allowance) -> str | None:
    """What the batch needs and what to run in its place, if it does not fit."""
    if _fits(batch, allowed):
        return None
    smaller = [n for n in range(choose_batch(None), batch, DISTINCT) if _fits(n, allowed)]
    if smaller:
        advice = f"`tf-int64 demo --batch {smaller[-1]}` fits, and is above 2^31 elements too."
    else:
        advice = (
            "`tf-int64 verify ResizeNearestNeighbor/float16` runs its upsampling above 2^31 "
            "elements in 7 GiB, and with `--size small` runs the same code in under 1 GiB."
        )
    return (
        f"Batch {batch} needs {_needs(batch) / GIB:.1f} GiB on the simulator, at least "
        f"{min(_LEAST_SHARE, _needs(batch)) / GIB:.1f} of them in memory. This host can spare "
        f"{allowed.share / GIB:.1f} GiB of memory ({allowed.available / GIB:.1f} of its "
        f"{allowed.total / GIB:.1f} are free; --host-memory sets the share) and "
        f"{allowed.disk_limit / GIB:.1f} GiB of disk.\n{advice}"
    )
