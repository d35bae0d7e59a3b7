// Ops that need no plan: they hand tensors on, or their stock kernels are right at any size.

#include "plans/core/rule.h"

namespace tf_int64::plans {

void AddPassingRules(RuleTable& table) {
  // They move no elements, or only as bytes.
  table
      .For(
          "Bitcast Const DebugGradientIdentity DeepCopy DevicePlacementOp Empty EnsureShape "
          "ExpandDims FakeParam HostConst Identity IdentityN Placeholder PlaceholderV2 "
          "PlaceholderWithDefault PreventGradient Rank RefIdentity Reshape Shape ShapeN Size "
          "Snapshot Squeeze StopGradient _ArrayToList _EagerConst _ListToArray _ScopedAllocator "
          "_ScopedAllocatorConcat _ScopedAllocatorSplit")
      .Pass();
  table
      .For(
          "Copy CopyHost Recv Send _Arg _CopyFromGpuToHost _CopyFromHostToGpu _DeviceArg "
          "_DeviceRetval _HostRecv _HostSend _Recv _Retval _Send")
      .Pass();
  table
      .For(
          "AssignVariableOp DestroyResourceOp DisableCopyOnRead IsVariableInitialized "
          "MakeWeakResourceHandle ReadVariableOp VarHandleOp VarIsInitializedOp Variable "
          "VariableShape VariableV2 _ReadVariablesOp _VarHandlesOp")
      .Pass();
  table
      .For(
          "GetSessionHandle GetSessionHandleV2 GetSessionTensor IteratorGetNext "
          "IteratorGetNextAsOptional IteratorGetNextSync MapStage OptionalFromValue "
          "OptionalGetValue OrderedMapStage QueueEnqueueV2 StackPop StackPopV2 StackPush "
          "StackPushV2 Stage")
      .Pass();

  // They run other ops, each of which is dispatched itself, or code that XLA or NCCL indexes.
  table
      .For(
          "Case EagerPyFunc Enter Exit For If Merge NextIteration PartitionedCall RefEnter "
          "RefExit RefMerge RefNextIteration RefSwitch RemoteCall StatefulPartitionedCall "
          "StatelessCase StatelessIf StatelessWhile Switch SymbolicGradient While _If _SwitchN "
          "_While")
      .Pass();
  table.For("XlaLaunch _XlaCompile _XlaMerge _XlaRun").Pass();
  table
      .For(
          "CollectiveAllToAllV2 CollectiveAllToAllV3 CollectiveGather CollectiveGatherV2 "
          "CollectiveReduce CollectiveReduceScatterV2 CollectiveReduceV2 CollectiveReduceV3 "
          "NcclAllReduce _NcclReduceRecv _NcclReduceSend")
      .Pass();

  // Their stock kernels count in 64 bits, and each kernel has a real-size case in `verify`.
  table
      .For(
          "Assign AssignAdd AssignAddVariableOp AssignSub AssignSubVariableOp "
          "DestroyTemporaryVariable TemporaryVariable _ParallelConcatStart")
      .Pass();
}

}  // namespace tf_int64::plans
