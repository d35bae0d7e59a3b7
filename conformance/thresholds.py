"""Chooses the thresholds at which a test runs. Tests' tensors have from one element to millions."""

from collections.abc import Sequence

from .run import Outcome, Run

#: None divides the usual sizes of tests, so that last pieces are short.
LADDER = 5, 50, 450, 4500, 45_000, 450_000
FIRST = LADDER[1]
_RUNGS_WHEN_SLOW = 2


def _above(threshold: int, rungs: int) -> int | None:
    higher = [rung for rung in LADDER if rung > threshold]
    return higher[rungs - 1] if len(higher) >= rungs else None


def following(runs: Sequence[Run]) -> int | None:
    """The threshold for the next run with the package, or None after the last."""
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
