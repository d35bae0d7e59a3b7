// The sizes at which stock kernels and their libraries stop being right.
#pragma once

#include <cstdint>

namespace tf_int64 {

// Stock kernels fail a little below 2^31 too: a grid-stride loop's `int` wraps on its last step,
// which is a few million elements at most.
constexpr int64_t kStockLimit = (int64_t{1} << 31) - 1;
constexpr int64_t kSafeLimit = kStockLimit + 1 - (int64_t{1} << 24);
// For a kernel that adds two indices in an `int`.
constexpr int64_t kHalfLimit = int64_t{1} << 30;
// A piece of a convolution or pooling is smaller than others: cuDNN's workspace, the autotuner's
// buffers and a change of layout all grow with it, and this many elements still fill a device.
constexpr int64_t kMaxWindowsPiece = int64_t{1} << 28;
// The most samples that cuDNN's pooling and local response normalization always take, and the most
// channels that its pooling does.
constexpr int64_t kMaxCudnnBatch = 65535, kMaxCudnnChannels = 65535;
// The limits of a launch.
constexpr int64_t kMaxGridHeight = 65535, kSharedMemoryBytes = 48 << 10;
// The stock reduction of rows that have one column launches this many threads for each, and counts
// them in an `int`.
constexpr int64_t kThreadsPerRow = 32;

}  // namespace tf_int64
