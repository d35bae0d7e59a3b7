// A TensorFlow op call, behind the interface that plans use.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "plans/plans.h"
#include "runtime/describe.h"
#include "runtime/hook.h"
#include "runtime/settings.h"
#include "runtime/variables.h"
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

  double product(int input) const final {  // Small calls pay for this one.
    const tf::Tensor& values = tensor(input);
    if (values.dtype() != tf::DT_INT32 || !HoldsHostIntegers(input))
      return Interface::product(input);
    const auto* first = static_cast<const int32_t*>(values.data());
    const auto* end = first + values.NumElements();
    return std::count(first, end, 0) ? 0 : std::accumulate(first, end, 1.0, std::multiplies());
  }

  int64_t limit() const final { return threshold; }

  bool deterministic() const final { return tf::OpDeterminismRequired(); }
  Type input_type(int input) const final { return TypeOf(tensor(input).dtype()); }
  Shape array_sizes() const final { return ArraySizes(context_); }
  Shape variable_shape() const final { return VariableShape(context_); }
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

class OpCall final : public OpSizes<Call>, Queue {
 public:
  OpCall(tf::Device* device, tf::OpKernel* kernel, tf::OpKernelContext* context);

  // InvalidArgument if the op's shape function rejects the inputs. Comes before all the rest.
  absl::Status InferShapes();
  // The largest output that the shape function knows.
  tf::TensorShape LargestOutput() const;
  // Whether the rule's plan took the call.
  absl::StatusOr<bool> RunPlan(const Rule& rule);
  // Whether it was the plan that found the inputs invalid, and not a stock kernel on a piece.
  bool plan_rejected() const { return plan_rejected_; }

  Tensor input(int index) const override;
  bool on_host(int input) const override {
    return context_->input_memory_type(input) == tf::HOST_MEMORY;
  }
  Shape integers(int index) const override;
  List list(int index) const override;
  void Lock(bool writes) override;

  int64_t integer_attribute(const char* name) const override { return Attribute<int64_t>(name); }
  Shape integers_attribute(const char* name) const override { return Attribute<Shape>(name); }
  float float_attribute(const char* name) const override { return Attribute<float>(name); }

  int output_count() const override { return context_->num_outputs(); }
  Type output_type(int index) const override;
  const Shape& output_shape(int index) const override;
  void SetOutputShape(int index, const Shape& shape) override;
  Tensor AllocateOutput(int index, const std::vector<int>& reusable) override;
  void AliasOutput(int index, int input, int64_t first) override;
  Tensor Temporary(Type type, const Shape& shape) override;

  // These two are in sparse_matrices.cc.
  SparseEntries sparse_matrix_entries() const override;
  Tensor AllocateSparseMatrixLikeInput() override;

  // These three are in arrays.cc.
  ArrayState OpenArray() override;
  void WriteToArray(int64_t index, const Tensor& value) override;
  void MarkArray(int64_t parts) override;

  // These three are in op_call_stock.cc.
  Tensors RunStock(const Replaced& replaced, const Tensors& outs,
                   const Attributes& changed) override;
  Tensors Run(const char* op, const std::vector<Argument>& inputs, const Tensors& outs,
              const Attributes& attributes) override;
  Tensors RunRelated(const char* op, const std::vector<Argument>& inputs, const Tensors& outs,
                     const Attributes& changed) override;

  // In op_call_host.cc.
  void RunOnHost() override;

  Queue& queue() override { return *this; }

 private:
  const tf::Tensor& tensor(int input) const override;
  tf::TensorShape LargestInput() const;
  void RequireNothingUpdated() const;
  bool MayHaveNegativeSize() const;
  char* Scratch(int64_t bytes) override;

  tf::OpKernel* KernelOf(tf::NodeDef node, int inputs);
  Tensors RunInWidestType(tf::OpKernel* kernel, std::vector<Argument> arguments,
                          const Tensors& outs);
  Tensors RunKernel(tf::OpKernel* kernel, const std::vector<Argument>& arguments,
                    const Tensors& outs);

  tf::Device* const device_;
  tf::OpKernel* const kernel_;
  std::vector<std::optional<Shape>> output_shapes_;
  std::optional<LockedVariables> variables_;
  std::map<std::string, std::unique_ptr<tf::OpKernel>> other_kernels_;
  Tensors scratch_;
  bool drops_piece_ = false;
  bool plan_rejected_ = false;
  bool has_updated_ = false;  // Whether a stock kernel has written to a variable.
};

}  // namespace tf_int64
