"""The op types whose large calls run whole on the patch series' kernels.

Every other op takes its plan or meets the guard, as it does on stock TensorFlow.
"""

#: Each has a case in patches/cases.toml, and its results at real size are in docs/ops.md.
WITH_PLAN = (
    *("AddV2", "AdjustContrastv2", "AdjustHue", "AdjustSaturation", "All", "Any", "AvgPool"),
    *("AvgPoolGrad", "BatchToSpaceND", "BiasAdd", "BiasAddGrad", "BitwiseAnd", "BitwiseOr"),
    *("BitwiseXor", "Cast", "CheckNumerics", "CheckNumericsV2", "ClipByValue", "ConcatV2", "Conv"),
    *("Conv2D", "Conv2DBackpropFilter", "Conv2DBackpropInput", "Conv3D", "Conv3DBackpropFilterV2"),
    *("Conv3DBackpropInputV2", "CropAndResize", "CropAndResizeGradBoxes", "CropAndResizeGradImage"),
    *("DepthToSpace", "DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropFilter"),
    *("DepthwiseConv2dNativeBackpropInput", "Diag", "Dilation2D", "Dilation2DBackpropFilter"),
    *("Dilation2DBackpropInput", "DynamicStitch", "Elu", "Equal", "EuclideanNorm", "Exp"),
    *("ExtractImagePatches", "ExtractVolumePatches", "FloorMod", "FusedBatchNormV3", "Gather"),
    *("GatherNd", "GatherV2", "Greater", "GreaterEqual", "InTopKV2", "InplaceUpdate", "Invert"),
    *("IsFinite", "IsInf", "IsNan", "L2Loss", "LRN", "LRNGrad", "LSTMBlockCell", "Less"),
    *("LessEqual", "LogSoftmax", "LogicalAnd", "LogicalNot", "LogicalOr", "LowerBound"),
    *("MatrixBandPart", "MatrixDiagPartV3", "MatrixDiagV3", "MatrixSetDiagV3", "Max", "MaxPool"),
    *("MaxPool3DGradGrad", "MaxPoolGrad", "MaxPoolGradGrad", "MaxPoolGradGradWithArgmax"),
    *("MaxPoolGradWithArgmax", "MaxPoolV2", "MaxPoolWithArgmax", "Maximum", "Mean", "Min"),
    *("Minimum", "MirrorPad", "MirrorPadGrad", "Mul", "Neg", "NotEqual", "OnesLike", "Pack", "Pad"),
    *("PadV2", "PopulationCount", "Prod", "Range", "Relu", "ReluGrad", "ResizeBilinear"),
    *("ResizeNearestNeighbor", "ResizeNearestNeighborGrad", "ResourceGather", "ResourceGatherNd"),
    *("ResourceScatterAdd", "ResourceScatterDiv", "ResourceScatterMax", "ResourceScatterMin"),
    *("ResourceScatterMul", "ResourceScatterNdAdd", "ResourceScatterNdMax", "ResourceScatterNdMin"),
    *("ResourceScatterNdSub", "ResourceScatterNdUpdate", "ResourceScatterSub"),
    *("ResourceScatterUpdate", "Roll", "ScatterNd", "SegmentMax", "SegmentMin", "SegmentProd"),
    *("SegmentSum", "Select", "SelectV2", "Sigmoid", "Sign", "Softplus", "Softsign"),
    *("SpaceToBatchND", "SpaceToDepth", "SparseSegmentSum", "SparseSegmentSumGrad"),
    "SparseFillEmptyRowsGrad",
    *("SparseTensorDenseMatMul", "SparseToDense", "Split", "Square", "SquaredDifference"),
    *("StatefulUniform", "Sub", "Sum", "Transpose", "Unpack", "UnsortedSegmentMax"),
    *("UnsortedSegmentMin", "UnsortedSegmentProd", "UnsortedSegmentSum", "UpperBound", "Where"),
)
#: The guard would refuse these. The series widens them, and checks the limits that remain.
WITHOUT_PLAN = (
    *("DebugNumericSummaryV2", "DenseToCSRSparseMatrix", "GenerateBoundingBoxProposals"),
    "SparseMatrixZeros",
)
ALL = [*WITH_PLAN, *WITHOUT_PLAN]
