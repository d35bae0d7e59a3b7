// Instructions that hold a count or a position in int32, where no rewrite can widen it.
#include "plans/core/limits.h"
#include "xla/hlo/ir/hlo_instructions.h"
#include "xla/passes/passes.h"

namespace tf_int64::passes {

using xla::HloInstruction;
using xla::HloOpcode;

namespace {

// Whether a position that is computed in int32 can't reach the end of its axis.
bool HasNarrowStart(const HloInstruction& slice, const xla::Shape& window, int first_start) {
  const xla::Shape& whole = slice.operand(0)->shape();
  for (int i = first_start; i < slice.operand_count(); ++i) {
    const HloInstruction& start = *slice.operand(i);
    const int axis = i - first_start;
    if (start.shape().element_type() == xla::S32 && !start.IsConstant() &&
        whole.dimensions(axis) - window.dimensions(axis) > kStockLimit) {
      return true;
    }
  }
  return false;
}

bool Wraps(const HloInstruction& instruction) {
  switch (instruction.opcode()) {
    case HloOpcode::kIota: {
      const int64_t axis =
          static_cast<const xla::HloIotaInstruction&>(instruction).iota_dimension();
      return instruction.shape().element_type() == xla::S32 &&
             instruction.shape().dimensions(axis) > kStockLimit;
    }
    case HloOpcode::kSort:
    case HloOpcode::kTopK:
      return xla::ShapeUtil::ElementsIn(instruction.operand(0)->shape()) > kStockLimit;
    case HloOpcode::kDynamicSlice:
      return HasNarrowStart(instruction, instruction.shape(), 1);
    case HloOpcode::kDynamicUpdateSlice:
      return HasNarrowStart(instruction, instruction.operand(1)->shape(), 2);
    default:
      return false;
  }
}

bool HasLongDynamicSide(const xla::Shape& shape) {
  for (size_t axis = 0; shape.IsArray() && axis < shape.dimensions().size(); ++axis) {
    if (shape.is_dynamic_dimension(axis) && shape.dimensions(axis) > kStockLimit) return true;
  }
  return false;
}

absl::Status RefuseIfNarrow(HloInstruction* instruction) {
  if (HasLongDynamicSide(instruction->shape())) {
    return Refuse(*instruction, instruction->shape(),
                  "holds a length that depends on data in int32",
                  "Keep that axis shorter, or turn jit_compile off");
  }
  if (Wraps(*instruction)) {
    const HloInstruction* large =
        instruction->operand_count() ? instruction->operand(0) : instruction;
    return Refuse(*instruction, large->shape(), "can't count this call's positions in int32",
                  "Use int64 indices if it takes any, or else turn jit_compile off");
  }
  // What the lowering has not cut: a length that is prime or depends on data.
  if (instruction->opcode() == HloOpcode::kFft) {
    const HloInstruction* larger =
        instruction->fft_type() == xla::RFFT ? instruction->operand(0) : instruction;
    return Refuse(*instruction, larger->shape(), "counts an FFT's batch and its scaling in int32",
                  "Turn jit_compile off");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RefuseNarrowCounts(xla::HloModule& module) {
  return ForEachInstruction(module, RefuseIfNarrow);
}

}  // namespace tf_int64::passes
