#include "runtime/op_call.h"

#include "runtime/describe.h"
#include "runtime/piece.h"
#include "runtime/settings.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tensorflow/core/public/version.h"
#include "xla/stream_executor/stream.h"
#include "xla/stream_executor/stream_executor.h"

namespace tf_int64 {
namespace {

// Carries a status through a plan, which knows nothing of TensorFlow.
struct Failure {
  absl::Status status;
};

void Require(const absl::Status& status) {
  if (!status.ok()) throw Failure{status};
}

stream_executor::Stream* StreamOf(tf::Device* device, tf::OpKernelContext* context) {
  tf::DeviceContext* chosen = context->op_device_context();
  return (chosen ? chosen : device->tensorflow_accelerator_device_info()->default_context)
      ->stream();
}

bool IsAligned(const Tensor& view) {
  return reinterpret_cast<uintptr_t>(view.data) % kAlignment == 0;
}

}  // namespace

OpCall::OpCall(tf::Device* device, tf::OpKernel* kernel, tf::OpKernelContext* context)
    : OpSizes(context),
      Queue(StreamOf(device, context)->platform_specific_handle().stream, PieceSize()),
      device_(device),
      kernel_(kernel) {}

absl::Status OpCall::InferShapes() {
  const tf::OpRegistrationData* op;
  TF_RETURN_IF_ERROR(tf::OpRegistry::Global()->LookUp(kernel_->type_string(), &op));
  std::vector<tf::PartialTensorShape> shapes;
  std::vector<const tf::Tensor*> values;
  for (int i = 0; i < input_count(); ++i) {
    if (!tf::DataTypeCanUseMemcpy(tensor(i).dtype()))
      return absl::UnimplementedError("not numbers");
    shapes.push_back(tensor(i).shape());
    values.push_back(context_->input_memory_type(i) == tf::HOST_MEMORY ? &tensor(i) : nullptr);
  }
  using Handles = std::vector<std::pair<tf::PartialTensorShape, tf::DataType>>;
  tf::shape_inference::InferenceContext inference(TF_GRAPH_DEF_VERSION, kernel_->def(), op->op_def,
                                                  shapes, values, {},
                                                  std::vector<std::unique_ptr<Handles>>());
  TF_RETURN_IF_ERROR(inference.construction_status());
  TF_RETURN_IF_ERROR(inference.Run(op->shape_inference_fn));
  for (int i = 0; i < inference.num_outputs(); ++i) {
    const auto output = inference.output(i);
    if (!inference.FullyDefined(output)) return absl::UnimplementedError("an unknown shape");
    Shape& shape = output_shapes_.emplace_back();
    for (int axis = 0; axis < inference.Rank(output); ++axis) {
      shape.push_back(inference.Value(inference.Dim(output, axis)));
    }
    tf::TensorShape checked;
    TF_RETURN_IF_ERROR(tf::TensorShape::BuildTensorShape(shape, &checked));
    if (checked.num_elements() > INT64_MAX / kAlignment)
      return absl::UnimplementedError("no size in bytes");
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> OpCall::Run(const Rule& rule) {
  // The hook is outside the device's own Compute, which would have done this.
  const auto active = StreamOf(device_, context_)->parent()->Activate();
  const std::string& op = kernel_->type_string();
  drops_piece_ = DropsFirstPiece(op);
  try {
    if (!rule.plan(*this)) return false;
    Record({op, std::string(rule.kind), cuts_});
    return true;
  } catch (const Failure& failure) {
    return failure.status;
  } catch (const std::logic_error& error) {
    return absl::InvalidArgumentError(absl::StrCat(op, ": ", error.what()));
  } catch (const OutOfMemory& error) {
    return absl::ResourceExhaustedError(absl::StrCat(op, ": ", error.what()));
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat(op, ": ", error.what()));
  }
}

Tensor OpCall::input(int index) const { return Describe(tensor(index)); }

Shape OpCall::integers(int index) const {
  if (!HoldsHostIntegers(index)) throw Failure{absl::InternalError("an index is not on the host")};
  Shape values(size(index));
  for (size_t i = 0; i < values.size(); ++i) values[i] = integer(index, i);
  return values;
}

template <class T>
T OpCall::Attribute(const char* name) const {
  T value;
  Require(tf::GetNodeAttr(kernel_->def(), name, &value));
  return value;
}
template int64_t OpCall::Attribute(const char*) const;
template bool OpCall::Attribute(const char*) const;
template std::string OpCall::Attribute(const char*) const;

Tensor OpCall::AllocateOutput(int index, const std::vector<int>& reusable) {
  const tf::TensorShape shape(output_shape(index));
  tf::Tensor* out = nullptr;
  if (absl::c_none_of(reusable, [&](int input) {
        return context_->forward_input_to_output_with_shape(input, index, shape, &out);
      })) {
    // The qualified call goes around the guard.
    Require(context_->OpKernelContext::allocate_output(index, shape, &out,
                                                       context_->output_alloc_attr(index)));
  }
  if (index == 0) first_output_ = Describe(*out);
  return Describe(*out);
}

void OpCall::AliasOutput(int index, int input, int64_t first) {
  const tf::TensorShape shape(output_shape(index));
  tf::Tensor flat, out;
  if (!flat.CopyFrom(tensor(input), {size(input)}) ||
      !out.CopyFrom(flat.Slice(first, first + shape.num_elements()), shape)) {
    throw Failure{absl::InternalError("a view of the wrong size")};
  }
  context_->set_output(index, out);
}

tf::Tensor OpCall::Temporary(tf::DataType type, const Shape& shape) {
  tf::Tensor made;
  Require(context_->OpKernelContext::allocate_temp(type, tf::TensorShape(shape), &made, {}, {}));
  return made;
}

char* OpCall::Scratch(int64_t bytes) {
  return static_cast<char*>(scratch_.emplace_back(Temporary(tf::DT_UINT8, {bytes})).data());
}

void OpCall::NotePiece(const char* out) {
  if (!first_output_.data) return;
  const int64_t at = out - first_output_.data;
  if (at >= 0 && at < first_output_.bytes()) cuts_.push_back(at / first_output_.element_bytes);
}

tf::Tensor OpCall::MakeInput(int index, const Argument& argument) {
  const tf::DataType type = tensor(index).dtype();
  if (const Shape* values = std::get_if<Shape>(&argument)) {
    tf::Tensor host(type, {static_cast<int64_t>(values->size())});
    type == tf::DT_INT32 ? void(absl::c_copy(*values, static_cast<int32_t*>(host.data())))
                         : void(absl::c_copy(*values, static_cast<int64_t*>(host.data())));
    return host;
  }
  const Tensor& view = std::get<Tensor>(argument);
  if (IsAligned(view)) return Borrow(type, view);
  tf::Tensor copy = Temporary(type, view.shape);
  CopyBytes(static_cast<char*>(copy.data()), view.data, view.bytes());
  return copy;
}

// Memory that is freed here is reused only by later work on the same stream.
void OpCall::RunStock(const std::vector<std::pair<int, Argument>>& replaced, const Tensor& out) {
  NotePiece(out.data);
  if (std::exchange(drops_piece_, false)) return FillBytes(out.data, 0, out.bytes());
  std::vector<tf::Tensor> inputs;
  for (int i = 0; i < input_count(); ++i) inputs.push_back(tensor(i));
  for (const auto& [index, argument] : replaced) inputs[index] = MakeInput(index, argument);
  const tf::Tensor target = IsAligned(out) ? Borrow(kernel_->output_type(0), out) : tf::Tensor();
  const absl::StatusOr<tf::Tensor> result = RunPiece(device_, context_, inputs, target);
  Require(result.status());
  if (result->NumElements() != out.size())
    throw Failure{absl::InternalError("a piece of the wrong size")};
  if (result->data() != out.data)
    CopyBytes(out.data, static_cast<char*>(result->data()), out.bytes());
}

}  // namespace tf_int64
