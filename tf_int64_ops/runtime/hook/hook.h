// The way into the stock wheel: slots in the vtables of its devices, its contexts and some kernels.
#pragma once

#include "tensorflow/core/framework/device.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tf_int64 {

namespace tf = tensorflow;

// What the GPU device's slots held.
void StockCompute(tf::Device* device, tf::OpKernel* kernel, tf::OpKernelContext* context);
void StockComputeAsync(tf::Device* device, tf::AsyncOpKernel* kernel, tf::OpKernelContext* context,
                       tf::AsyncOpKernel::DoneCallback done);

}  // namespace tf_int64
