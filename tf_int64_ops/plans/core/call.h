// One op call, as a plan sees it. `runtime/call/` implements this; no plan includes TensorFlow.
#pragma once

#include <utility>
#include <variant>

#include "kernels/queue.h"
#include "plans/core/call_sizes.h"
#include "plans/core/errors.h"
#include "plans/core/limits.h"

namespace tf_int64 {

class Containers;

// One of the call's own inputs, as it is.
struct Own {
  int index;
};
struct HostArray {
  Shape shape, values;
};
// An input of a stock kernel. A scalar, a vector or an array of integers is for one in host memory.
// A tensor that stands for a variable is updated in place.
using Argument = std::variant<Tensor, Shape, int64_t, HostArray, Own>;
using Replaced = std::vector<std::pair<int, Argument>>;
using Attributes = std::vector<std::pair<const char*, std::variant<bool, int64_t, Type, Shape>>>;
using Tensors = std::vector<Tensor>;

// A member that fails throws, and the op then raises that error.
class Call : public CallSizes {
 public:
  // A variable's value, once Lock has been called.
  virtual Tensor input(int index) const = 0;
  virtual bool on_host(int input) const = 0;
  // The values of an integer input in host memory.
  virtual Shape integers(int index) const = 0;
  virtual Containers& containers() = 0;
  // Holds the call's variables until it ends. One that is written gets memory of its own first.
  // Once a stock kernel has updated one, it is a fault to allocate or to decline: a caller that
  // tried again would apply that part twice.
  virtual void Lock(bool writes) = 0;

  virtual int64_t integer_attribute(const char* name) const = 0;
  virtual Shape integers_attribute(const char* name) const = 0;
  virtual float float_attribute(const char* name) const = 0;

  virtual int output_count() const = 0;
  virtual Type output_type(int index = 0) const = 0;
  // From the op's shape function, which has also checked the inputs. Declines if it can't tell.
  virtual const Shape& output_shape(int index = 0) const = 0;
  virtual void SetOutputShape(int index, const Shape& shape) = 0;
  // Takes the memory of one of the `reusable` inputs, if it fits and nothing else needs it.
  virtual Tensor AllocateOutput(int index = 0, const std::vector<int>& reusable = {}) = 0;
  // Makes the output a view of an input's memory, from the aligned element `first` on.
  virtual void AliasOutput(int index, int input, int64_t first) = 0;
  // Its memory goes back with its last view, for reuse by later work on the same stream.
  virtual Tensor Temporary(Type type, const Shape& shape) = 0;

  // Runs the op's stock kernel with some inputs and attributes replaced, and returns its outputs.
  // They are written to those of `outs` that have data. A view that is not aligned goes through a
  // copy. No other output on the device shares memory with an input.
  //
  // If an input or one of `outs` is float32 in the place of a 16-bit type, the float32 kernel runs,
  // and the other 16-bit tensors are converted for it.
  virtual Tensors RunStock(const Replaced& replaced, const Tensors& outs,
                           const Attributes& changed = {}) = 0;
  // The same for another op. Its type attributes follow from its inputs.
  virtual Tensors Run(const char* op, const std::vector<Argument>& inputs, const Tensors& outs = {},
                      const Attributes& attributes = {}) = 0;

  // The same for an op that takes this one's attributes, such as the forward op of a gradient.
  virtual Tensors RunRelated(const char* op, const std::vector<Argument>& inputs,
                             const Tensors& outs, const Attributes& changed = {}) = 0;

  // Runs the op's CPU kernel on copies of the inputs, and makes its results the outputs.
  virtual void RunOnHost() = 0;

  virtual Queue& queue() = 0;
};

}  // namespace tf_int64
