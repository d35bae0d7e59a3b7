"""Quantization to a range that is an input."""

from functools import partial

from ...comparison import Arrays, Call
from ...registry import fixed_case
from ..shared.by_row import WHOLE_NUMBERS, by_row

_ONE = {"inputs": WHOLE_NUMBERS}
_TWO = {"gradients": WHOLE_NUMBERS, "inputs": WHOLE_NUMBERS}
_INPUT = {"input": WHOLE_NUMBERS}


_RANGE = {"min": -4.0, "max": 5.0}
# Each spans an odd length, so that no whole number lies halfway between two of the 256 levels.
_RANGES = {"min": [-4.0, -3.0, -2.0, -1.0], "max": [5.0, 4.0, 3.0, 2.0]}
_GIVEN = {"input_min": -4.0, "input_max": 5.0}

_by_row = partial(by_row, dtype="float32", row=(1001,))
_by_row("FakeQuantWithMinMaxVars", inputs=_ONE, others=_RANGE)
_by_row("FakeQuantWithMinMaxVarsGradient", inputs=_TWO, others=_RANGE)
_by_row("FakeQuantWithMinMaxVarsPerChannel", row=(4,), inputs=_ONE, others=_RANGES)
_by_row("FakeQuantWithMinMaxVarsPerChannelGradient", row=(4,), inputs=_TWO, others=_RANGES)
_by_row("QuantizeAndDequantizeV2", inputs=_INPUT, others=_GIVEN | {"range_given": True})
_by_row("QuantizeAndDequantizeV3", inputs=_INPUT, others=_GIVEN | {"num_bits": 4})
_by_row("QuantizeAndDequantizeV4", inputs=_INPUT, others=_GIVEN | {"range_given": True})
_by_row("QuantizeAndDequantizeV4Grad", inputs={"gradients": WHOLE_NUMBERS, **_INPUT}, others=_GIVEN)


@fixed_case("QuantizeAndDequantizeV2", "own-range")
def range_of_the_input(draw: Arrays) -> Call:
    x = draw.normal(301, deviation=4)
    return Call({"input": x, "input_min": -2.0, "input_max": 3.0}, tolerance=1e-5)


@fixed_case("FakeQuantWithMinMaxVarsGradient", "fractions")
def gradients_of_the_range(draw: Arrays) -> Call:
    x = draw.normal(301, deviation=4)
    return Call({"gradients": x, "inputs": x, "min": -2.0, "max": 3.0}, tolerance=1e-4)
