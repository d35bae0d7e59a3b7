#include "xla/passes/passes.h"

#include "runtime/dispatch/guard.h"
#include "runtime/settings.h"

namespace tf_int64::passes {

using xla::HloInstruction;

absl::Status RunBeforeXla(xla::HloModule& module) {
  for (auto* pass :
       {ZeroEmptyBatchNormGradients, RefuseNarrowCounts, CorrectDynamicReshapes, CutConvolutions,
        CorrectBatchNormVariances, ExpandLargeChannels, KeepLengthsOfEmptyTensors}) {
    TF_RETURN_IF_ERROR(pass(module));
  }
  return absl::OkStatus();
}

absl::Status RunAfterXla(xla::HloModule& module) {
  TF_RETURN_IF_ERROR(SortSelectedKeys(module));
  TF_RETURN_IF_ERROR(WriteLargeDynamicResults(module));
  return module.has_schedule() ? module.schedule().Update() : absl::OkStatus();
}

absl::Status ForEachInstruction(xla::HloModule& module,
                                absl::FunctionRef<absl::Status(HloInstruction*)> visit) {
  for (xla::HloComputation* computation : module.MakeNonfusionComputations()) {
    for (HloInstruction* instruction : computation->MakeInstructionPostOrder()) {
      if (!IsExempt(instruction->metadata().op_type())) TF_RETURN_IF_ERROR(visit(instruction));
    }
  }
  return absl::OkStatus();
}

std::string OpOf(const HloInstruction& instruction) {
  const std::string& op = instruction.metadata().op_type();
  return op.empty() ? std::string(xla::HloOpcodeString(instruction.opcode())) : op;
}

std::string Text(const xla::Shape& shape) {
  return absl::StrCat("[", absl::StrJoin(shape.dimensions(), ","), "]");
}

absl::Status Refuse(const HloInstruction& instruction, const xla::Shape& shape,
                    std::string_view fault, std::string_view way_out) {
  const int64_t size = xla::ShapeUtil::ElementsIn(shape);
  if (size <= guard_limit) return absl::OkStatus();
  Record({OpOf(instruction), "guard", {}, Text(shape) + " under XLA"});
  return absl::ResourceExhaustedError(absl::StrCat(
      OpOf(instruction), ": ", Text(shape), " has ", WithCommas(size), " elements; above ",
      WithCommas(guard_limit), " XLA ", fault, ". ", way_out, "."));
}

absl::Status UnknownLowering(std::string_view op) {
  return absl::UnimplementedError(absl::StrCat(
      op,
      ": this TensorFlow lowers a large call for XLA in a way that tf_int64 does not know, so its "
      "result may be wrong. Turn jit_compile off."));
}

}  // namespace tf_int64::passes
