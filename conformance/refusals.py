"""The ops whose plans leave some forms to the guard, by the rows of that table in docs/usage.md.

No test is large enough for the other rows, whose limits a lowered threshold does not move.
"""

import re

_OPS_OF_ROW = {
    "LSTM and GRU": r"CudnnRNN.*|BlockLSTM.*|(LSTM|GRU)BlockCell.*",
    "The gradient of a crop's images": "CropAndResizeGradImage",
}
ROWS = tuple(_OPS_OF_ROW)
#: Tests of what the package does otherwise on purpose. docs/conformance.md gives the reasons.
MEANT_TO_DIFFER = (
    "BatchNormalizationTest.testTrainingShape5",
    "QuantizeAndDequantizeV3OpTest.test_invalid_num_bits",
)


def is_documented(op: str) -> bool:
    return any(re.fullmatch(ops, op) for ops in _OPS_OF_ROW.values())
