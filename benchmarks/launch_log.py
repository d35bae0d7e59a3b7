"""Reads the counting simulator's log."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def counted_kernels(lines: Iterable[str]) -> list[dict[str, Any]]:
    """Each launch's counts, and under "image" the file that has its kernel."""
    launches = (x.removeprefix("counts ").split("\t") for x in lines if x.startswith("counts "))
    return [json.loads(counts) | {"image": Path(image)} for image, counts in launches]
