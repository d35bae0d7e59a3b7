// The limit of the stock kernels that reduce a whole tensor with CUB.
#pragma once

#include <cstdint>

namespace tf_int64::plans {

// In older versions of CUB, the offset is an `int` that ends a whole grid of tiles past the input.
// For one-byte elements that is 655,360 for each multiprocessor.
constexpr int64_t kCubLimit = (int64_t{1} << 31) - (int64_t{1} << 27);

}  // namespace tf_int64::plans
