#include "runtime/call/op_call.h"

#include "absl/strings/match.h"
#include "plans/core/ranks.h"
#include "release/framework.h"
#include "runtime/call/describe.h"
#include "runtime/settings.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tensorflow/core/kernels/tensor_list.h"
#include "tensorflow/core/public/version.h"

namespace tf_int64 {
namespace {

tf::TensorShape Checked(const Shape& shape) {
  tf::TensorShape checked;
  Require(tf::TensorShape::BuildTensorShape(shape, &checked));
  if (checked.num_elements() > INT64_MAX / kAlignment) {
    throw OutOfMemory("OOM: a tensor is too large for any device");
  }
  return checked;
}

// Shape functions read an integer that is no int32 as an int64, and abort if it is neither.
tf::Tensor ForShapeFunction(const tf::Tensor& values, const tf::TensorShape& shape) {
  const tf::DataType type = values.dtype();
  if (!tf::DataTypeIsInteger(type) || type == tf::DT_INT32 || type == tf::DT_INT64) {
    tf::Tensor reshaped;
    return reshaped.CopyFrom(values, shape) ? reshaped : values;
  }
  tf::Tensor wide(tf::DT_INT64, shape);
  for (int64_t i = 0; i < values.NumElements(); ++i) {
    static_cast<int64_t*>(wide.data())[i] = IntegerAt(values.data(), TypeOf(type), i);
  }
  return wide;
}

absl::StatusOr<std::vector<tf::TensorShape>> ShapesAsKernelReadsThem(
    const tf::OpDef& op, const tf::OpKernelContext& context) {
  std::vector<tf::TensorShape> shapes;
  for (const tf::OpDef::ArgDef& argument : op.input_arg()) {
    int first, end;
    TF_RETURN_IF_ERROR(context.op_kernel().InputRange(argument.name(), &first, &end));
    for (int i = first; i < end; ++i) {
      const Shape given = Describe(*context.params()->inputs[i].tensor).shape;
      try {
        shapes.emplace_back(ShapeAsKernelReadsIt(op.name(), argument.name(), given));
      } catch (const InvalidArgument& error) {
        return absl::InvalidArgumentError(absl::StrCat(op.name(), ": ", error.what()));
      }
    }
  }
  return shapes;
}

}  // namespace

OpCall::OpCall(tf::Device* device, tf::OpKernel* kernel, tf::OpKernelContext* context)
    : OpSizes(context),
      Queue(release::HandleOf(StreamOf(device, context)), PieceSize()),
      device_(device),
      kernel_(kernel),
      output_shapes_(context->num_outputs()) {}

absl::Status OpCall::InferShapes() {
  const tf::OpRegistrationData* op;
  TF_RETURN_IF_ERROR(tf::OpRegistry::Global()->LookUp(kernel_->type_string(), &op));
  const auto read = ShapesAsKernelReadsThem(op->op_def, *context_);
  TF_RETURN_IF_ERROR(read.status());
  std::vector<tf::PartialTensorShape> shapes;
  std::vector<tf::Tensor> host_values(input_count());
  std::vector<const tf::Tensor*> values(input_count());
  using Handles = std::vector<std::pair<tf::PartialTensorShape, tf::DataType>>;
  std::vector<std::unique_ptr<Handles>> handles(input_count());
  for (int i = 0; i < input_count(); ++i) {
    // A variable's shape may change until it is locked, so the plan checks that itself.
    if (tensor(i).dtype() == tf::DT_RESOURCE) {
      handles[i] = std::make_unique<Handles>(
          1, Handles::value_type(tf::PartialTensorShape(), VariableType(*kernel_)));
    }
    // A tensor array's handle is a scalar, which its shape functions take for a pair.
    const bool is_array = i == 0 && absl::StartsWith(kernel_->type_string(), "TensorArray");
    shapes.push_back(is_array ? tf::TensorShape({2}) : (*read)[i]);
    if (!on_host(i)) continue;
    host_values[i] = ForShapeFunction(tensor(i), (*read)[i]);
    values[i] = &host_values[i];
  }
  tf::NodeDef node = kernel_->def();
  if (has_attribute("data_format")) {
    std::string& layout = *(*node.mutable_attr())["data_format"].mutable_s();
    layout = LayoutAsKernelReadsIt(node.op(), layout, rank(0));
    if (has_attribute("dilations")) {
      tf::SetAttrValue(
          DilationsForShapeFunction(node.op(), layout, integers_attribute("dilations")),
          &(*node.mutable_attr())["dilations"]);
    }
  }
  tf::shape_inference::InferenceContext inference(TF_GRAPH_DEF_VERSION, node, op->op_def, shapes,
                                                  values, {}, handles);
  TF_RETURN_IF_ERROR(inference.construction_status());
  TF_RETURN_IF_ERROR(inference.Run(op->shape_inference_fn));
  for (int i = 0; i < inference.num_outputs(); ++i) {
    const auto output = inference.output(i);
    if (!inference.FullyDefined(output)) continue;
    Shape shape;
    for (int axis = 0; axis < inference.Rank(output); ++axis) {
      shape.push_back(inference.Value(inference.Dim(output, axis)));
    }
    tf::TensorShape checked;
    TF_RETURN_IF_ERROR(tf::TensorShape::BuildTensorShape(shape, &checked));
    output_shapes_.at(i) = shape;
  }
  return absl::OkStatus();
}

tf::TensorShape OpCall::LargestInput() const {
  tf::TensorShape largest;
  for (int i = 0; i < input_count(); ++i) {
    if (size(i) > largest.num_elements()) largest = tensor(i).shape();
  }
  return largest;
}

tf::TensorShape OpCall::LargestOutput() const {
  Shape largest;
  for (const auto& shape : output_shapes_) {
    if (shape && Product(*shape) > Product(largest)) largest = *shape;
  }
  return tf::TensorShape(largest);
}

bool OpCall::HasOnlyEmptyOutputs() const {
  const auto is_empty = [](const std::optional<Shape>& shape) {
    return shape && absl::c_linear_search(*shape, 0);
  };
  return output_count() && absl::c_all_of(output_shapes_, is_empty);
}

absl::StatusOr<bool> OpCall::RunPlan(std::string_view kind, const Plan& plan) {
  // The hook is outside the device's own Compute, which would have done this.
  const auto active = release::Activate(StreamOf(device_, context_));
  const std::string& op = kernel_->type_string();
  drops_piece_ = DropsFirstPiece(op);
  try {
    plan(*this);
    if (output_count() && tf::IsRefType(kernel_->output_type(0))) {
      context_->forward_ref_input_to_ref_output(0, 0);
    }
    Record({op, std::string(kind), cuts(),
            absl::StrCat(LargestInput().DebugString(),
                         output_count() ? " -> " + LargestOutput().DebugString() : "")});
    return true;
  } catch (const Declined&) {
    if (has_updated_) return absl::InternalError(op + ": a plan declined after it had written");
    context_->ResetOutputs(output_count());
    return false;
  } catch (const Overflow& error) {
    return absl::InvalidArgumentError(absl::StrCat(op, ": ", error.what()));
  } catch (const OutOfRange& error) {
    return absl::OutOfRangeError(absl::StrCat(op, ": ", error.what()));
  } catch (const Failure& failure) {
    return failure.status;
  } catch (const std::logic_error& error) {
    plan_rejected_ = true;
    return absl::InvalidArgumentError(absl::StrCat(op, ": ", error.what()));
  } catch (const TooLarge& error) {
    Record({op, "guard", {}, LargestInput().DebugString()});
    return absl::ResourceExhaustedError(absl::StrCat(op, ": ", error.what()));
  } catch (const OutOfMemory& error) {
    return absl::ResourceExhaustedError(absl::StrCat(op, ": ", error.what()));
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat(op, ": ", error.what()));
  }
}

const tf::Tensor& OpCall::tensor(int input) const {
  const tf::Tensor* value = variables_ ? variables_->value(input) : nullptr;
  return value ? *value : OpSizes::tensor(input);
}

Tensor OpCall::input(int index) const {
  if (!tf::DataTypeCanUseMemcpy(tensor(index).dtype())) throw Declined();
  return Describe(tensor(index));
}

List OpCall::list() const {
  const auto* list = tensor(0).scalar<tf::Variant>()().get<tf::TensorList>();
  if (!list || !tf::DataTypeCanUseMemcpy(list->element_dtype)) throw Declined();
  List described;
  for (const tf::Tensor& element : list->tensors()) {
    described.elements.push_back(element.dtype() == tf::DT_INVALID ? Tensor() : Describe(element));
  }
  if (!list->element_shape.unknown_rank()) {
    const auto sizes = list->element_shape.dim_sizes();
    described.element_shape.emplace(sizes.begin(), sizes.end());
  }
  return described;
}

void OpCall::Lock(bool writes) {
  Require(variables_.emplace().Lock(context_, writes));
  for (int i = input_count(); writes && i-- > 0;) {
    tf::Tensor* value = variables_->value(i);
    if (!value) continue;
    // Earlier reads of a resource variable may share its memory.
    if (!context_->input_is_ref(i) && !value->RefCountIsOne()) {
      tf::Tensor own;
      Require(
          context_->OpKernelContext::allocate_temp(value->dtype(), value->shape(), &own, {}, {}));
      CopyBytes(Describe(own).data, input(i).data, own.TotalBytes());
      *value = own;
    }
    Watch(input(i));
  }
}

Shape OpCall::integers(int index) const {
  if (!HoldsHostIntegers(index)) throw Failure{absl::InternalError("an index is not on the host")};
  Shape values(size(index));
  for (size_t i = 0; i < values.size(); ++i) values[i] = integer(index, i);
  return values;
}

Type OpCall::output_type(int index) const { return TypeOf(kernel_->output_type(index)); }

// A shape function takes a size of -1 for one that is not known yet. It may reject an empty call
// for another reason, and a negative number may then be an axis.
bool OpCall::MayHaveNegativeSize() const {
  bool has_negative = false;
  for (int i = 0; i < input_count(); ++i) {
    if (!size(i)) return false;
    if (!HoldsHostIntegers(i)) continue;
    has_negative |= absl::c_any_of(integers(i), [](int64_t value) { return value < 0; });
  }
  return has_negative;
}

const Shape& OpCall::output_shape(int index) const {
  if (output_shapes_.at(index)) return *output_shapes_[index];
  if (MayHaveNegativeSize()) throw InvalidArgument("a size is negative");
  throw Declined();
}

void OpCall::SetOutputShape(int index, const Shape& shape) {
  Checked(shape);
  output_shapes_.at(index) = shape;
}

Tensor OpCall::AllocateOutput(int index, const std::vector<int>& reusable) {
  const tf::TensorShape shape = Checked(output_shape(index));
  tf::Tensor* out = nullptr;
  if (absl::c_none_of(reusable, [&](int input) {
        return context_->forward_input_to_output_with_shape(input, index, shape, &out);
      })) {
    // The qualified call goes around the guard.
    Require(context_->OpKernelContext::allocate_output(index, shape, &out,
                                                       context_->output_alloc_attr(index)));
  }
  if (index == 0) Watch(Describe(*out));
  return Describe(*out);
}

void OpCall::AliasOutput(int index, int input, int64_t first) {
  const tf::TensorShape shape = Checked(output_shape(index));
  tf::Tensor flat, out;
  if (!flat.CopyFrom(tensor(input), {size(input)}) ||
      !out.CopyFrom(flat.Slice(first, first + shape.num_elements()), shape)) {
    throw Failure{absl::InternalError("a view of the wrong size")};
  }
  context_->set_output(index, out);
}

void OpCall::RequireNothingUpdated() const {
  if (has_updated_) throw std::runtime_error("a plan allocated after it had written");
}

Tensor OpCall::Temporary(Type type, const Shape& shape) {
  RequireNothingUpdated();
  tf::Tensor made;
  Require(
      context_->OpKernelContext::allocate_temp(DataTypeOf(type), Checked(shape), &made, {}, {}));
  return Keep(made);
}

char* OpCall::Scratch(int64_t bytes) {
  return scratch_.emplace_back(Temporary(Type::kOpaque, {bytes})).data;
}

}  // namespace tf_int64
