// A TensorFlow op call, behind the interface that plans use.
#pragma once

#include <map>

#include "plans/core/containers.h"
#include "runtime/call/op_sizes.h"

namespace tf_int64 {

class OpCall final : public OpSizes<Call>, Queue, Containers {
 public:
  OpCall(tf::Device* device, tf::OpKernel* kernel, tf::OpKernelContext* context);

  // InvalidArgument if the op's shape function rejects the inputs. Comes before all the rest.
  absl::Status InferShapes();
  // The largest output that the shape function knows.
  tf::TensorShape LargestOutput() const;
  // Whether it knows every output, and each is empty.
  bool HasOnlyEmptyOutputs() const;
  // Whether the plan took the call.
  absl::StatusOr<bool> RunPlan(std::string_view kind, const Plan& plan);
  // Whether it was the plan that found the inputs invalid, and not a stock kernel on a piece.
  bool plan_rejected() const { return plan_rejected_; }

  Tensor input(int index) const override;
  bool on_host(int input) const override {
    return context_->input_memory_type(input) == tf::HOST_MEMORY;
  }
  Shape integers(int index) const override;
  List list() const override;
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

  Containers& containers() override { return *this; }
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
