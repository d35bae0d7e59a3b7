// TensorFlow takes a roll's shift as (shift % n + n) % n in int32. The sum is below 2n, so it wraps
// from n = 2^30 on, and fits an unsigned int.
#include "plans/core/limits.h"
#include "xla/passes/passes.h"

namespace tf_int64::passes {

using xla::HloInstruction;
using xla::HloOpcode;

namespace {

constexpr int64_t kLongestRolled = kStockLimit / 2;

bool IsLastRemainder(const HloInstruction& rest) {
  return rest.opcode() == HloOpcode::kRemainder && rest.operand(0)->opcode() == HloOpcode::kAdd;
}

bool MayWrap(const HloInstruction& rest) {
  return rest.shape().element_type() == xla::S32 && rest.operand(1)->IsConstant() &&
         rest.operand(1)->literal().GetFirstInteger() > kLongestRolled;
}

bool HasLongSide(const xla::Shape& shape) {
  return shape.IsArray() &&
         absl::c_any_of(shape.dimensions(), [](int64_t side) { return side > kLongestRolled; });
}

absl::Status ComputeUnsigned(HloInstruction* instruction) {
  const xla::Shape shape = xla::ShapeUtil::ChangeElementType(instruction->shape(), xla::U32);
  std::vector<HloInstruction*> operands;
  for (HloInstruction* operand : instruction->operands()) {
    operands.push_back(
        instruction->AddInstruction(HloInstruction::CreateBitcastConvert(shape, operand)));
  }
  HloInstruction* result =
      instruction->AddInstruction(instruction->CloneWithNewOperands(shape, operands));
  return instruction->parent()->ReplaceWithNewInstruction(
      instruction, HloInstruction::CreateBitcastConvert(instruction->shape(), result));
}

}  // namespace

absl::Status WidenRollShifts(xla::HloModule& module) {
  bool has_long_side = false, has_remainder = false;
  TF_RETURN_IF_ERROR(ForEachInstruction(module, [&](HloInstruction* instruction) {
    if (OpOf(*instruction) != "Roll") return absl::OkStatus();
    has_long_side |= HasLongSide(instruction->shape());
    if (!IsLastRemainder(*instruction)) return absl::OkStatus();
    has_remainder = true;
    return MayWrap(*instruction) ? ComputeUnsigned(instruction) : absl::OkStatus();
  }));
  return has_long_side && !has_remainder ? UnknownLowering("Roll") : absl::OkStatus();
}

}  // namespace tf_int64::passes
