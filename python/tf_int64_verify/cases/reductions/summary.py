"""The debugger's summary of a tensor."""

import numpy as np

from ...comparison import Arrays, Call
from ...problem import Maker, Problem
from ...registry import fixed_case
from ..shared.by_sample import case_with_elements
from ..shared.empty import empty_case, ones
from ..shared.periods import occurrences

empty_case("DebugNumericSummaryV2", input=ones(3, 2), tensor_debug_mode=3)


@case_with_elements("DebugNumericSummaryV2", "counts")
def full_health(make: Maker) -> Problem:
    x, tensor_id, device, half = make.batch(1000), 7, -1, 19
    by_sign = np.bincount(np.sign(x.period()) + 1, occurrences(x), 3)
    summary = np.array([tensor_id, device, half, 2, x.size, 0, 0, 0, *by_sign])
    arguments = {"tensor_id": tensor_id, "tensor_debug_mode": 4, "output_dtype": "float64"}
    return Problem({"input": x, **arguments}, summary.shape, lambda i: summary[i], dtype="float64")


@fixed_case("DebugNumericSummaryV2", "curt-health", mode=2)
@fixed_case("DebugNumericSummaryV2", "concise-health", mode=3)
@fixed_case("DebugNumericSummaryV2", "full-health", mode=4)
@fixed_case("DebugNumericSummaryV2", "three-slots", mode=8)
def numeric_summary(draw: Arrays, mode: int) -> Call:
    x = draw.normal(301)
    x[-3:] = np.nan, np.inf, -np.inf
    return Call({"input": x, "tensor_debug_mode": mode, "tensor_id": 1})
