"""What a test's runs say about the package."""

from collections.abc import Sequence
from enum import StrEnum

from . import refusals, thresholds
from .run import FAILURES, Outcome, Run


class Verdict(StrEnum):
    BY_PATCH = "by a patch"
    BY_PLAN = "by a plan"
    NO_PLAN = "no plan"
    REFUSED = "refused"
    DIFFERS = "differs"
    FAULT = "fault"
    STOCK_FAILS = "stock fails"
    SKIPPED = "skipped"
    UNFINISHED = "unfinished"
    NOT_RUN = "not run"


def suspect(runs: Sequence[Run]) -> Run | None:
    """The first run that is a fault if the test passes on stock."""
    for run in runs:
        is_undocumented = not all(map(refusals.is_documented, run.declined))
        if run.outcome in FAILURES or (run.outcome == Outcome.REFUSED and is_undocumented):
            return run
    return None


def judge(test: str, runs: Sequence[Run], stock: Run | None) -> Verdict:
    if thresholds.following(runs):
        return Verdict.NOT_RUN
    if suspect(runs):
        if not stock:
            return Verdict.NOT_RUN
        if stock.outcome == Outcome.PASSED:
            return Verdict.DIFFERS if test in refusals.MEANT_TO_DIFFER else Verdict.FAULT
        return Verdict.STOCK_FAILS if stock.outcome in FAILURES else Verdict.UNFINISHED
    if any(run.outcome == Outcome.PASSED and run.used_overlay for run in runs):
        return Verdict.BY_PATCH
    if any(run.outcome == Outcome.PASSED and run.planned for run in runs):
        return Verdict.BY_PLAN
    outcomes = {run.outcome for run in runs}
    if Outcome.REFUSED in outcomes:
        return Verdict.REFUSED
    if Outcome.PASSED in outcomes:
        return Verdict.NO_PLAN
    return Verdict.SKIPPED if Outcome.SKIPPED in outcomes else Verdict.UNFINISHED
