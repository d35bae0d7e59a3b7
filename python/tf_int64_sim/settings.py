"""The environment variable that sizes the simulator. A bad value raises ValueError, naming it."""

import os
import re

MOST_HOST_MEMORY_GIB = 2**20


def host_memory_gib() -> float | None:
    """The simulator's share of the host's memory."""
    name = "TF_INT64_HOST_MEMORY"
    text = os.environ.get(name, "").strip()
    if not text:
        return None
    number = re.fullmatch(r"(?i)([0-9]+(?:\.[0-9]*)?) *(?:G|GB|GiB)?", text)
    if not number or not 1 <= float(number[1]) <= MOST_HOST_MEMORY_GIB:
        most = MOST_HOST_MEMORY_GIB
        raise ValueError(f"{name} must be a number of GiB from 1 up to {most}, not {text!r}")
    return float(number[1])
