// A dense array in device memory, and the errors that work on one can end in.
#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <vector>

#include "kernels/device/arguments.h"

namespace tf_int64 {

using Shape = std::vector<int64_t>;
using device::Real;

struct InvalidArgument : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};
struct CudaError : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct OutOfMemory : CudaError {
  using CudaError::CudaError;
};

// The product of `shape[first:end]`.
inline int64_t Product(const Shape& shape, size_t first = 0, size_t end = SIZE_MAX) {
  return std::accumulate(shape.begin() + first, shape.begin() + std::min(end, shape.size()),
                         int64_t{1}, std::multiplies<>());
}

// Row-major strides, in units of which one element has `element_size`.
inline Shape DenseStrides(const Shape& shape, int64_t element_size) {
  Shape strides(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    strides[axis] = Product(shape, axis + 1) * element_size;
  }
  return strides;
}

inline int64_t Dot(const Shape& a, const Shape& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), int64_t{0});
}

// It does not own its memory.
struct Tensor {
  char* data;
  Shape shape;
  int element_bytes;
  std::optional<Real> real;  // Unset for the types that our kernels can only move.

  int64_t size() const { return Product(shape); }
  int64_t bytes() const { return size() * element_bytes; }
  Shape strides() const { return DenseStrides(shape, element_bytes); }

  // The elements from `first` on, as many as `view_shape` holds.
  Tensor View(int64_t first, Shape view_shape) const {
    return {data + first * element_bytes, std::move(view_shape), element_bytes, real};
  }
};

}  // namespace tf_int64
