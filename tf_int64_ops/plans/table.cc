// The rule of each op. Adding an op of a known kind is one name here.
#include <cmath>
#include <tuple>

#include "plans/plans.h"

namespace tf_int64 {
namespace {

using namespace plans;

template <int kInput>
double ShapeBound(const CallSizes& call) {
  return call.product(kInput);
}
double TileBound(const CallSizes& call) { return call.size(0) * call.product(1); }

constexpr Rule kPass{"pass", nullptr, nullptr, /*passes=*/true};

constexpr Rule FailingEarly(Rule rule) {
  rule.fails_early = true;
  return rule;
}

constexpr Rule PassIf(PassCondition condition, Rule otherwise) {
  otherwise.passes_if = condition;
  return otherwise;
}

constexpr Rule ByWork(Rule rule) {
  rule.bound_is_work = true;
  return rule;
}

constexpr Rule InPlace(Rule rule) {
  rule.in_place = true;
  return rule;
}

constexpr Rule FromHalf(Rule rule) {
  rule.limit = kHalfLimit;
  return rule;
}

template <int kImages>
double AveragePoolingBound(const CallSizes& call) {
  return PoolingBound(call, kImages);
}
double CudnnBatchBound(const CallSizes& call) {
  return call.rank(0) && call.dim(0, 0) > kMaxCudnnBatch ? INFINITY : 0;
}

// A plan that takes further arguments, with these.
#define WITH(plan, ...) [](Call& call) { plan(call, __VA_ARGS__); }
#define WINDOWS(roles, result) WITH(Windows, roles, result, WindowLimits())
#define POOLING(roles, result, bound) \
  ByWork({"halo", WITH(Windows, roles, result, kPoolingLimits), bound})
#define STATELESS(op, rejects) FailingEarly({"random", WITH(Stateless, op, rejects), ShapeBound<0>})
#define SCATTER(plan, how) \
  Rule { "scatter", WITH(plan, Combine::how) }

constexpr std::pair<Rule, std::string_view> kTable[] = {
    // They move no elements, or only as bytes.
    {kPass,
     "Bitcast Const DebugGradientIdentity DeepCopy DevicePlacementOp Empty EnsureShape ExpandDims "
     "FakeParam HostConst Identity IdentityN Placeholder PlaceholderV2 PlaceholderWithDefault "
     "PreventGradient Rank RefIdentity Reshape Shape ShapeN Size Snapshot Squeeze StopGradient "
     "_ArrayToList _EagerConst _ListToArray _ScopedAllocator _ScopedAllocatorConcat "
     "_ScopedAllocatorSplit"},
    {kPass,
     "Copy CopyHost Recv Send _Arg _CopyFromGpuToHost _CopyFromHostToGpu _DeviceArg _DeviceRetval "
     "_HostRecv _HostSend _Recv _Retval _Send"},
    {kPass,
     "AssignVariableOp DestroyResourceOp DisableCopyOnRead IsVariableInitialized "
     "MakeWeakResourceHandle ReadVariableOp VarHandleOp VarIsInitializedOp Variable VariableShape "
     "VariableV2 _ReadVariablesOp _VarHandlesOp"},
    {kPass,
     "GetSessionHandle GetSessionHandleV2 GetSessionTensor IteratorGetNext "
     "IteratorGetNextAsOptional "
     "IteratorGetNextSync MapStage OptionalFromValue OptionalGetValue OrderedMapStage "
     "QueueEnqueueV2 "
     "StackPop StackPopV2 StackPush StackPushV2 Stage TensorListPushBack TensorListSetItem"},
    // They run other ops, each of which comes here itself, or code that XLA or NCCL indexes.
    {kPass,
     "Case EagerPyFunc Enter Exit For If Merge NextIteration PartitionedCall RefEnter RefExit "
     "RefMerge RefNextIteration RefSwitch RemoteCall StatefulPartitionedCall StatelessCase "
     "StatelessIf StatelessWhile Switch SymbolicGradient While _If _SwitchN _While"},
    {kPass, "XlaLaunch _XlaCompile _XlaMerge _XlaRun"},
    {kPass,
     "CollectiveAllToAllV2 CollectiveAllToAllV3 CollectiveGather CollectiveGatherV2 "
     "CollectiveReduce CollectiveReduceScatterV2 CollectiveReduceV2 CollectiveReduceV3 "
     "NcclAllReduce _NcclReduceRecv _NcclReduceSend"},
    {PassIf(BroadcastPasses, {"pass"}),
     "CollectiveBcastRecv CollectiveBcastRecvV2 CollectiveBcastSend CollectiveBcastSendV2"},
    // Their stock kernels count in 64 bits, and each kernel has a real-size case in `verify`.
    {kPass,
     "Assign AssignAdd AssignAddVariableOp AssignSub AssignSubVariableOp DestroyTemporaryVariable "
     "TemporaryVariable TensorListFromTensor TensorListGetItem TensorListPopBack "
     "TensorListScatter TensorListScatterIntoExistingList TensorListScatterV2 TensorListSplit "
     "TensorArrayReadV3 TensorArrayWriteV3 TensorListPushBackBatch _ParallelConcatStart"},

    {{"map", Map},
     "Abs Acos Acosh Angle Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 "
     "BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Cast Ceil ComplexAbs Conj "
     "Cos Cosh Dawsn Digamma Elu EluGrad Erf Erfc Erfinv Exp Expint Expm1 Floor FresnelCos "
     "FresnelSin Imag Inv Invert IsFinite IsInf IsNan LeakyRelu LeakyReluGrad Lgamma Log Log1p "
     "LogicalNot Ndtri Neg PopulationCount Real Reciprocal Relu6 Relu6Grad ReluGrad "
     "Rint Round Rsqrt Selu SeluGrad Sigmoid Sign Sin Sinh Softplus SoftplusGrad Softsign "
     "SoftsignGrad Spence Sqrt Square Tan Tanh"},
    {PassIf(ReluRejects, {"map", Map}), "Relu"},
    {{"map", MapFlat}, "InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad"},
    {{"map", Clip}, "ClipByValue"},
    {PassIf(LikePasses, {"map", Map}), "OnesLike ZerosLike"},
    {{"map", Map},
     "ApproximateEqual Betainc Bucketize FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient "
     "_TensorToHashBucketFast"},
    // Many of these allocate past the guard's eyes, so only the bound finds a large broadcast.
    {{"map", Map, BroadcastBound},
     "Add AddV2 Atan2 BitwiseAnd BitwiseOr BitwiseXor Complex Div DivNoNan Equal FloorDiv FloorMod "
     "Greater GreaterEqual Igamma IgammaGradA Igammac LeftShift Less LessEqual LogicalAnd "
     "LogicalOr "
     "Maximum Minimum Mul MulNoNan NextAfter NotEqual Polygamma Pow RandomGammaGrad RealDiv "
     "RightShift SelectV2 SquaredDifference Sub TruncateDiv Xdivy Xlog1py Xlogy Zeta"},
    {PassIf(HoldsVariants, {"map", MapInOrder}), "AddN"},
    {{"map", Select}, "Select"},
    {{"map", BiasAdd}, "BiasAdd BiasAddV1"},
    {{"map", Fill, ShapeBound<0>}, "Fill"},
    {{"map", Check}, "CheckNumerics CheckNumericsV2"},
    {{"map", MakeRange}, "Range"},
    {{"map", FakeQuantize}, "FakeQuantWithMinMaxVars"},
    {{"map", QuantizeAndBack},
     "QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4"},
    {{"map", DenseUpdate},
     "ApplyAdaMax ApplyAdadelta ApplyAdagrad ApplyAdagradV2 ApplyAdam ApplyAddSign "
     "ApplyCenteredRMSProp ApplyFtrl ApplyFtrlV2 ApplyGradientDescent ApplyMomentum ApplyPowerSign "
     "ApplyProximalAdagrad ApplyRMSProp ResourceApplyAdaMax ResourceApplyAdadelta "
     "ResourceApplyAdagrad ResourceApplyAdagradV2 ResourceApplyAdam ResourceApplyAdamWithAmsgrad "
     "ResourceApplyAddSign ResourceApplyCenteredRMSProp ResourceApplyFtrl ResourceApplyFtrlV2 "
     "ResourceApplyGradientDescent ResourceApplyKerasMomentum ResourceApplyMomentum "
     "ResourceApplyPowerSign ResourceApplyProximalAdagrad ResourceApplyRMSProp"},

    {{"rows", SparseUpdate},
     "ResourceSparseApplyAdadelta ResourceSparseApplyAdagrad ResourceSparseApplyAdagradV2 "
     "ResourceSparseApplyFtrl ResourceSparseApplyFtrlV2 ResourceSparseApplyKerasMomentum "
     "ResourceSparseApplyProximalAdagrad SparseApplyAdadelta SparseApplyAdagrad "
     "SparseApplyAdagradV2 SparseApplyFtrl SparseApplyFtrlV2 SparseApplyProximalAdagrad"},
    {ByWork({"rows", Softmax, OneColumnBound}), "Softmax"},
    {ByWork({"rows", LogSoftmax, OneColumnBound}), "LogSoftmax"},
    {{"rows", CrossEntropy}, "SoftmaxCrossEntropyWithLogits"},
    {ByWork({"rows", SparseCrossEntropy, OneColumnBound}), "SparseSoftmaxCrossEntropyWithLogits"},
    {ByWork({"rows", InTopK, OneColumnBound}), "InTopKV2"},
    {{"rows", TopK}, "TopKV2"},
    {{"rows", Where}, "Where"},
    {{"rows", Partition}, "DynamicPartition"},
    {{"rows", SearchSorted}, "LowerBound UpperBound"},
    {{"rows", LastAxis},
     "AdjustHue AdjustSaturation FakeQuantWithMinMaxVarsPerChannel HSVToRGB RGBToHSV"},
    {{"rows", LastAxisOfTwo}, "Cross"},
    {ByWork({"rows", EachPixel, CudnnBatchBound}), "LRN LRNGrad"},
    {{"rows", TridiagonalProduct}, "TridiagonalMatMul"},
    {{"rows", ReverseSequences}, "ReverseSequence"},
    {{"rows", LstmCell}, "LSTMBlockCell"},
    {ByWork({"rows", Recur, RecurBound}), "CudnnRNNV3"},
    {ByWork({"rows", RecurBackward, RecurBackwardBound}), "CudnnRNNBackpropV3"},
    {{"rows", EachPlane, ResizeBound}, "ResizeBilinear"},
    {{"rows", AdjustContrast}, "AdjustContrastv2"},
    {{"rows", TransformImages}, "ImageProjectiveTransformV2 ImageProjectiveTransformV3"},
    {{"rows", Crop}, "CropAndResize"},
    {{"rows", CropImageGradient}, "CropAndResizeGradImage"},
    // These round a row's length, or a segment's, up to a power of two.
    {FromHalf({"rows", WITH(SortedSegments, false)}),
     "SegmentMax SegmentMin SegmentProd SegmentSum"},
    {FromHalf({"rows", WITH(SortedSegments, true)}), "SegmentMean"},
    {FromHalf({"rows", WITH(SparseSegments, false)}),
     "SparseSegmentSum SparseSegmentSumWithNumSegments"},
    {FromHalf({"rows", WITH(SparseSegments, true)}),
     "SparseSegmentMean SparseSegmentMeanWithNumSegments SparseSegmentSqrtN "
     "SparseSegmentSqrtNWithNumSegments"},
    {FromHalf({"rows", WITH(SparseSegmentsGradient, false)}),
     "SparseSegmentSumGrad SparseSegmentSumGradV2"},
    {FromHalf({"rows", WITH(SparseSegmentsGradient, true)}),
     "SparseSegmentMeanGrad SparseSegmentMeanGradV2 SparseSegmentSqrtNGrad "
     "SparseSegmentSqrtNGradV2"},
    {{"rows", PoolWithIndices},
     "MaxPoolGradGradWithArgmax MaxPoolGradWithArgmax MaxPoolWithArgmax"},

    {ByWork({"accumulate", CountBins, CountsBound}), "Bincount"},
    {ByWork({"accumulate", CountBins, DenseCountsBound}), "DenseBincount"},
    {ByWork({"accumulate", Histogram, HistogramBound}), "HistogramFixedWidth"},
    {{"accumulate", CropBoxesGradient}, "CropAndResizeGradBoxes"},
    {{"accumulate", FakeQuantizeGradient}, "FakeQuantWithMinMaxVarsGradient"},
    {{"accumulate", FakeQuantizeGradientByChannel}, "FakeQuantWithMinMaxVarsPerChannelGradient"},
    {{"accumulate", QuantizeAndBackGradient}, "QuantizeAndDequantizeV4Grad"},
    {{"accumulate", WINDOWS("i.o", 'f')},
     "Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter"},
    {{"accumulate", WINDOWS("ifo", 'f')}, "Dilation2DBackpropFilter"},

    {{"halo", WINDOWS("if", 'o'), ConvolutionBound}, "Conv Conv2D Conv3D _FusedConv2D"},
    {{"halo", WINDOWS("if", 'o')}, "DepthwiseConv2dNative Dilation2D"},
    {{"halo", WINDOWS("sfo", 'i'), ShapeBound<0>},
     "Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput"},
    {{"halo", WINDOWS("ifo", 'i')}, "Dilation2DBackpropInput"},
    {{"halo", WINDOWS("i", 'o')}, "ExtractVolumePatches"},
    {POOLING("i", 'o', MaxPoolingBound), "MaxPool MaxPool3D"},
    {POOLING("ik.", 'o', MaxPoolingBound), "MaxPoolV2"},
    {POOLING("ioo", 'i', MaxPoolingBound), "MaxPool3DGrad MaxPoolGrad"},
    {POOLING("iook.", 'i', MaxPoolingBound), "MaxPoolGradV2"},
    {{"halo", WINDOWS("ioi", 'o')}, "MaxPool3DGradGrad MaxPoolGradGrad"},
    {{"halo", WINDOWS("ioik.", 'o')}, "MaxPoolGradGradV2"},
    {POOLING("i", 'o', AveragePoolingBound<0>), "AvgPool AvgPool3D"},
    {POOLING("so", 'i', AveragePoolingBound<1>), "AvgPool3DGrad AvgPoolGrad"},

    {{"product", MatrixProduct}, "MatMul"},
    {{"product", FusedProduct}, "_FusedMatMul"},
    {{"product", BatchProduct}, "BatchMatMul BatchMatMulV2 BatchMatMulV3"},
    {FromHalf({"product", Einsum}), "Einsum"},
    {ByWork({"product", SparseProduct, SparseProductBound}), "SparseTensorDenseMatMul"},

    // The kernel that reverses three axes of a 16-bit tensor steps by the tensor's size. Einsum
    // uses it too.
    {FromHalf({"strided copy", Transpose}), "Transpose"},
    {FromHalf({"strided copy", ConjugateTranspose}), "ConjugateTranspose"},
    {{"strided copy", Tile, TileBound}, "Tile"},
    {{"strided copy", BroadcastTo, ShapeBound<1>}, "BroadcastTo"},
    {{"strided copy", Reverse}, "ReverseV2"},
    {{"strided copy", ReverseMarked}, "Reverse"},
    {FromHalf({"strided copy", Roll}), "Roll"},  // It adds the shift to a coordinate.
    {{"strided copy", Concat, TotalBound}, "ConcatV2"},
    {{"strided copy", ConcatAxisFirst, TotalBound}, "Concat"},
    {{"strided copy", Pack, TotalBound}, "Pack"},
    {{"strided copy", Split}, "Split"},
    {{"strided copy", SplitBySizes}, "SplitV"},
    {{"strided copy", Unpack}, "Unpack"},
    {InPlace({"strided copy", UpdateRow}), "_ParallelConcatUpdate"},
    {{"strided copy", Pad, PadBound}, "Pad PadV2"},
    {{"strided copy", MirrorPad, PadBound}, "MirrorPad"},
    {{"strided copy", MirrorPadGradient}, "MirrorPadGrad"},
    {{"strided copy", Slice}, "Slice"},
    {{"strided copy", StridedSlice}, "StridedSlice"},
    {{"strided copy", StridedSliceGradient, ShapeBound<0>}, "StridedSliceGrad"},
    {{"strided copy", AssignVariableSlice}, "ResourceStridedSliceAssign StridedSliceAssign"},
    {{"strided copy", UpdateSlice}, "TensorStridedSliceUpdate"},
    {PassIf(PatchesPass, {"strided copy", ImagePatches}), "ExtractImagePatches"},
    {{"strided copy", SpaceToDepth}, "SpaceToDepth"},
    {{"strided copy", DepthToSpace}, "DepthToSpace"},
    {{"strided copy", SpaceToBatch}, "SpaceToBatch SpaceToBatchND"},
    {{"strided copy", BatchToSpace}, "BatchToSpace BatchToSpaceND"},
    {{"strided copy", StackList}, "TensorListStack"},
    {{"strided copy", GatherFromList}, "TensorListGather"},
    {{"strided copy", ConcatList}, "TensorListConcat TensorListConcatV2"},
    {ByWork({"strided copy", GatherFromArray, JoinedArrayBound}), "TensorArrayGatherV3"},
    {ByWork({"strided copy", ConcatArray, JoinedArrayBound}), "TensorArrayConcatV3"},
    {{"strided copy", ScatterToArray}, "TensorArrayScatterV3"},
    {{"strided copy", SplitToArray}, "TensorArraySplitV3"},
    {{"strided copy", BandPart}, "MatrixBandPart"},
    {{"strided copy", MatrixFromDiagonals}, "MatrixDiag MatrixDiagV2 MatrixDiagV3"},
    {{"strided copy", SetDiagonals}, "MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3"},
    {{"strided copy", DiagonalsOfMatrix}, "MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3"},
    {{"strided copy", TensorFromDiagonal}, "Diag"},
    {{"strided copy", DiagonalOfTensor}, "DiagPart"},

    {{"reduce", ReduceSum}, "Sum"},
    {{"reduce", ReduceMean}, "Mean"},
    {{"reduce", ReduceMax}, "Max"},
    {{"reduce", ReduceMin}, "Min"},
    {{"reduce", ReduceProduct}, "Prod"},
    {{"reduce", ReduceAll}, "All"},
    {{"reduce", ReduceAny}, "Any"},
    {{"reduce", Norm}, "EuclideanNorm"},
    {{"reduce", HalfSumOfSquares}, "L2Loss"},
    {ByWork(FailingEarly({"reduce", BiasGradient, BiasGradientBound})), "BiasAddGrad"},
    {PassIf(AxesFit, {"reduce", ArgExtreme}), "ArgMax ArgMin"},
    {ByWork({"reduce", BatchNorm, BatchNormBound}),
     "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx"},
    {ByWork({"reduce", BatchNormGradient, BatchNormGradientBound}),
     "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 _FusedBatchNormGradEx"},
    {{"scan", Scan}, "Cumprod CumulativeLogsumexp"},
    {{"scan", RunningSum}, "Cumsum"},

    {PassIf(GatherPasses, {"gather", GatherAlongAxis}), "GatherV2 ResourceGather"},
    {{"gather", GatherAlongAxis}, "Gather"},
    {PassIf(GatherNdPasses, {"gather", GatherByCoordinates}), "GatherNd"},
    {{"gather", GatherByCoordinates}, "ResourceGatherNd"},

    {PassIf(ScatterPasses, SCATTER(ScatterRows, kAssign)), "ResourceScatterUpdate"},
    {PassIf(ScatterPasses, SCATTER(ScatterRows, kAdd)), "ResourceScatterAdd"},
    {PassIf(ScatterPasses, SCATTER(ScatterRows, kSubtract)), "ResourceScatterSub"},
    {SCATTER(ScatterRows, kAssign), "ScatterUpdate"},
    {SCATTER(ScatterRows, kAdd), "ScatterAdd"},
    {SCATTER(ScatterRows, kSubtract), "ScatterSub"},
    {SCATTER(ScatterRows, kMultiply), "ResourceScatterMul ScatterMul"},
    {SCATTER(ScatterRows, kDivide), "ResourceScatterDiv ScatterDiv"},
    {SCATTER(ScatterRows, kMin), "ResourceScatterMin ScatterMin"},
    {SCATTER(ScatterRows, kMax), "ResourceScatterMax ScatterMax"},
    {SCATTER(ScatterToVariable, kAssign), "ResourceScatterNdUpdate ScatterNdUpdate"},
    {SCATTER(ScatterToVariable, kAdd), "ResourceScatterNdAdd ScatterNdAdd"},
    {SCATTER(ScatterToVariable, kSubtract), "ResourceScatterNdSub ScatterNdSub"},
    {SCATTER(ScatterToVariable, kMin), "ResourceScatterNdMin ScatterNdMin"},
    {SCATTER(ScatterToVariable, kMax), "ResourceScatterNdMax ScatterNdMax"},
    {SCATTER(ScatterToCopy, kAssign), "TensorScatterUpdate"},
    {SCATTER(ScatterToCopy, kAdd), "ScatterNdNonAliasingAdd TensorScatterAdd"},
    {SCATTER(ScatterToCopy, kSubtract), "TensorScatterSub"},
    {SCATTER(ScatterToCopy, kMin), "TensorScatterMin"},
    {SCATTER(ScatterToCopy, kMax), "TensorScatterMax"},
    {InPlace(SCATTER(ScatterInPlace, kAssign)), "InplaceUpdate"},
    {InPlace(SCATTER(ScatterInPlace, kAdd)), "InplaceAdd"},
    {InPlace(SCATTER(ScatterInPlace, kSubtract)), "InplaceSub"},
    {PassIf(SegmentSumPasses, SCATTER(UnsortedSegments, kAdd)), "UnsortedSegmentSum"},
    {SCATTER(UnsortedSegments, kMultiply), "UnsortedSegmentProd"},
    {SCATTER(UnsortedSegments, kMin), "UnsortedSegmentMin"},
    {SCATTER(UnsortedSegments, kMax), "UnsortedSegmentMax"},
    {{"scatter", ScatterToZeros, ShapeBound<2>}, "ScatterNd"},
    {{"scatter", SparseToDense, ShapeBound<1>}, "SparseToDense"},
    {PassIf(OneHotPasses, {"scatter", OneHot}), "OneHot"},
    {{"scatter", Stitch}, "DynamicStitch"},

    {{"resample", Resize, ResizeBound}, "ResizeNearestNeighbor"},
    {{"resample", ResizeGradient, ResizeBound}, "ResizeNearestNeighborGrad"},
    {{"resample", BilinearGradient}, "ResizeBilinearGrad"},

    // The plain distributions share one kernel, which writes out of bounds just under 2^31.
    {FailingEarly({"random", WITH(Stateful, 0), ShapeBound<0>}),
     "RandomStandardNormal RandomUniform RandomUniformInt TruncatedNormal"},
    {FailingEarly({"random", WITH(Stateful, 2), ShapeBound<2>}),
     "StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniform StatefulUniformFullInt "
     "StatefulUniformInt"},
    {STATELESS("StatelessRandomNormalV2", false), "StatelessRandomNormal StatelessRandomNormalV2"},
    {STATELESS("StatelessRandomUniformV2", false),
     "StatelessRandomUniform StatelessRandomUniformV2"},
    {STATELESS("StatelessRandomUniformFullIntV2", false),
     "StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2"},
    {STATELESS("StatelessRandomUniformIntV2", false),
     "StatelessRandomUniformInt StatelessRandomUniformIntV2"},
    {STATELESS("StatelessTruncatedNormalV2", true),
     "StatelessTruncatedNormal StatelessTruncatedNormalV2"},
    {{"random", Gamma, ShapeBound<0>}, "StatelessRandomGammaV2 StatelessRandomGammaV3"},
    {{"random", TruncatedNormalByRow, ShapeBound<0>}, "ParameterizedTruncatedNormal"},
    {ByWork({"random", Categorical, CategoricalBound}), "Multinomial"},
    {ByWork({"random", StatelessCategorical, CategoricalBound}), "StatelessMultinomial"},

    // No plan, and a loop over all elements that wraps just under 2^31.
    {FailingEarly({"guard"}),
     "Cholesky DebugNumericSummaryV2 Lu MatrixInverse MatrixSolve RaggedFillEmptyRowsGrad "
     "SelfAdjointEigV2 SparseFillEmptyRowsGrad SparseReorder SparseReshape StochasticCastToInt Svd "
     "Unique UniqueWithCounts"},
    // No input is empty in the call on which it leaves its outputs unwritten.
    {ByWork(FailingEarly({"guard", RejectRowlessEntries, RowlessEntriesBound})),
     "RaggedFillEmptyRows SparseFillEmptyRows"},
};

// A hazard that takes further arguments, with these.
#define IF(hazard, ...) [](const CallSizes& call) { return hazard(call, __VA_ARGS__); }
#define CSR_BATCH(bytes) IF(OverflowsSharedMemory, bytes), WITH(RejectMatrices, bytes)

// The hazard, its detour, and the ops. Without a detour, the op's plan takes the call.
constexpr std::tuple<Hazard, Plan, std::string_view> kHazards[] = {
    {OverflowsMask, Suppress, "NonMaxSuppressionV2 NonMaxSuppressionV3"},
    {OverflowsMaskOrPads, Suppress, "NonMaxSuppressionV4"},
    {MayProposeTooMany, LimitProposals, "GenerateBoundingBoxProposals"},

    {HasSeveralCoordinates, Reorder, "SparseReorder"},
    {OverflowsSlice, RejectSlice, "SparseSlice"},
    {MayOverflowConcat, CheckConcat, "SparseConcat"},
    {HasTooManyColumns, RejectColumns, "SparseTensorToCSRSparseMatrix"},
    {CSR_BATCH(sizeof(int32_t)),
     "CSRSparseMatrixToDense CSRSparseMatrixToSparseTensor SparseMatrixSoftmax"},
    {CSR_BATCH(2 * sizeof(int32_t)), "SparseMatrixSoftmaxGrad"},
    {MisplacesFactors, ScaleEachMatrix, "SparseMatrixMul"},

    {HasTooManyIntegerPixels, nullptr, "Conv Conv2D"},
    {HasTooManyIntegerPixelsBackward, nullptr, "Conv2DBackpropInput"},
    {IF(OverflowsSmallImageKernel, 0), WITH(AvoidSmallImageKernel, 0), "DepthwiseConv2dNative"},
    {IF(OverflowsSmallImageKernel, 2), WITH(AvoidSmallImageKernel, 2),
     "DepthwiseConv2dNativeBackpropInput"},
    {OverflowsFilterGradient, FilterGradientByChannels, "DepthwiseConv2dNativeBackpropFilter"},

    {MayOverflowLength, nullptr,
     "SegmentMean SparseSegmentMean SparseSegmentMeanGrad SparseSegmentSqrtN "
     "SparseSegmentSqrtNGrad"},
    {MayOverflowLengthOrSegments, RejectSegments,
     "SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments"},
    {HasTooManySegments, RejectSegments, "SparseSegmentSumWithNumSegments"},
    {HasTooManySegments, nullptr,
     "UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum"},
    {MayOverflowLengthOrRow, nullptr, "SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2"},
    {SpreadsScalarTooFar, nullptr,
     "ResourceScatterAdd ResourceScatterDiv ResourceScatterMax ResourceScatterMin "
     "ResourceScatterMul ResourceScatterSub ResourceScatterUpdate ScatterAdd ScatterDiv ScatterMax "
     "ScatterMin ScatterMul ScatterSub ScatterUpdate"},
    {HasInt8Sizes, nullptr, "SplitV"},
    {StopsEarly, ClearGatesFirst, "BlockLSTM BlockLSTMV2"},
};

// The plan for an empty call, how many of the first inputs make a call empty, and the ops.
constexpr std::tuple<Plan, int, std::string_view> kWhenEmpty[] = {
    {AllZeros, 1,
     "FFTND IFFTND IRFFT IRFFT2D IRFFT3D IRFFTND RFFT RFFT2D RFFT3D RFFTND "
     "FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient InTopKV2 LRN "
     "LRNGrad Lu SoftmaxCrossEntropyWithLogits"},
    {EmptyConvolution, 2, "Conv Conv2D Conv3D _FusedConv2D"},
    {AllZeros, 2, "TridiagonalSolve"},
    {EmptyDepthwiseConvolution, 2, "DepthwiseConv2dNative"},
    {EmptyMaxPool, 1, "MaxPool"},
    {EmptyFusedProduct, 2, "_FusedMatMul"},
    {EmptyBlockLstm, 2, "BlockLSTM BlockLSTMGrad BlockLSTMGradV2 BlockLSTMV2"},
    {EmptyCsrProduct, 2, "SparseMatrixMatMul"},
    {EmptyProposals, 4, "GenerateBoundingBoxProposals"},
    {EmptyBatchNormGradient, 1,
     "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 _FusedBatchNormGradEx"},
    {WITH(EmptyWindows, "sfo", 'i'), 3,
     "Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput"},
    {WITH(EmptyWindows, "i.o", 'f'), 3,
     "Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter"},
    {WITH(EmptyWindows, "ioo", 'i'), 3, "MaxPool3DGrad MaxPoolGrad"},
    {WITH(EmptyWindows, "iook.", 'i'), 3, "MaxPoolGradV2"},
    {WITH(EmptyWindows, "so", 'i'), 2, "AvgPool3DGrad AvgPoolGrad"},
    {EmptyBatchNorm, 1, "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx"},
    {Recur, 4, "CudnnRNNV3"},
    {EmptyOlderRecurrence, 4, "CudnnRNN CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNV2"},
    {EmptyDiagonals, 1, "MatrixDiagV2 MatrixDiagV3"},
    {EmptyCtcLoss, 2, "CTCLossV2"},
    {EmptySparseSegments, 1,
     "SparseSegmentMean SparseSegmentMeanWithNumSegments SparseSegmentSqrtN "
     "SparseSegmentSqrtNWithNumSegments SparseSegmentSum SparseSegmentSumWithNumSegments"},
    {EmptySparseSegmentsGradient, 2,
     "SparseSegmentMeanGrad SparseSegmentMeanGradV2 SparseSegmentSqrtNGrad "
     "SparseSegmentSqrtNGradV2 SparseSegmentSumGrad SparseSegmentSumGradV2"},
    {EmptySuppression, 1, "NonMaxSuppressionV4"},
    {EmptyFillGradient, 2, "RaggedFillEmptyRowsGrad SparseFillEmptyRowsGrad"},
    {EmptyReorder, 1, "SparseReorder"},
    {EmptySparseConcat, INT32_MAX, "SparseConcat"},
};

}  // namespace

std::vector<std::string_view> Words(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t start = 0, end; start < text.size(); start = end + 1) {
    end = std::min(text.find(' ', start), text.size());
    words.push_back(text.substr(start, end - start));
  }
  return words;
}

Screening ScreeningOf(const Rule& rule) {
  if (rule.hazard) return Screening::kByRule;
  if (!rule.output_bound) return Screening::kNone;
  for (const OutputBound bound : {BroadcastBound, OneColumnBound, TotalBound}) {
    if (rule.output_bound == bound) return Screening::kSizes;
  }
  for (const OutputBound bound : {TileBound, ShapeBound<0>, ShapeBound<1>, ShapeBound<2>}) {
    if (rule.output_bound == bound) return Screening::kShapes;
  }
  return Screening::kByRule;
}

const std::map<std::string_view, Rule>& Rules() {
  static const auto* rules = [] {
    auto* all = new std::map<std::string_view, Rule>;
    for (const auto& [rule, names] : kTable) {
      for (std::string_view op : Words(names)) all->emplace(op, rule);
    }
    for (const auto& [plan, inputs, names] : kWhenEmpty) {
      for (std::string_view op : Words(names)) {
        Rule& rule = all->emplace(op, Rule{"guard"}).first->second;
        rule.when_empty = plan, rule.empty_inputs = inputs;
      }
    }
    for (const auto& [hazard, detour, names] : kHazards) {
      for (std::string_view op : Words(names)) {
        Rule& rule = all->emplace(op, Rule{"guard"}).first->second;
        rule.hazard = hazard;
        rule.detour = detour;
      }
    }
    return all;
  }();
  return *rules;
}

}  // namespace tf_int64
