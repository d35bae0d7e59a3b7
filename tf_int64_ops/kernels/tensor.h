// A dense array in device memory, and the errors that work on one can end in.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <vector>

#include "kernels/device/arguments.h"

namespace tf_int64 {

using Shape = std::vector<int64_t>;
using device::Type;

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

inline bool IsComplex(Type type) { return type == Type::kComplex64 || type == Type::kComplex128; }
inline bool Is16BitFloat(Type type) { return type == Type::kFloat16 || type == Type::kBfloat16; }
inline bool IsReal(Type type) {
  return Is16BitFloat(type) || type == Type::kFloat32 || type == Type::kFloat64;
}
inline bool IsSigned(Type type) {
  return type == Type::kInt8 || type == Type::kInt16 || type == Type::kInt32 ||
         type == Type::kInt64;
}
inline bool IsUnsigned(Type type) {
  return type == Type::kUint8 || type == Type::kUint16 || type == Type::kUint32 ||
         type == Type::kUint64;
}
inline bool IsInteger(Type type) { return IsSigned(type) || IsUnsigned(type); }

inline int BytesOf(Type type) {
  constexpr int kBytes[] = {2, 2, 4, 8, 8, 16, 1, 2, 4, 8, 1, 2, 4, 8, 1, 1};
  return kBytes[static_cast<int>(type)];
}

// An element of an array of integers in host memory.
inline int64_t IntegerAt(const void* data, Type type, int64_t index) {
  switch (type) {
    case Type::kInt8:
      return static_cast<const int8_t*>(data)[index];
    case Type::kInt16:
      return static_cast<const int16_t*>(data)[index];
    case Type::kInt32:
      return static_cast<const int32_t*>(data)[index];
    case Type::kUint8:
      return static_cast<const uint8_t*>(data)[index];
    case Type::kUint16:
      return static_cast<const uint16_t*>(data)[index];
    case Type::kUint32:
      return static_cast<const uint32_t*>(data)[index];
    case Type::kInt64:
    case Type::kUint64:
      return static_cast<const int64_t*>(data)[index];
    default:
      throw InvalidArgument("an index or a size is no integer");
  }
}

struct Tensor {
  char* data = nullptr;
  Shape shape;
  int element_bytes = 1;
  Type dtype = Type::kOpaque;
  std::shared_ptr<void> owner{};  // Set only if nothing else keeps the memory.

  int rank() const { return shape.size(); }
  int64_t size() const { return Product(shape); }
  int64_t bytes() const { return size() * element_bytes; }
  Shape strides() const { return DenseStrides(shape, element_bytes); }

  // The elements from `first` on, as many as `view_shape` holds.
  Tensor View(int64_t first, Shape view_shape) const {
    return {data + first * element_bytes, std::move(view_shape), element_bytes, dtype, owner};
  }
  Tensor Flat() const { return View(0, {size()}); }

  // A complex tensor as a real one, with a last axis of 2. Any other as it is.
  Tensor Parts() const {
    if (!IsComplex(dtype)) return *this;
    Shape parts = shape;
    parts.push_back(2);
    return {data, parts, element_bytes / 2,
            dtype == Type::kComplex64 ? Type::kFloat32 : Type::kFloat64, owner};
  }
};

}  // namespace tf_int64
