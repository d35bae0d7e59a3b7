// The rule of each op. Adding an op of a known kind is one name here.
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
constexpr Rule kEarlyGuard{"guard", nullptr, nullptr, false, /*fails_early=*/true};

constexpr Rule FailingEarly(Rule rule) {
  rule.fails_early = true;
  return rule;
}

constexpr Rule PassIf(PassCondition condition) {
  Rule rule{"pass"};
  rule.passes_if = condition;
  return rule;
}

// Op names are separated by spaces.
constexpr std::pair<Rule, std::string_view> kTable[] = {
    // They move no elements, or only as bytes.
    {kPass,
     "Bitcast Const DebugGradientIdentity DeepCopy DevicePlacementOp Empty EnsureShape ExpandDims "
     "FakeParam HostConst Identity IdentityN Placeholder PlaceholderV2 PlaceholderWithDefault "
     "PreventGradient Rank RefIdentity Reshape Shape ShapeN Size Snapshot Squeeze StopGradient "
     "_ArrayToList _EagerConst _ListToArray"},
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
     "CollectiveAllToAllV2 CollectiveAllToAllV3 CollectiveBcastRecv CollectiveBcastRecvV2 "
     "CollectiveBcastSend CollectiveBcastSendV2 CollectiveGather CollectiveGatherV2 "
     "CollectiveReduce CollectiveReduceScatterV2 CollectiveReduceV2 CollectiveReduceV3 "
     "NcclAllReduce _NcclBroadcastRecv _NcclBroadcastSend _NcclReduceRecv _NcclReduceSend"},
    // Their stock kernels count in 64 bits, and each kernel has a real-size case in `verify`.
    {kPass, "AssignAddVariableOp AssignSubVariableOp OneHot"},
    {PassIf(AxesFit), "ArgMax ArgMin ExtractImagePatches"},
    {PassIf(GatherPasses), "GatherV2 ResourceGather"},
    {PassIf(GatherNdPasses), "GatherNd"},
    {PassIf(ScatterPasses), "ResourceScatterAdd ResourceScatterSub ResourceScatterUpdate"},
    {PassIf(SegmentSumPasses), "UnsortedSegmentSum"},

    {{"map", Map},
     "Abs Acos Acosh Angle Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 "
     "BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Cast Ceil ClipByValue "
     "ComplexAbs Conj Cos Cosh Dawsn Digamma Elu EluGrad Erf Erfc Erfinv Exp Expint Expm1 Floor "
     "FresnelCos FresnelSin Imag Inv InvGrad Invert IsFinite IsInf IsNan LeakyRelu LeakyReluGrad "
     "Lgamma Log Log1p LogicalNot Ndtri Neg OnesLike PopulationCount Real Reciprocal "
     "ReciprocalGrad "
     "Relu Relu6 Relu6Grad ReluGrad Rint Round Rsqrt RsqrtGrad Selu SeluGrad Sigmoid SigmoidGrad "
     "Sign "
     "Sin Sinh Softplus SoftplusGrad Softsign SoftsignGrad Spence Sqrt SqrtGrad Square Tan Tanh "
     "TanhGrad ZerosLike"},
    // Many of these allocate past the guard's eyes, so only the bound finds a large broadcast.
    {{"map", Map, BroadcastBound},
     "Add AddV2 Atan2 BitwiseAnd BitwiseOr BitwiseXor Complex Div DivNoNan Equal FloorDiv FloorMod "
     "Greater GreaterEqual Igamma IgammaGradA Igammac LeftShift Less LessEqual LogicalAnd "
     "LogicalOr "
     "Maximum Minimum Mul MulNoNan NextAfter NotEqual Polygamma Pow RandomGammaGrad RealDiv "
     "RightShift SelectV2 SquaredDifference Sub TruncateDiv Xdivy Xlog1py Xlogy Zeta"},
    {{"map", MapInOrder}, "AddN"},
    {{"map", Select}, "Select"},
    {{"map", BiasAdd}, "BiasAdd"},
    {{"map", Fill, ShapeBound<0>}, "Fill"},

    {{"rows", Convolution, ConvolutionBound}, "Conv2D _FusedConv2D"},
    {{"rows", ConvolutionInputGradient, ShapeBound<0>}, "Conv2DBackpropInput"},
    {{"accumulate", ConvolutionFilterGradient}, "Conv2DBackpropFilter"},

    {{"strided copy", Transpose}, "Transpose"},
    {{"strided copy", Tile, TileBound}, "Tile"},
    {{"strided copy", BroadcastTo, ShapeBound<1>}, "BroadcastTo"},
    {{"strided copy", Reverse}, "ReverseV2"},
    {{"strided copy", Concat, TotalBound}, "ConcatV2"},
    {{"strided copy", Pack, TotalBound}, "Pack"},
    {{"strided copy", Pad, PadBound}, "Pad PadV2"},
    {{"strided copy", Slice}, "Slice"},
    {{"strided copy", StridedSlice}, "StridedSlice"},
    {{"strided copy", StridedSliceGradient, ShapeBound<0>}, "StridedSliceGrad"},

    {{"reduce", ReduceSum}, "Sum"},
    {{"reduce", ReduceMean}, "Mean"},
    {FailingEarly({"reduce", BiasGradient}), "BiasAddGrad"},

    {{"resample", Resize, ResizeBound}, "ResizeNearestNeighbor"},
    {{"resample", ResizeGradient, ResizeBound}, "ResizeNearestNeighborGrad"},

    // These share one kernel, which writes out of bounds just under 2^31.
    {kEarlyGuard,
     "RandomStandardNormal RandomUniform RandomUniformInt StatefulStandardNormalV2 "
     "StatefulTruncatedNormal StatefulUniform StatefulUniformFullInt StatefulUniformInt "
     "StatelessRandomNormal StatelessRandomNormalV2 StatelessRandomUniform "
     "StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2 StatelessRandomUniformInt "
     "StatelessRandomUniformIntV2 StatelessRandomUniformV2 StatelessTruncatedNormal "
     "StatelessTruncatedNormalV2 TruncatedNormal"},
};

}  // namespace

const std::vector<std::pair<std::string_view, Rule>>& Rules() {
  static const auto* rules = [] {
    auto* all = new std::vector<std::pair<std::string_view, Rule>>;
    for (const auto& [rule, names] : kTable) {
      for (size_t start = 0, end; start < names.size(); start = end + 1) {
        end = std::min(names.find(' ', start), names.size());
        all->emplace_back(names.substr(start, end - start), rule);
      }
    }
    return all;
  }();
  return *rules;
}

}  // namespace tf_int64
