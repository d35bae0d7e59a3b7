"""The op types whose large calls run whole on the patch series' kernels.

Every other op takes its plan or meets the guard, as it does on stock TensorFlow.
"""

#: Each has given the right values above 2^31 and 2^32 elements, as docs/overlay.md shows.
RIGHT_AT_REAL_SIZE = (
    *("Any", "AvgPool", "BiasAdd", "BiasAddGrad", "Cast", "ConcatV2", "Conv2D"),
    *("Conv2DBackpropFilter", "Conv2DBackpropInput", "Conv3D", "CropAndResizeGradBoxes"),
    *("CropAndResizeGradImage", "Diag", "Gather", "GatherNd", "GatherV2", "InplaceUpdate"),
    *("LowerBound", "MatrixBandPart", "MatrixDiagPartV3", "MatrixDiagV3", "MatrixSetDiagV3"),
    *("Max", "MaxPoolWithArgmax", "Neg", "Pack", "PopulationCount", "Relu", "ReluGrad"),
    *("ResizeBilinear", "ResizeNearestNeighbor", "ResizeNearestNeighborGrad", "ResourceGather"),
    *("ResourceGatherNd", "ResourceScatterAdd", "ResourceScatterMax", "ResourceScatterMin"),
    *("ResourceScatterMul", "ResourceScatterNdAdd", "ResourceScatterNdMax"),
    *("ResourceScatterNdMin", "ResourceScatterNdSub", "ResourceScatterNdUpdate"),
    *("ResourceScatterSub", "ResourceScatterUpdate", "Roll", "ScatterNd", "SegmentProd"),
    *("SparseTensorDenseMatMul", "SparseToDense", "Sum", "Transpose", "Unpack"),
    *("UnsortedSegmentMax", "UpperBound"),
)
#: The guard would refuse these. The series widens them, and checks the limits that remain.
WITHOUT_PLAN = (
    *("BlockLSTM", "BlockLSTMGrad", "BlockLSTMGradV2", "BlockLSTMV2", "CTCLossV2", "Cholesky"),
    *("DebugNumericSummaryV2", "DenseToCSRSparseMatrix", "FFT", "FFT2D", "FFT3D", "FFTND"),
    *("GRUBlockCell", "GRUBlockCellGrad", "GenerateBoundingBoxProposals", "IFFT", "IFFT2D"),
    *("IFFT3D", "IFFTND", "IRFFT", "IRFFT2D", "IRFFT3D", "IRFFTND", "LSTMBlockCellGrad"),
    *("LogMatrixDeterminant", "Lu", "MatrixDeterminant", "MatrixInverse", "MatrixSolve"),
    *("MatrixTriangularSolve", "NonMaxSuppressionV2", "NonMaxSuppressionV3"),
    *("NonMaxSuppressionV4", "RFFT", "RFFT2D", "RFFT3D", "RFFTND", "RaggedFillEmptyRows"),
    *("RaggedFillEmptyRowsGrad", "SelfAdjointEigV2", "SparseConcat", "SparseFillEmptyRows"),
    *("SparseFillEmptyRowsGrad", "SparseMatrixZeros", "SparseReorder", "SparseReshape"),
    *("SparseSlice", "SparseSliceGrad", "SparseSplit", "Svd", "TridiagonalSolve", "Unique"),
    "UniqueWithCounts",
)
ALL = [*RIGHT_AT_REAL_SIZE, *WITHOUT_PLAN]
