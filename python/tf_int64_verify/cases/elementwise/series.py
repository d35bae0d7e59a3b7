"""Ops that XLA computes from a series, at numbers so near 0 that its first terms are enough.

XLA makes a pass over the tensor for each term. At other numbers, one run would take the simulator
up to an hour, as extrapolated from runs of up to 2^20 elements.
"""

from typing import Any

from ..shared.by_sample import Samples, by_sample

_NEAR_ZERO = Samples((None, 1001), {"striped": True, "unsigned": True, "scale": 2**-26})
#: The results go with the input to this power, so they are far from 0 and from each other.
_POWER = 1 / 8


def _near_zero(op: str, large: str, others: dict[str, float], **fields: Any) -> None:
    by_sample(op, inputs={large: _NEAR_ZERO}, result=_NEAR_ZERO.sides, others=others, **fields)


_near_zero("Betainc", "x", {"a": _POWER, "b": 1.5}, mostly_zero=True)
_near_zero("Igamma", "x", {"a": _POWER}, mostly_zero=True)
_near_zero("IgammaGradA", "x", {"a": _POWER}, mostly_zero=True)
_near_zero("Igammac", "x", {"a": _POWER})
_near_zero("RandomGammaGrad", "sample", {"alpha": _POWER}, mostly_zero=True)
