#include "runtime/xla_guard.h"

#include "runtime/guard.h"
#include "runtime/settings.h"

namespace tf_int64 {
namespace {

// These are right without XLA. With it, they need more memory than the check has, or another form.
constexpr std::string_view kRightOnlyWithoutXla[] = {"Betainc",
                                                     "Bincount",
                                                     "Bucketize",
                                                     "Igamma",
                                                     "IgammaGradA",
                                                     "Igammac",
                                                     "RandomGammaGrad",
                                                     "CollectiveReduceV2",
                                                     "TensorArrayConcatV3",
                                                     "TensorArrayGatherV3",
                                                     "TensorArrayReadV3",
                                                     "TensorArrayScatterV3",
                                                     "TensorArraySplitV3",
                                                     "TensorArrayWriteV3"};

bool IsUnchecked(const std::string& op) {
  // An op of XLA's own is one instruction, which `xla.cc` sees. A function has no registration.
  if (absl::StartsWith(op, "Xla") || !tf::OpRegistry::Global()->LookUp(op) || IsExempt(op)) {
    return false;
  }
  return RuleOf(op).kind == "guard" || absl::c_linear_search(kRightOnlyWithoutXla, op);
}

std::optional<Oversized> FindLargeTensor(tf::OpKernelContext* context) {
  for (const tf::TensorValue& input : context->params()->inputs) {
    if (input.tensor && input->NumElements() > kStockLimit) return {{"input", input->shape()}};
  }
  for (int i = 0; i < context->num_outputs(); ++i) {
    const tf::Tensor* output = context->mutable_output(i);
    if (output && output->NumElements() > kStockLimit) return {{"output", output->shape()}};
  }
  return std::nullopt;
}

}  // namespace

absl::Status GuardUnderXla(tf::OpKernelContext* context) {
  const std::string& op = context->op_kernel().type_string();
  const std::optional<Oversized> large = FindLargeTensor(context);
  if (!large || !IsUnchecked(op)) return absl::OkStatus();
  const std::string shape = large->shape.DebugString();
  Record({op, "guard", {}, shape + " under XLA"});
  return absl::ResourceExhaustedError(absl::StrCat(
      op, ": ", large->role, " ", shape, " has ", WithCommas(large->shape.num_elements()),
      " elements; under XLA this op is known to be right only up to ", WithCommas(kStockLimit),
      ". Work on a part at a time, or turn jit_compile off."));
}

}  // namespace tf_int64
