// One op call, as a plan sees it. `runtime/` implements this; no plan includes TensorFlow.
#pragma once

#include <string>
#include <variant>

#include "kernels/queue.h"

namespace tf_int64 {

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

  double product(int input) const {
    double all = 1;
    for (int64_t i = 0; i < size(input) && all != 0; ++i) all *= integer(input, i);
    return all;
  }
};

// An input of the stock kernel: a view of device memory, or integers in host memory.
using Argument = std::variant<Tensor, Shape>;

// A member that fails throws, and the op then raises that error.
class Call : public CallSizes {
 public:
  virtual Tensor input(int index) const = 0;
  // The values of an integer input in host memory.
  virtual Shape integers(int index) const = 0;
  virtual int64_t integer_attribute(const char* name) const = 0;
  virtual bool bool_attribute(const char* name) const = 0;
  virtual std::string string_attribute(const char* name) const = 0;

  // From the op's shape function, which has also checked the inputs.
  virtual const Shape& output_shape(int index = 0) const = 0;
  // Takes the memory of one of the `reusable` inputs, if it fits and nothing else needs it.
  virtual Tensor AllocateOutput(int index = 0, const std::vector<int>& reusable = {}) = 0;
  // Makes the output a view of an input's memory, from the aligned element `first` on.
  virtual void AliasOutput(int index, int input, int64_t first) = 0;

  // Runs the op's stock kernel with some inputs replaced, so that it writes `out`. A view that is
  // not aligned goes through a copy.
  virtual void RunStock(const std::vector<std::pair<int, Argument>>& replaced,
                        const Tensor& out) = 0;

  virtual Queue& queue() = 0;
};

}  // namespace tf_int64
