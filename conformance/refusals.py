"""The ops whose plans leave some forms to the guard, by the rows of those tables in docs/usage.md.

No test is large enough for the other rows, whose limits a lowered threshold does not move.
"""

import re

_OPS_OF_ROW = {
    "The gradient of a crop's images, after `enable_op_determinism()`": "CropAndResizeGradImage",
    "The block LSTM and GRU": "BlockLSTM.*|(LSTM|GRU)BlockCell.*",
    "cuDNN's LSTM and GRU": "CudnnRNN.*",
}
ROWS = tuple(_OPS_OF_ROW)
#: Tests of what the package does otherwise on purpose. docs/conformance.md gives the reasons.
MEANT_TO_DIFFER = (
    "BatchNormalizationTest.testTrainingShape5",
    "QuantizeAndDequantizeV3OpTest.test_invalid_num_bits",
)


def is_documented(op: str) -> bool:
    return any(re.fullmatch(ops, op) for ops in _OPS_OF_ROW.values())
