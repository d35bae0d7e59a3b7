// The part of OpCall that runs the op's CPU kernel.
#include "runtime/call/op_call.h"
#include "tensorflow/core/framework/device_factory.h"
#include "tensorflow/core/public/session_options.h"
#include "tensorflow/core/public/version.h"

namespace tf_int64 {
namespace {

tf::Device* HostDevice() {
  static tf::Device* const device =
      tf::DeviceFactory::NewDevice(tf::DEVICE_CPU, {}, "/job:localhost/replica:0/task:0").release();
  return device;
}

}  // namespace

void OpCall::RunOnHost() {
  tf::Device* const cpu = HostDevice();
  absl::Status status;
  const std::unique_ptr<tf::OpKernel> kernel = tf::CreateOpKernel(
      tf::DEVICE_CPU, cpu, cpu->GetAllocator({}), kernel_->def(), TF_GRAPH_DEF_VERSION, &status);
  Require(status);

  std::vector<tf::Tensor> inputs(input_count());
  std::vector<tf::TensorValue> values;
  for (int i = 0; i < input_count(); ++i) {
    inputs[i] = tensor(i);
    if (!on_host(i)) {
      inputs[i] = tf::Tensor(cpu->GetAllocator({}), tensor(i).dtype(), tensor(i).shape());
      if (!inputs[i].IsInitialized()) throw OutOfMemory("OOM: the host has no room for an input");
      Download(inputs[i].data(), input(i).data, input(i).bytes());
    }
    values.emplace_back(&inputs[i]);
  }

  const std::vector<tf::AllocatorAttributes> output_attributes(output_count());
  tf::OpKernelContext::Params params;
  params.device = cpu;
  params.runner = context_->runner();  // Without one, the hook takes it for constant folding.
  params.op_kernel = kernel.get();
  params.inputs = values;
  params.output_attr_array = output_attributes.data();
  tf::OpKernelContext host(&params);
  kernel->Compute(&host);
  Require(host.status());

  for (int i = 0; i < output_count(); ++i) {
    const Tensor result = Describe(*host.mutable_output(i));
    SetOutputShape(i, result.shape);
    const Tensor out = AllocateOutput(i, {});
    if (context_->output_memory_type(i) == tf::HOST_MEMORY) {
      std::copy_n(result.data, result.bytes(), out.data);
    } else {
      Upload(out.data, result.data, result.bytes());
    }
  }
}

}  // namespace tf_int64
