// One op call, as a plan sees it. `runtime/` implements this; no plan includes TensorFlow.
#pragma once

#include <string>
#include <utility>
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
  // A boolean attribute, or false if the op has none of that name.
  virtual bool flag(const char* name) const = 0;
  virtual bool has_attribute(const char* name) const = 0;
  virtual std::string string_attribute(const char* name) const = 0;

  // The size above which a tensor is large.
  virtual int64_t limit() const = 0;

  // What a forecast from shapes alone can't know.
  // Whether the program wants the same bits in every run.
  virtual bool deterministic() const { return false; }
  virtual Type input_type(int /*input*/) const { return Type::kOpaque; }
  // The size of each element of the tensor array that is input 0.
  virtual Shape array_sizes() const { return {}; }
  // The shape of the variable that is input 0.
  virtual Shape variable_shape() const { return {}; }
  // The dense shape of the CSR matrix that is input 0.
  virtual Shape sparse_matrix_shape() const { return {}; }

  virtual double product(int input) const {
    double all = 1;
    for (int64_t i = 0; i < size(input) && all != 0; ++i) all *= integer(input, i);
    return all;
  }
};

// One of the call's own inputs, as it is.
struct Own {
  int index;
};
// An input of a stock kernel. A vector or a scalar of integers is for one in host memory. A tensor
// that stands for a variable is updated in place.
using Argument = std::variant<Tensor, Shape, int64_t, Own>;
using Replaced = std::vector<std::pair<int, Argument>>;
using Attributes = std::vector<std::pair<const char*, std::variant<bool, int64_t, Type>>>;
using Tensors = std::vector<Tensor>;

struct List {
  Tensors elements;                    // One that was never set has no data and no axes.
  std::optional<Shape> element_shape;  // If its rank is known. An unknown size is -1.
};

// The entries of a batch of CSR matrices.
struct SparseEntries {
  Tensor values;
  Shape starts;  // Where each matrix's values start, and where the last one's end.
};

struct ArrayState {
  int64_t size;
  int64_t joined;  // How many elements a concatenation takes.
  bool grows;
};

// Thrown by a plan that can't handle the call's form, before it has written to an input, a variable
// or a reused input. The guard then decides.
struct Declined {};

// Thrown where the right result does not fit the type that was asked for.
struct Overflow : std::overflow_error {
  using std::overflow_error::overflow_error;
};

// Thrown where no kernel can run a call of this size. The op raises it as the guard would.
struct TooLarge : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A member that fails throws, and the op then raises that error.
class Call : public CallSizes {
 public:
  // A variable's value, once Lock has been called.
  virtual Tensor input(int index) const = 0;
  virtual bool on_host(int input) const = 0;
  // The values of an integer input in host memory.
  virtual Shape integers(int index) const = 0;
  virtual List list(int index) const = 0;
  // For the CSR matrix that is input 0. The output shares its indices, and the values are returned.
  virtual SparseEntries sparse_matrix_entries() const = 0;
  virtual Tensor AllocateSparseMatrixLikeInput() = 0;
  // For the tensor array that is input 0. Opening it checks the call's type and element shape.
  virtual ArrayState OpenArray() = 0;
  virtual void WriteToArray(int64_t index, const Tensor& value) = 0;
  // Notes how many parts it was split into, for the gradient.
  virtual void MarkArray(int64_t parts) = 0;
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
  // copy. No other output shares memory with an input.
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
