#include "runtime/xla_ops.h"

#include "runtime/guard.h"
#include "runtime/settings.h"
#include "runtime/xla_empty.h"
#include "runtime/xla_guard.h"
#include "runtime/xla_translations.h"
#include "runtime/xla_wrapping.h"

namespace tf_int64 {
namespace {

// Its tensors have shapes, and in place of values the expressions that give them.
using Context = tf::OpKernelContext;

void (*stock_translate)(tf::Device*, tf::OpKernel*, Context*);

bool IsOneOf(std::string_view op, std::initializer_list<std::string_view> ops) {
  return absl::c_linear_search(ops, op);
}

bool HasLongAxis(const tf::Tensor& tensor, int first_axis) {
  for (int axis = std::max(first_axis, 0); axis < tensor.dims(); ++axis) {
    if (tensor.dim_size(axis) > kStockLimit) return true;
  }
  return false;
}

const tf::Tensor& Data(std::string_view op, Context* context) {
  return context->input(op == "Split" ? 1 : 0);
}

// The calls whose translation would end the process, wrap with no trace, or fail only later.
bool IsUntranslatable(std::string_view op, Context* context) {
  const tf::Tensor& x = Data(op, context);
  if (op == "UnsortedSegmentSum" || op == "DenseBincount") {
    const int64_t terms = context->input(op == "DenseBincount" ? 0 : 1).NumElements();
    if (terms > kStockLimit && context->expected_output_dtype(0) == tf::DT_INT32) return true;
  }
  if (absl::StartsWith(op, "UnsortedSegment")) return HasLongAxis(x, context->input(1).dims());
  if (op == "MatrixBandPart") return HasLongAxis(x, x.dims() - 2);
  if (op == "ToBool") return static_cast<int32_t>(x.NumElements()) == 0;
  return op == "DynamicPartition";
}

// Stock's errors here speak of negative or unequal sizes that the caller never gave.
bool WasMistranslated(std::string_view op, Context* context) {
  if (!context->status().ok()) {
    if (op == "Where") return true;
    return HasLongAxis(Data(op, context), 0) &&
           IsOneOf(op, {"Mean", "RandomShuffle", "Split", "SplitV", "TopKV2", "Unique"});
  }
  if (!IsOneOf(op, {"Split", "SplitV"})) return false;
  int64_t parts = 0;
  for (int i = 0; i < context->num_outputs(); ++i) {
    parts += context->mutable_output(i)->NumElements();
  }
  return parts != Data(op, context).NumElements();
}

// `SetStatus` would keep the first error.
void ReplaceStatus(Context* context, const absl::Status& status) {
  const_cast<absl::Status&>(context->status()) = status;
}

void Refuse(const std::string& op, const tf::TensorShape& shape, Context* context) {
  Record({op, "guard", {}, shape.DebugString() + " under XLA"});
  const std::string message = absl::StrCat(
      op, ": ", shape.DebugString(), " has ", WithCommas(shape.num_elements()),
      " elements; XLA counts a size of this call in 32 bits. Work on a part at a time, or turn "
      "jit_compile off.");
  ReplaceStatus(context, absl::ResourceExhaustedError(message));
}

void TranslateLarge(tf::Device* device, tf::OpKernel* kernel, Context* context,
                    const tf::TensorShape& shape) {
  const std::string& op = kernel->type_string();
  if (op == "Size" && kernel->output_type(0) == tf::DT_INT32) {
    return context->SetStatus(absl::InvalidArgumentError(
        absl::StrCat("Size: int32 can't hold the ", WithCommas(shape.num_elements()),
                     " elements of ", shape.DebugString(), ". Use out_type=tf.int64.")));
  }
  if (IsUntranslatable(op, context)) return Refuse(op, shape, context);
  stock_translate(device, kernel, context);
  if (WasMistranslated(op, context)) Refuse(op, shape, context);
}

void TranslateForGpu(tf::Device* device, tf::OpKernel* kernel, Context* context) {
  const std::string& op = kernel->type_string();
  // Stock crashes on its way to this error, at any size.
  if (op == "StatefulTruncatedNormal" && kernel->output_type(0) == tf::DT_HALF) {
    return context->SetStatus(absl::UnimplementedError(
        "StatefulTruncatedNormal: XLA does not support float16 here. Draw float32, and cast."));
  }
  const tf::TensorShape shape = Data(op, context).shape();
  if (shape.num_elements() > Lowered(kStockLimit) && !IsExempt(op) &&
      TranslateInPlaceOfStock(context)) {
    return;
  }
  // A partition is translated as a flat tensor of twice the size.
  const int64_t limit = op == "DynamicPartition" ? kStockLimit / 2 : kStockLimit;
  if (shape.num_elements() > limit && !IsExempt(op)) {
    return TranslateLarge(device, kernel, context, shape);
  }
  const auto stock = [&] { stock_translate(device, kernel, context); };
  MayMeetEmptyTensor(context) ? ReplaceStatus(context, TranslateEmpty(context, stock)) : stock();
}

void Translate(tf::Device* device, tf::OpKernel* kernel, Context* context) {
  context->SetStatus(CheckTranslatedArithmetic(device, context));
  if (!context->status().ok()) return;
  if (device->device_type() != "XLA_GPU_JIT" || !context->num_inputs() || !context->has_input(0) ||
      context->input_is_ref(0)) {
    return stock_translate(device, kernel, context);
  }
  context->SetStatus(GuardUnderXla(context));
  if (context->status().ok()) TranslateForGpu(device, kernel, context);
  if (context->status().ok()) context->SetStatus(GuardUnderXla(context));
}

}  // namespace

Slot XlaTranslatorSlot() {
  const Slot slot =
      FindSlot("_ZTVN10tensorflow20XlaCompilationDeviceE",
               "_ZN10tensorflow20XlaCompilationDevice7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE",
               &tf::Device::Compute, Translate);
  stock_translate = reinterpret_cast<decltype(stock_translate)>(slot.stock);
  return slot;
}

}  // namespace tf_int64
