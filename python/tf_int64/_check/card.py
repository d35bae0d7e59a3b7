"""The size of the card that a step is to fit."""

from .. import _driver
from .report import GIB

_A100 = 80 * GIB


def size(gib: float | None) -> int:
    """By default that of the smallest card that this process would see, or else of an A100."""
    if gib is None:
        return min((memory for memory, _ in _driver.cards_in_child() or []), default=_A100)
    if not 0 < gib <= 2**20:
        raise ValueError(f"memory must be a number of GiB above 0, not {gib}")
    return int(gib * GIB)
