"""One run of one test."""

from dataclasses import dataclass, field
from enum import StrEnum


class Outcome(StrEnum):
    PASSED = "passed"
    SKIPPED = "skipped"
    REFUSED = "refused"  # Nothing went wrong but for the guard's error.
    REWORDED = "reworded"  # An expected error came, in other words than the test looks for.
    FAILED = "failed"
    CRASHED = "crashed"
    HUNG = "hung"
    TOO_SLOW = "too slow"
    TOO_LARGE = "too large"
    NOT_SIMULATED = "not simulated"


FAILURES = Outcome.REWORDED, Outcome.FAILED, Outcome.CRASHED, Outcome.HUNG


@dataclass(frozen=True)
class Run:
    #: More elements than this counted as large. None is a run on stock TensorFlow.
    threshold: int | None
    outcome: Outcome
    detail: str = ""
    #: Processor time, without the simulator's compiler.
    seconds: float = 0
    #: The op types that took a plan.
    planned: list[str] = field(default_factory=list)
    #: The op types that the guard refused: those that have a plan, and those that have none.
    declined: list[str] = field(default_factory=list)
    guarded: list[str] = field(default_factory=list)
    #: On the simulator: whether a kernel of the overlay ran.
    used_overlay: bool = False
