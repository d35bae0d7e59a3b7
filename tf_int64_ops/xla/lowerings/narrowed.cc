#include "xla/lowerings/narrowed.h"

#include "xla/lowerings/stock.h"

namespace tf_int64 {

bool LowerWithInt32Shape(tf::Device* device, tf::OpKernelContext* context) {
  enum { kTensor, kShape };
  if (context->op_kernel().type_string_view() != "Reshape" ||
      context->input(kShape).dtype() != tf::DT_INT64) {
    return false;
  }
  Translation call(context);
  const absl::StatusOr<xla::Shape> given = call.InputXlaShape(kTensor);
  Shape bounds;
  if (!given.ok() || given->is_static() ||
      !call.ConstantInputAsIntVector(kShape, &bounds, xla::ValueInferenceMode::kUpperBound).ok()) {
    return false;
  }
  if (absl::c_any_of(bounds, [](int64_t side) { return side > kStockLimit; })) {
    context->SetStatus(absl::ResourceExhaustedError(
        absl::StrCat("Reshape: a side of [", absl::StrJoin(bounds, ","),
                     "] is beyond int32, in which XLA holds "
                     "each side of a tensor whose shape depends on data. Turn jit_compile off.")));
    return true;
  }

  // The lowering must stay in this computation, in which the shape's bounds can be traced.
  tf::Tensor narrow;
  context->SetStatus(context->allocate_temp(tf::DT_INT32, BoundsOf(call, kShape), &narrow));
  if (!context->status().ok()) return true;
  tf::XlaExpression::AssignExpressionToTensor(
      tf::XlaExpression::XlaOp(xla::ConvertElementType(call.Input(kShape), xla::S32), tf::DT_INT32),
      &narrow);
  const std::vector<tf::TensorValue> inputs = {context->params()->inputs[kTensor],
                                               tf::TensorValue(&narrow)};
  tf::OpKernelContext::Params params = *context->params();
  params.eigen_gpu_device = nullptr;  // The copy would delete the original's.
  params.inputs = inputs;
  tf::OpKernelContext narrowed(&params);
  device->Compute(params.op_kernel, &narrowed);
  context->SetStatus(narrowed.status());
  if (narrowed.status().ok()) context->set_output(0, *narrowed.mutable_output(0));
  return true;
}

}  // namespace tf_int64
