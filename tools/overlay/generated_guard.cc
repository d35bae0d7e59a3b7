// Some types have only an MLIR-generated GPU kernel, which the overlay can't replace. Those kernels
// index in 32 bits, so this file makes them refuse an output that is larger.
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "absl/strings/match.h"
#include "tensorflow/core/framework/kernel_def.pb.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/util/bcast.h"

namespace tensorflow {
void* GlobalKernelRegistry();  // Exported, but in no header.
}  // namespace tensorflow

namespace tf_int64 {
namespace {

namespace tf = ::tensorflow;
using Factory = tf::kernel_factory::OpKernelFactory;

constexpr int64_t kLimit = std::numeric_limits<int32_t>::max();

// These ops compile a 64-bit kernel when an input is over the limit. They don't look at the output.
bool WidensForLargeInput(std::string_view op) {
  return op == "Add" || op == "AddV2" || op == "Equal" || op == "NotEqual";
}

tf::Status CheckSize(tf::OpKernelContext* context) {
  const std::string& op = context->op_kernel().type_string();
  tf::TensorShape output = context->input(0).shape();
  for (int i = 0; i < context->num_inputs(); ++i) {
    const tf::TensorShape& input = context->input(i).shape();
    if (input.num_elements() > kLimit && WidensForLargeInput(op)) return tf::OkStatus();
    if (input == output) continue;
    const tf::BCast broadcast(output.dim_sizes(), input.dim_sizes());
    // The kernel has its own answer to shapes that don't match.
    if (!broadcast.IsValid()) return tf::OkStatus();
    TF_RETURN_IF_ERROR(tf::TensorShapeUtils::MakeShape(broadcast.output_shape(), &output));
  }
  if (output.num_elements() <= kLimit) return tf::OkStatus();
  const tf::DataType type = context->input_dtype(context->num_inputs() - 1);
  return tf::errors::ResourceExhausted(
      op, ": output ", output.DebugString(), " has ", output.num_elements(),
      " elements; its GPU kernel for ", tf::DataTypeString(type), " is right only up to ", kLimit,
      ". Use a smaller batch or another type, or run it under tf.device(\"/CPU:0\").");
}

class GuardedKernel : public tf::OpKernel {
 public:
  GuardedKernel(tf::OpKernelConstruction* context, Factory& stock)
      : OpKernel(context), stock_(stock.Create(context)) {}

  void Compute(tf::OpKernelContext* context) override {
    OP_REQUIRES_OK(context, CheckSize(context));
    stock_->Compute(context);
  }

 private:
  const std::unique_ptr<tf::OpKernel> stock_;
};

class GuardedFactory : public Factory {
 public:
  explicit GuardedFactory(std::unique_ptr<Factory> stock) : stock_(std::move(stock)) {}

  tf::OpKernel* Create(tf::OpKernelConstruction* context) override {
    return new GuardedKernel(context, *stock_);
  }

 private:
  const std::unique_ptr<Factory> stock_;
};

// What GlobalKernelRegistry() points to in TensorFlow 2.14.1, the only release that loads this.
struct Registration {
  const tf::KernelDef definition;
  const std::string class_name;
  std::unique_ptr<Factory> factory;
};
struct Registry {
  tf::mutex mutex;
  std::unordered_multimap<std::string, Registration> kernels;
};

bool GuardGeneratedKernels() {
  auto& registry = *static_cast<Registry*>(tf::GlobalKernelRegistry());
  const tf::mutex_lock lock(registry.mutex);
  for (auto& [key, kernel] : registry.kernels) {
    if (kernel.definition.device_type() == tf::DEVICE_GPU &&
        absl::StartsWith(kernel.class_name, "Mlir")) {
      kernel.factory = std::make_unique<GuardedFactory>(std::move(kernel.factory));
    }
  }
  return true;
}

[[maybe_unused]] const bool guarded = GuardGeneratedKernels();

}  // namespace
}  // namespace tf_int64
