#include "runtime/dispatch/guard.h"

#include <typeinfo>

#include "absl/strings/match.h"
#include "runtime/settings.h"
#include "tensorflow/core/framework/resource_mgr.h"
#include "tensorflow/core/framework/resource_var.h"

namespace tf_int64 {
namespace {

// A variable's handle is a scalar. It names the shape, unless that may change.
std::optional<tf::TensorShape> LargeVariable(tf::OpKernelContext* context,
                                             const tf::ResourceHandle& handle, int64_t limit) {
  const auto& held = handle.dtypes_and_shapes();
  if (held.size() == 1) {
    const int64_t declared = held[0].shape.num_elements();
    if (declared >= 0 && declared <= limit) return std::nullopt;
  }
  tf::core::RefCountPtr<tf::Var> variable;
  if (handle.hash_code() != tf::TypeIndex::Make<tf::Var>().hash_code() ||
      !tf::LookupResource(context, handle, &variable).ok()) {
    return std::nullopt;
  }
  tf::tf_shared_lock lock(*variable->mu());
  // Variants are handled one by one, on the host.
  if (variable->tensor()->NumElements() <= limit || variable->tensor()->dtype() == tf::DT_VARIANT) {
    return std::nullopt;
  }
  return variable->tensor()->shape();
}

}  // namespace

Decision DecideCall(const std::string& op, const CallSizes& call, int64_t largest, Stage stage,
                    const tf::OpKernel* kernel) {
  // A function's kernel has the function's name for its type, and its ops are dispatched one by
  // one. An op of XLA's own is one instruction, which the passes see.
  const bool is_exempt = IsExempt(op) || !tf::OpRegistry::Global()->LookUp(op) ||
                         (stage == Stage::kCompiled && absl::StartsWith(op, "Xla"));
  const bool is_patched = kernel && IsPatched(op, &typeid(*kernel));
  return Decide({RuleOf(op), call, largest, stage, guard_limit, is_exempt, is_patched});
}

std::string WithCommas(int64_t number) {
  std::string text = std::to_string(number);
  for (int at = static_cast<int>(text.size()) - 3; at > (number < 0); at -= 3) {
    text.insert(at, ",");
  }
  return text;
}

std::optional<Oversized> FindLargeInput(tf::OpKernelContext* context, int64_t limit) {
  std::optional<Oversized> largest;
  const auto inputs = context->params()->inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const tf::Tensor* tensor = inputs[i].tensor;
    if (!tensor) continue;
    if (ABSL_PREDICT_FALSE(tensor->NumElements() > limit)) {
      if (context->input_memory_type(i) == tf::HOST_MEMORY) continue;
      largest = {"input", tensor->shape()};
    } else if (tensor->dtype() == tf::DT_RESOURCE && tensor->NumElements() && tensor->data()) {
      const auto shape =
          LargeVariable(context, *static_cast<tf::ResourceHandle*>(tensor->data()), limit);
      if (shape) largest = {"variable", *shape};
    }
    if (largest) limit = largest->shape.num_elements();
  }
  return largest;
}

bool IsByteScratch(const tf::OpKernel& kernel, tf::DataType type) {
  // An op that makes bytes may build its result in a temporary.
  return (type == tf::DT_UINT8 || type == tf::DT_INT8) &&
         !absl::c_linear_search(kernel.output_types(), type);
}

bool IsNeededVector(const tf::OpKernel& kernel, const Oversized& tensor) {
  if (tensor.shape.dims() != 1) return false;
  const Vectors needed = RuleOf(kernel.type_string_view()).needed_vectors;
  return needed == Vectors::kTemporariesAndOutputs ||
         (needed == Vectors::kTemporaries && tensor.role == "temporary");
}

absl::Status Refusal(const tf::OpKernel& kernel, const Oversized& tensor, int64_t limit) {
  const int64_t size = tensor.shape.num_elements();
  const int64_t fitting = limit / (size / tensor.shape.dim_size(0));
  const bool is_batch = tensor.shape.dims() == RuleOf(kernel.type_string_view()).batched_rank;
  const char* leading = is_batch ? "batch" : "first dimension";
  const bool has_cpu_kernel = tf::KernelDefAvailable(tf::DEVICE_CPU, kernel.def());
  Record({kernel.type_string(), "guard", {}, tensor.shape.DebugString()});
  return absl::ResourceExhaustedError(absl::StrCat(
      kernel.type_string(), ": ", tensor.role, " ", tensor.shape.DebugString(), " has ",
      WithCommas(size), " elements; ",
      limit < kSafeLimit ? "TF_INT64_SPLIT_AT limits its GPU kernel to "
                         : "its GPU kernel is right only up to ",
      WithCommas(limit), ". ",
      fitting ? absl::StrCat("A ", leading, " of ", fitting, " or less fits") : "Split the tensor",
      has_cpu_kernel ? ", or run it under tf.device(\"/CPU:0\")." : "."));
}

}  // namespace tf_int64
