// What a rule may ask of a call before any plan runs.
#pragma once

#include <algorithm>
#include <limits>
#include <string>

#include "kernels/tensor.h"

namespace tf_int64 {

// A variable stands as its value, without data.
struct Inputs : std::vector<Tensor> {
  bool deterministic;        // Some ops choose other kernels when they must be.
  int64_t batch_dims;        // The attribute of that name, or 0.
  int64_t limit;             // The size above which a tensor is large.
  int64_t axis = -1;         // The attribute of that name.
  std::string padding = "";  // Likewise.
  bool uses_nccl = false;    // Whether a collective would.
  // The product of each input's elements, if they are integers in host memory, or else 0.
  std::vector<double> products = {};

  // Eigen counts elements in 64 bits, but an index along one axis may be an `int`.
  bool has_long_axis(int input) const {
    const Shape& shape = at(input).shape;
    return std::any_of(shape.begin(), shape.end(), [&](int64_t side) { return side > limit; });
  }
};

// The part of a call that can be read without allocating. Ordinary calls pay for no more.
class CallSizes {
 public:
  virtual ~CallSizes() = default;
  virtual int input_count() const = 0;
  virtual int rank(int input) const = 0;
  virtual int64_t dim(int input, int axis) const = 0;
  virtual int64_t size(int input) const = 0;
  // An element of an integer input in host memory, such as a shape, or 0 if there is none.
  virtual int64_t integer(int input, int64_t index) const = 0;
  // A boolean attribute, or false if the op has none of that name.
  virtual bool flag(const char* name) const = 0;
  virtual bool has_attribute(const char* name) const = 0;
  virtual std::string string_attribute(const char* name) const = 0;

  // The size above which a tensor is large.
  virtual int64_t limit() const = 0;

  // Nothing if the shape of some input is not known.
  virtual std::optional<Inputs> described_inputs() const = 0;
  virtual Type input_type(int input) const = 0;

  // What a forecast from shapes alone can't know.
  // Whether the program wants the same bits in every run.
  virtual bool deterministic() const { return false; }
  // What the device's allocator may still hand out, though not as one block.
  virtual double free_bytes() const { return std::numeric_limits<double>::infinity(); }
  // The size of each element of the tensor array that is input 0.
  virtual Shape array_sizes() const { return {}; }
  // The shape of the variable that is input 0.
  virtual Shape variable_shape() const { return {}; }
  // The op's `shape` attribute.
  virtual Shape declared_shape() const { return {}; }
  // The dense shape of the CSR matrix that is input 0.
  virtual Shape sparse_matrix_shape() const { return {}; }

  virtual double product(int input) const {
    double all = 1;
    for (int64_t i = 0; i < size(input) && all != 0; ++i) all *= integer(input, i);
    return all;
  }
};

}  // namespace tf_int64
