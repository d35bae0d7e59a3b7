"""The ops whose plans leave some forms to the guard, by the rows of that table in docs/usage.md."""

import re

_OPS_OF_ROW = {
    "Scatters": r".*Scatter(Nd.*|Add|Sub|Mul|Div|Min|Max|Update)|UnsortedSegment.*",
    "Bilinear resize, contrast, image transforms": (
        r"ResizeBilinear|AdjustContrastv2|ImageProjectiveTransformV\d"
    ),
    "Crops": r"CropAndResize.*",
    "Pooling with indices, cross-entropies, in-top-k, RNNs, sparse optimizer updates": (
        r"MaxPool.*WithArgmax|.*CrossEntropyWithLogits|InTopKV2|CudnnRNN.*|LSTMBlockCell"
        r"|(Resource)?SparseApply.*"
    ),
    "Sorted and sparse segments, sparse times dense": r"(Sparse)?Segment.*|SparseTensorDenseMatMul",
    "Convolution": r"(_Fused|Depthwise)?Conv.*",
    "A matrix product that Grappler has fused with its bias": r"_FusedMatMul",
    "QuantizeAndDequantize": r"QuantizeAndDequantizeV\d",
}
ROWS = tuple(_OPS_OF_ROW)


def is_documented(op: str) -> bool:
    return any(re.fullmatch(ops, op) for ops in _OPS_OF_ROW.values())
