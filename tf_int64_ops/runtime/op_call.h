// A TensorFlow op call, behind the interface that plans use.
#pragma once

#include "plans/plans.h"
#include "runtime/hook.h"

namespace tf_int64 {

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
    const void* data = tensor(input).data();
    return tensor(input).dtype() == tf::DT_INT32 ? static_cast<const int32_t*>(data)[index]
                                                 : static_cast<const int64_t*>(data)[index];
  }

 protected:
  const tf::Tensor& tensor(int input) const { return *context_->params()->inputs[input].tensor; }

  bool HoldsHostIntegers(int input) const {
    const tf::DataType type = tensor(input).dtype();
    return context_->input_memory_type(input) == tf::HOST_MEMORY &&
           (type == tf::DT_INT32 || type == tf::DT_INT64);
  }

  tf::OpKernelContext* const context_;
};

class OpCall final : public OpSizes<Call>, Queue {
 public:
  OpCall(tf::Device* device, tf::OpKernel* kernel, tf::OpKernelContext* context);

  // InvalidArgument if the op's shape function rejects the inputs. Comes before all the rest.
  absl::Status InferShapes();
  // Whether the rule's plan took the call.
  absl::StatusOr<bool> Run(const Rule& rule);

  Tensor input(int index) const override;
  Shape integers(int index) const override;
  int64_t integer_attribute(const char* name) const override { return Attribute<int64_t>(name); }
  bool bool_attribute(const char* name) const override { return Attribute<bool>(name); }
  std::string string_attribute(const char* name) const override {
    return Attribute<std::string>(name);
  }
  const Shape& output_shape(int index) const override { return output_shapes_.at(index); }
  Tensor AllocateOutput(int index, const std::vector<int>& reusable) override;
  void AliasOutput(int index, int input, int64_t first) override;
  void RunStock(const std::vector<std::pair<int, Argument>>& replaced, const Tensor& out) override;
  Queue& queue() override { return *this; }

 private:
  char* Scratch(int64_t bytes) override;
  void NotePiece(const char* out) override;

  template <class T>
  T Attribute(const char* name) const;
  tf::Tensor Temporary(tf::DataType type, const Shape& shape);
  tf::Tensor MakeInput(int index, const Argument& argument);

  tf::Device* const device_;
  tf::OpKernel* const kernel_;
  std::vector<Shape> output_shapes_;
  std::vector<tf::Tensor> scratch_;
  Tensor first_output_{};
  std::vector<int64_t> cuts_;
  bool drops_piece_ = false;
};

}  // namespace tf_int64
