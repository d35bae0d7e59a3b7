// Batch normalization of a batch that is empty, or has more values than an int can count.
#include "plans/core/limits.h"
#include "xla/literal_util.h"
#include "xla/passes/passes.h"

namespace tf_int64::passes {

using xla::HloInstruction;
using xla::HloOpcode;

namespace {

// XLA divides by the size of the batch.
absl::Status ZeroGradients(HloInstruction* gradient) {
  if (gradient->opcode() != HloOpcode::kBatchNormGrad ||
      !xla::ShapeUtil::IsZeroElementArray(gradient->operand(0)->shape())) {
    return absl::OkStatus();
  }
  std::vector<HloInstruction*> zeros;
  for (const xla::Shape& shape : gradient->shape().tuple_shapes()) {
    HloInstruction* zero = gradient->AddInstruction(
        HloInstruction::CreateConstant(xla::LiteralUtil::Zero(shape.element_type())));
    zeros.push_back(gradient->AddInstruction(HloInstruction::CreateBroadcast(shape, zero, {})));
  }
  return gradient->parent()->ReplaceWithNewInstruction(gradient,
                                                       HloInstruction::CreateTuple(zeros));
}

// The products that have the batch's variance for a factor, and belong to the same TensorFlow op.
std::vector<std::pair<HloInstruction*, int64_t>> CorrectionsOfVariance(const HloInstruction& norm) {
  constexpr int kVariance = 2;
  std::vector<std::pair<HloInstruction*, int64_t>> found;  // With the place of the other factor.
  for (HloInstruction* variance : norm.users()) {
    if (variance->opcode() != HloOpcode::kGetTupleElement || variance->tuple_index() != kVariance) {
      continue;
    }
    for (HloInstruction* product : variance->users()) {
      if (product->opcode() == HloOpcode::kMultiply && OpOf(*product) == OpOf(norm)) {
        found.emplace_back(product, 1 - product->operand_index(variance));
      }
    }
  }
  return found;
}

// TensorFlow multiplies the batch's variance by n / (n - 1), and takes n from an int.
absl::Status CorrectVariance(HloInstruction* norm) {
  if (norm->opcode() != HloOpcode::kBatchNormTraining ||
      xla::ShapeUtil::ElementsIn(norm->operand(0)->shape()) <= kStockLimit) {
    return absl::OkStatus();
  }
  const auto corrections = CorrectionsOfVariance(*norm);
  if (corrections.empty()) return UnknownLowering(OpOf(*norm));
  const double count = ValuesPerChannel(*norm);
  const xla::Literal factor = xla::LiteralUtil::CreateR0(count / std::max(count - 1, 1.0));
  for (const auto& [product, place] : corrections) {
    TF_ASSIGN_OR_RETURN(xla::Literal typed, factor.Convert(product->shape().element_type()));
    HloInstruction* scalar =
        product->AddInstruction(HloInstruction::CreateConstant(std::move(typed)));
    TF_RETURN_IF_ERROR(product->ReplaceOperandWith(
        place,
        product->AddInstruction(HloInstruction::CreateBroadcast(product->shape(), scalar, {}))));
  }
  return absl::OkStatus();
}

}  // namespace

int64_t ValuesPerChannel(const HloInstruction& norm) {
  const xla::Shape& x = norm.operand(0)->shape();
  return xla::ShapeUtil::ElementsIn(x) / std::max<int64_t>(x.dimensions(norm.feature_index()), 1);
}

absl::Status ZeroEmptyBatchNormGradients(xla::HloModule& module) {
  // An exempt op is not left out, since that is a choice about large calls.
  for (xla::HloComputation* computation : module.MakeNonfusionComputations()) {
    for (HloInstruction* instruction : computation->MakeInstructionPostOrder()) {
      TF_RETURN_IF_ERROR(ZeroGradients(instruction));
    }
  }
  return absl::OkStatus();
}

absl::Status CorrectBatchNormVariances(xla::HloModule& module) {
  return ForEachInstruction(module, CorrectVariance);
}

}  // namespace tf_int64::passes
