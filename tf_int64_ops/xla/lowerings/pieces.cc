#include "xla/lowerings/pieces.h"

#include "release/xla.h"
#include "runtime/call/op_sizes.h"

namespace tf_int64 {
namespace {

// A solver's lowering holds several copies of its matrices.
constexpr int64_t kLoweringSpread = 4;

// Empty if the inputs have none, or don't broadcast.
Shape BatchOf(const CallSizes& call, int whole_axes) {
  Shape reversed;
  for (int i = 0; i < call.input_count(); ++i) {
    const int rank = call.rank(i) - whole_axes;
    if (rank < 0) return {};
    reversed.resize(std::max<int>(reversed.size(), rank), 1);
    for (int back = 0; back < rank; ++back) {
      const int64_t side = call.dim(i, rank - 1 - back);
      if (side != 1 && reversed[back] != 1 && side != reversed[back]) return {};
      if (side != 1) reversed[back] = side;
    }
  }
  return {reversed.rbegin(), reversed.rend()};
}

// The outputs of the op's lowering for `count` places from `first` along the batch's axis that has
// `after` axes after it. The hook sees that call too, and cuts it further if need be.
std::vector<tf::Tensor> LowerPart(tf::Device* device, tf::OpKernelContext* context, int after,
                                  int64_t first, int64_t count) {
  tf::XlaOpKernelContext call(context);
  std::vector<tf::Tensor> inputs(context->num_inputs());
  std::vector<tf::TensorValue> values;
  for (int i = 0; i < context->num_inputs(); ++i) {
    inputs[i] = context->input(i);
    tf::TensorShape shape = inputs[i].shape();
    if (const int axis = shape.dims() - 1 - after; axis >= 0 && shape.dim_size(axis) > 1) {
      shape.set_dim(axis, count);
      Require(context->allocate_temp(context->input_dtype(i), shape, &inputs[i]));
      const xla::XlaOp part = xla::SliceInDim(call.Input(i), first, first + count, 1, axis);
      tf::XlaExpression::AssignExpressionToTensor(
          tf::XlaExpression::XlaOp(part, context->input_dtype(i)), &inputs[i]);
    }
    values.emplace_back(&inputs[i]);
  }
  tf::OpKernelContext::Params params = *context->params();
  params.eigen_gpu_device = nullptr;  // The copy would delete the original's.
  params.inputs = values;
  tf::OpKernelContext part(&params);
  device->Compute(params.op_kernel, &part);
  Require(part.status());
  std::vector<tf::Tensor> outputs;
  for (int i = 0; i < part.num_outputs(); ++i) outputs.push_back(*part.mutable_output(i));
  return outputs;
}

void LowerAndJoin(tf::Device* device, tf::OpKernelContext* context, int axis, int after,
                  int64_t length, int64_t step) {
  tf::XlaOpKernelContext call(context);
  for (int i = 0; i < call.num_inputs(); ++i) {
    const absl::StatusOr<xla::Shape> shape = call.InputXlaShape(i);
    Require(shape.status());
    if (shape->is_static()) continue;
    Require(absl::ResourceExhaustedError(absl::StrCat(
        call.op_kernel().type_string(), ": XLA must take this call in pieces, and the shape ",
        shape->ToString(), " depends on data. Turn jit_compile off.")));
  }
  std::vector<std::vector<xla::XlaOp>> parts(call.num_outputs());
  for (int64_t first = 0; first < length; first += step) {
    const int64_t count = std::min(step, length - first);
    const std::vector<tf::Tensor> outputs = LowerPart(device, context, after, first, count);
    for (size_t i = 0; i < outputs.size(); ++i) {
      // One that was not asked for has no batch.
      if (first && (outputs[i].dims() <= axis || !outputs[i].NumElements())) continue;
      parts[i].push_back(
          tf::XlaExpression::CastExpressionFromTensor(outputs[i])->AsXlaOp(call.builder()));
    }
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    call.SetOutput(
        i, parts[i].size() > 1 ? xla::ConcatInDim(call.builder(), parts[i], axis) : parts[i][0]);
  }
}

}  // namespace

int64_t LargestWholePart(const CallSizes& call, int whole_axes) {
  int64_t largest = 0;
  for (int i = 0; i < call.input_count(); ++i) {
    int64_t size = call.size(i) > 0;
    for (int axis = std::max(call.rank(i) - whole_axes, 0); axis < call.rank(i); ++axis)
      size *= call.dim(i, axis);
    largest = std::max(largest, size);
  }
  return largest;
}

bool LowerInPieces(tf::Device* device, tf::OpKernelContext* context, int whole_axes) {
  const OpSizes<CallSizes> call(context);
  const Shape batch = BatchOf(call, whole_axes);
  double load = LargestWholePart(call, whole_axes);
  for (int64_t side : batch) load *= side;
  const auto cut = absl::c_find_if(batch, [](int64_t side) { return side > 1; });
  if (load <= Lowered(kStockLimit) || cut == batch.end()) return false;
  const int axis = cut - batch.begin(), after = batch.size() - 1 - axis + whole_axes;
  const int64_t step = std::max<int64_t>(*cut * (PieceSize() / kLoweringSpread / load), 1);
  try {
    LowerAndJoin(device, context, axis, after, *cut, step);
    Record({context->op_kernel().type_string(),
            "rows",
            {},
            context->input(0).shape().DebugString() + " under XLA"});
  } catch (const Failure& failure) {
    context->SetStatus(failure.status);
  }
  return true;
}

}  // namespace tf_int64
