// Reads the tensor in a DLPack capsule.
#pragma once

#include <pybind11/pybind11.h>

#include "kernels/tensor.h"

namespace tf_int64 {

// It does not consume the capsule, which frees the tensor when the last reference to it goes.
struct DlTensor : Tensor {
  // Throws InvalidArgument unless the tensor is dense, row-major and in GPU memory.
  // Throws a TypeError unless the kernels can copy its elements.
  explicit DlTensor(pybind11::capsule source);

  pybind11::capsule capsule;
  // CUDA's ordinal. DLPack's number is the exporter's own, which in TensorFlow counts only the
  // visible devices, virtual ones included. An empty tensor is on no card.
  std::optional<int> device;
  std::pair<int, int> type;  // DLPack's code, and the number of bits.
};

}  // namespace tf_int64
