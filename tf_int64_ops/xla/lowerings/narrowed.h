// The corrections to Python give a tensor that may be large an int64 shape. TensorFlow hands such a
// shape to XLA's reshape as it is, which takes only int32 sides if a length depends on data.
#pragma once

#include "runtime/hook/hook.h"

namespace tf_int64 {

// Lowers such a `Reshape` with an int32 shape. False, with nothing done, for any other call.
bool LowerWithInt32Shape(tf::Device* device, tf::OpKernelContext* context);

}  // namespace tf_int64
