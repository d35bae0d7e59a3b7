"""Chooses the thresholds at which a test runs. Tests' tensors have from one element to millions."""

import functools
from collections.abc import Sequence

from tf_int64 import _overlay

from .run import Outcome, Run

#: None divides the usual sizes of tests, so that last pieces are short.
LADDER = 5, 50, 450, 4500, 45_000, 450_000
FIRST = LADDER[1]
_RUNGS_WHEN_SLOW = 2
#: For the patched kernels: their own, at which users run them, and one for their 64-bit paths.
OF_PATCHES = 2**31 - 2**24, 20

#: Whether the patched kernels are under test, and not the plans.
are_for_patches = functools.cache(_overlay.uses_patches)


def _above(threshold: int, rungs: int) -> int | None:
    higher = [rung for rung in LADDER if rung > threshold]
    return higher[rungs - 1] if len(higher) >= rungs else None


def following(runs: Sequence[Run]) -> int | None:
    """The threshold for the next run with the package, or None after the last."""
    if are_for_patches():
        is_due = len(runs) < len(OF_PATCHES) and all(x.outcome == Outcome.PASSED for x in runs)
        return OF_PATCHES[len(runs)] if is_due else None
    if not runs:
        return FIRST
    last = runs[-1]
    assert last.threshold
    if last.threshold < FIRST:
        return None
    if last.outcome == Outcome.REFUSED:  # What follows the refused call has yet to run.
        return _above(last.threshold, 1)
    if len(runs) > 1:
        return None
    if last.outcome == Outcome.TOO_SLOW:  # Fewer pieces are quicker.
        return _above(last.threshold, _RUNGS_WHEN_SLOW)
    if last.outcome == Outcome.PASSED and not last.planned:
        return LADDER[0]
    return None
