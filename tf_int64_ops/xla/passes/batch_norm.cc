// Batch normalization of a batch that is empty, or has more values than an int can count.
#include "plans/core/limits.h"
#include "release/xla.h"
#include "runtime/settings.h"
#include "xla/literal_util.h"
#include "xla/passes/passes.h"

namespace tf_int64::passes {

using xla::HloInstruction;
using xla::HloOpcode;

namespace {

int64_t ValuesPerChannel(const HloInstruction& norm) {
  const xla::Shape& x = norm.operand(0)->shape();
  return xla::ShapeUtil::ElementsIn(x) / std::max<int64_t>(x.dimensions(norm.feature_index()), 1);
}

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

// Batch norm in training, or its gradient, as a computation of the same operands and results.
absl::StatusOr<xla::XlaComputation> Formula(const HloInstruction& norm) {
  using xla::XlaOp;
  xla::XlaBuilder builder("batch_norm");
  std::vector<XlaOp> in;
  for (const HloInstruction* operand : norm.operands()) {
    in.push_back(
        xla::Parameter(&builder, in.size(), operand->shape(), absl::StrCat("p", in.size())));
  }
  const xla::Shape& shape = norm.operand(0)->shape();
  const xla::PrimitiveType type = shape.element_type();
  Shape others(shape.dimensions().size());
  absl::c_iota(others, 0);
  others.erase(others.begin() + norm.feature_index());
  const auto sum = [&](XlaOp x) {
    return xla::Reduce(x, xla::Zero(&builder, type),
                       xla::CreateScalarAddComputation(type, &builder), others);
  };
  const auto spread = [&](XlaOp x) {
    return xla::BroadcastInDim(x, shape.dimensions(), {norm.feature_index()});
  };
  const XlaOp x = in[0], scale = in[1], count = xla::ScalarLike(x, ValuesPerChannel(norm));
  const bool is_gradient = norm.opcode() == HloOpcode::kBatchNormGrad;
  const XlaOp mean = is_gradient ? in[2] : sum(x) / count, centred = x - spread(mean);
  const XlaOp variance = is_gradient ? in[3] : sum(centred * centred) / count;
  const XlaOp factor = xla::Rsqrt(variance + xla::ScalarLike(x, norm.epsilon()));
  const XlaOp normal = centred * spread(factor);
  if (is_gradient) {
    const XlaOp dy = in[4], of_offset = sum(dy), of_scale = sum(dy * normal);
    const XlaOp rest = dy - spread(of_offset / count) - normal * spread(of_scale / count);
    xla::Tuple(&builder, {rest * spread(scale * factor), of_scale, of_offset});
  } else {
    xla::Tuple(&builder, {normal * spread(scale) + spread(in[2]), mean, variance});
  }
  return builder.Build();
}

// XLA's own expansion counts a channel's values in int32.
absl::Status ExpandIfLarge(HloInstruction* norm) {
  if ((norm->opcode() != HloOpcode::kBatchNormTraining &&
       norm->opcode() != HloOpcode::kBatchNormGrad) ||
      ValuesPerChannel(*norm) <= Lowered(kStockLimit)) {
    return absl::OkStatus();
  }
  const xla::Shape& x = norm->operand(0)->shape();
  if (!x.is_static()) {
    if (ValuesPerChannel(*norm) <= kStockLimit) return absl::OkStatus();
    return Refuse(*norm, x, "counts a channel's values in int32 if their number depends on data",
                  "Turn jit_compile off");
  }
  TF_ASSIGN_OR_RETURN(const xla::XlaComputation formula, Formula(*norm));
  TF_ASSIGN_OR_RETURN(const xla::ProgramShape signature, formula.GetProgramShape());
  TF_ASSIGN_OR_RETURN(const auto made, xla::HloModule::CreateFromProto(
                                           formula.proto(), xla::HloModuleConfig(signature)));
  xla::HloCloneContext context(norm->GetModule());
  xla::HloComputation* copy =
      norm->GetModule()->DeepCloneComputation(made->entry_computation(), &context);
  Record({OpOf(*norm), "reduce", {}, Text(x) + " under XLA"});
  return norm->parent()->ReplaceWithNewInstruction(
      norm, HloInstruction::CreateCall(norm->shape(), norm->operands(), copy));
}

}  // namespace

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

absl::Status ExpandLargeChannels(xla::HloModule& module) {
  return ForEachInstruction(module, ExpandIfLarge);
}

}  // namespace tf_int64::passes
