// The way of one op call: to the stock kernel, to a plan, or to the guard.
#pragma once

#include "runtime/hook/hook.h"

namespace tf_int64 {

void Dispatch(tf::Device* device, tf::OpKernel* kernel, tf::OpKernelContext* context);
void DispatchAsync(tf::Device* device, tf::AsyncOpKernel* kernel, tf::OpKernelContext* context,
                   tf::AsyncOpKernel::DoneCallback done);

// Whether a kernel, on any device, may allocate a tensor that is large for some ops.
absl::Status AdmitOutput(tf::OpKernelContext* context, const tf::TensorShape& shape,
                         tf::AllocatorAttributes attributes);
absl::Status AdmitTemporary(tf::OpKernelContext* context, tf::DataType type,
                            const tf::TensorShape& shape, tf::AllocatorAttributes attributes);

}  // namespace tf_int64
