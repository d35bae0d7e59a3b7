// The way into the stock wheel: slots in the vtables of its devices, its contexts and some kernels.
#pragma once

#include "runtime/hook/slots.h"
#include "tensorflow/core/framework/device.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tf_int64 {

namespace tf = tensorflow;

// Installs all slots or, throwing, none. `more_slots` finds those of the layers above this one.
void InstallSlots(std::vector<Slot> (*more_slots)());

// What the GPU device's slots held.
void StockCompute(tf::Device* device, tf::OpKernel* kernel, tf::OpKernelContext* context);
void StockComputeAsync(tf::Device* device, tf::AsyncOpKernel* kernel, tf::OpKernelContext* context,
                       tf::AsyncOpKernel::DoneCallback done);

// `SetStatus` would keep the first error.
inline void ReplaceStatus(tf::OpKernelContext* context, const absl::Status& status) {
  const_cast<absl::Status&>(context->status()) = status;
}

}  // namespace tf_int64
