// TensorFlow's tensors, in the terms of plans and kernels.
#pragma once

#include "plans/core/call.h"
#include "runtime/hook/hook.h"

namespace tf_int64 {

Type TypeOf(tf::DataType type);
tf::DataType DataTypeOf(Type type);

Tensor Describe(const tf::Tensor& tensor);
// As Describe, but the result holds on to the memory.
Tensor Keep(const tf::Tensor& tensor);

// The stream on which a GPU runs the call.
stream_executor::Stream* StreamOf(tf::DeviceBase* device, tf::OpKernelContext* context);

// Nothing if a variable's shape is not fixed.
std::optional<Inputs> DescribeInputs(tf::OpKernelContext* context);

}  // namespace tf_int64
