// A TensorFlow op call, behind the interface that rules use.
#pragma once

#include "runtime/call/describe.h"
#include "runtime/call/variables.h"
#include "runtime/settings.h"
#include "tensorflow/core/util/determinism.h"

namespace tf_int64 {

// Carries a status through a plan, which knows nothing of TensorFlow.
struct Failure {
  absl::Status status;
};

inline void Require(const absl::Status& status) {
  if (!status.ok()) throw Failure{status};
}

// In arrays.cc.
Shape ArraySizes(tf::OpKernelContext* context);
// In sparse_matrices.cc.
Shape DenseShapeOf(const tf::Tensor& sparse_matrix);

// `Interface` is CallSizes, or Call.
template <class Interface>
class OpSizes : public Interface {
 public:
  explicit OpSizes(tf::OpKernelContext* context) : context_(context) {}

  int input_count() const final { return context_->num_inputs(); }
  int rank(int input) const final { return tensor(input).dims(); }
  int64_t dim(int input, int axis) const final { return tensor(input).dim_size(axis); }
  int64_t size(int input) const final { return tensor(input).NumElements(); }

  int64_t integer(int input, int64_t index) const final {
    if (!HoldsHostIntegers(input) || index >= size(input)) return 0;
    const tf::Tensor& values = tensor(input);
    if (values.dtype() == tf::DT_INT32) return static_cast<const int32_t*>(values.data())[index];
    return IntegerAt(values.data(), TypeOf(values.dtype()), index);
  }

  int64_t limit() const final { return threshold; }

  std::optional<Inputs> described_inputs() const final { return DescribeInputs(context_); }
  bool deterministic() const final { return tf::OpDeterminismRequired(); }
  double free_bytes() const final {
    const auto stats = context_->device()->GetAllocator({})->GetStats();
    if (!stats || !stats->bytes_limit) return CallSizes::free_bytes();
    return *stats->bytes_limit - stats->bytes_in_use;
  }
  Type input_type(int input) const final { return TypeOf(tensor(input).dtype()); }
  Shape array_sizes() const final { return ArraySizes(context_); }
  Shape variable_shape() const final { return VariableShape(context_); }
  Shape declared_shape() const final {
    const auto sides = Attribute<tf::PartialTensorShape>("shape").dim_sizes();
    return {sides.begin(), sides.end()};
  }
  Shape sparse_matrix_shape() const final { return DenseShapeOf(tensor(0)); }

  bool flag(const char* name) const final {
    bool value = false;
    return tf::TryGetNodeAttr(context_->op_kernel().def(), name, &value) && value;
  }

  bool has_attribute(const char* name) const final {
    return tf::HasNodeAttr(context_->op_kernel().def(), name);
  }

  std::string string_attribute(const char* name) const final {
    return Attribute<std::string>(name);
  }

 protected:
  template <class T>
  T Attribute(const char* name) const {
    T value;
    Require(tf::GetNodeAttr(context_->op_kernel().def(), name, &value));
    return value;
  }

  virtual const tf::Tensor& tensor(int input) const {
    return *context_->params()->inputs[input].tensor;
  }

  bool HoldsHostIntegers(int input) const {
    return context_->input_memory_type(input) == tf::HOST_MEMORY &&
           tf::DataTypeIsInteger(tensor(input).dtype());
  }

  tf::OpKernelContext* const context_;
};

}  // namespace tf_int64
