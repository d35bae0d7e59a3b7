// Grappler folds tf.zeros of a known shape into a constant that lists no values. From 2 GiB on,
// TensorFlow refuses to read such a constant.
#pragma once

#include "tensorflow/core/framework/device.h"
#include "tensorflow/core/framework/tensor.pb.h"

namespace tf_int64 {

namespace tf = tensorflow;

bool IsLargeZeros(const tf::TensorProto& constant);

// Makes such a constant in the GPU's memory, without a copy on the host.
absl::Status MakeZeros(tf::Device* device, const tf::TensorProto& constant, tf::Tensor* made);

}  // namespace tf_int64
