#include "runtime/hook/self_test.h"

#include "runtime/call/device_with_allocator.h"
#include "runtime/call/piece.h"
#include "runtime/counts/known_counts.h"
#include "runtime/hook/allocations.h"
#include "tensorflow/core/public/version.h"

namespace tf_int64 {
namespace {

thread_local bool* answered;

// An allocation that gets past its hook fails here, and harms nothing.
class DeviceWithoutMemory : public tf::DeviceBase {
 public:
  DeviceWithoutMemory() : DeviceBase(tf::Env::Default()) {}
  tf::Allocator* GetAllocator(tf::AllocatorAttributes) override { return NoMemory::Get(); }
};

// One with an input and an output.
std::unique_ptr<tf::OpKernel> MakeIdentity(tf::DeviceBase& device) {
  tf::NodeDef node;
  node.set_op("Identity");
  node.add_input("x");
  tf::AddNodeAttr("T", tf::DT_FLOAT, &node);
  absl::Status status;
  auto kernel =
      tf::CreateOpKernel(tf::DEVICE_CPU, &device, nullptr, node, TF_GRAPH_DEF_VERSION, &status);
  if (!status.ok()) throw std::runtime_error(status.ToString());
  return kernel;
}

}  // namespace

bool PassesSelfTest(const Slot& slot) {
  if (*slot.address != slot.hook) return false;  // Stock's function must not get a stand-in.
  DeviceWithoutMemory device;
  const std::unique_ptr<tf::OpKernel> kernel = MakeIdentity(device);
  tf::Tensor large =
      Borrow(tf::DT_FLOAT, {nullptr, {kSelfTestSize}, sizeof(float), Type::kFloat32});
  const tf::TensorValue inputs[] = {tf::TensorValue(&large)};
  const tf::AllocatorAttributes of_output;
  tf::OpKernelContext::Params params;
  params.device = &device;
  params.op_kernel = kernel.get();
  params.inputs = inputs;
  params.output_attr_array = &of_output;
  tf::OpKernelContext context(&params);

  const AsIfCountsWereKnown known;
  bool has_answered = false;
  answered = &has_answered;
  slot.call(context);
  answered = nullptr;
  return has_answered;
}

bool AnswersSelfTest() {
  if (answered) *answered = true;
  return answered;
}

}  // namespace tf_int64
