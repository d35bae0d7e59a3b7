"""The ops whose plans leave some forms to the guard, by the rows of that table in docs/usage.md."""

import re

_IN_ORDER = "`InplaceAdd` and its kind, unsorted segments"
_OPS_OF_ROW = {
    _IN_ORDER: r"Inplace.*|UnsortedSegment.*",
    "Image transforms, crops": r"ImageProjectiveTransformV\d|CropAndResize.*",
    "Pooling with indices, cross-entropies, in-top-k, RNNs, sparse optimizer updates": (
        r"MaxPool.*WithArgmax|.*CrossEntropyWithLogits|InTopKV2|CudnnRNN.*|LSTMBlockCell"
        r"|(Resource)?SparseApply.*"
    ),
    "Sorted and sparse segments, sparse times dense": r"(Sparse)?Segment.*|SparseTensorDenseMatMul",
    "Convolution": r"(_Fused|Depthwise)?Conv.*",
    "A matrix product that Grappler has fused with its bias": r"_FusedMatMul",
}
ROWS = tuple(_OPS_OF_ROW)
#: Tests of what the package does otherwise on purpose. docs/conformance.md gives the reasons.
MEANT_TO_DIFFER = (
    "BatchNormalizationTest.testTrainingShape5",
    "QuantizeAndDequantizeV3OpTest.test_invalid_num_bits",
)


def is_documented(op: str, test: str) -> bool:
    """That row's ops may be refused only in a test of determinism. Any other counts in any form."""
    rows = [row for row in ROWS if row != _IN_ORDER or "determinis" in test.lower()]
    return any(re.fullmatch(_OPS_OF_ROW[row], op) for row in rows)
