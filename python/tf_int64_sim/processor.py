"""What the host's processor offers the simulator."""

from pathlib import Path


def has(*features: str) -> bool:
    return set(features) <= set(Path("/proc/cpuinfo").read_text().split())


def lockstep_target() -> str:
    """The compiler's name for the widest vectors on which threads can run in lockstep."""
    return "skylake-avx512" if has("avx512f", "avx512dq", "avx512bw", "avx512vl") else "haswell"
