#include "xla/lowerings/counts.h"

#include "plans/core/call.h"
#include "release/xla.h"
#include "runtime/counts/count_hooks.h"
#include "runtime/counts/known_counts.h"
#include "runtime/counts/true_results.h"
#include "tensorflow/compiler/tf2xla/lib/broadcast.h"
#include "xla/lowerings/host_check.h"
#include "xla/lowerings/stock.h"

namespace tf_int64 {
namespace {

using xla::XlaOp;

// XLA's interpreter, which gives a constant's values, is slow.
constexpr int64_t kLargestEvaluated = 1 << 12;

// An `Arithmetic` as the compiled function hands it over: a vector of doubles.
struct Summary {
  static constexpr char kTarget[] = "tf_int64_require_count_fits";
  double op, size, terms, is_no_hash;
  Extremes first, second, result;

  absl::Status Check() const {
    return RequireCountFits({&kCountingOps[static_cast<int>(op)],
                             {first, second},
                             result,
                             static_cast<int64_t>(size),
                             static_cast<int64_t>(terms),
                             is_no_hash != 0});
  }
};

// The parts of a summary that are computed on the card. An absent one is 0.
struct Computed {
  XlaOp first, second, result, is_no_hash;
  int64_t terms = 1;
};

std::optional<Computed> ComputeElementwise(const CountingOp& op,
                                           tensorflow::XlaOpKernelContext& call) {
  const int last = call.num_inputs() - 1;
  Computed computed{call.Input(0), call.Input(op.name == "Pow" ? 0 : last), {}, {}};
  const auto widen = [&](int i) { return xla::ConvertElementType(call.Input(i), xla::F64); };
  computed.result = op.name == "Square" ? widen(0) * widen(0) : widen(0);
  for (int i = 1; i <= last; ++i) {
    XlaOp a = computed.result, b = widen(i);
    if (!tensorflow::BroadcastOpsToSame(&a, &b).ok()) return std::nullopt;
    if (op.form == Form::kSum) {
      computed.result = op.name == "Sub" ? a - b : a + b;
    } else {
      computed.result = op.name == "Pow" ? xla::Round(xla::Pow(a, b)) : a * b;
    }
  }
  return computed;
}

std::optional<Computed> ComputeTotals(const CountingOp& op, tensorflow::XlaOpKernelContext& call) {
  const tf::TensorShape shape = BoundsOf(call, 0);
  if (op.form == Form::kTotal && !MayTotalCounts(shape.num_elements())) return std::nullopt;
  const absl::StatusOr<tf::Tensor> named = call.ConstantInputTensor(1);
  const auto along = named.ok() ? AxesOfTotal(shape.dims(), *named) : std::nullopt;
  if (!along) return std::nullopt;

  Computed computed{call.Input(0), {}, {}, {}};
  const OmittedTerms omitted = OmittedBy(call.op_kernel());
  XlaOp terms = call.Input(0);
  std::vector<int64_t> axes;
  for (int axis = 0; axis < shape.dims(); ++axis) {
    if (!(*along)[axis]) continue;
    axes.push_back(axis);
    computed.terms *= shape.dim_size(axis);
    if (omitted.first || omitted.last) {
      terms = xla::SliceInDim(terms, omitted.first, shape.dim_size(axis) - omitted.last, 1, axis);
    }
  }
  xla::XlaBuilder* builder = call.builder();
  computed.result =
      op.form == Form::kTotal
          ? xla::Reduce(xla::ConvertElementType(terms, xla::S64), xla::Zero(builder, xla::S64),
                        xla::CreateScalarAddComputation(xla::S64, builder), axes)
          : xla::Reduce(xla::ConvertElementType(terms, xla::F64), xla::One(builder, xla::F64),
                        xla::CreateScalarMultiplyComputation(xla::F64, builder), axes);
  return computed;
}

// No position that a compiled function finds can be learned, so one value passes for a position.
Computed ComputeCast(tensorflow::XlaOpKernelContext& call) {
  Computed computed{call.Input(0), {}, call.Input(0), {}};
  const int64_t size = BoundsOf(call, 0).num_elements();
  if (size == 1) {
    computed.is_no_hash = xla::ConstantR0(call.builder(), true);
  } else if (call.InputXlaShape(0)->is_static()) {
    const XlaOp flat = xla::Reshape(call.Input(0), {size});
    computed.is_no_hash = xla::Not(xla::Any(
        xla::Gt(xla::SliceInDim(flat, 0, size - 1, 1, 0), xla::SliceInDim(flat, 1, size, 1, 0))));
  }
  return computed;
}

void AddCheck(const CountingOp& op, const Computed& computed, int64_t size,
              xla::XlaBuilder* builder) {
  std::vector<XlaOp> fields;
  const auto add_number = [&](double value) { fields.push_back(xla::ConstantR0(builder, value)); };
  const XlaOp zero = xla::Zero(builder, xla::F64);
  add_number(&op - kCountingOps);
  add_number(size);
  add_number(computed.terms);
  fields.push_back(computed.is_no_hash.valid() ? computed.is_no_hash : zero);
  for (XlaOp x : {computed.first, computed.second, computed.result}) {
    AppendExtremes(x.valid() ? x : zero, fields);
  }
  HostCheck<Summary>::Add(fields);
}

// The values of those inputs that are small constants.
std::vector<tf::Tensor> ConstantInputs(tensorflow::XlaOpKernelContext& call) {
  std::vector<tf::Tensor> constants;
  for (int i = 0; i < call.num_inputs(); ++i) {
    if (BoundsOf(call, i).num_elements() > kLargestEvaluated) continue;
    const absl::StatusOr<tf::Tensor> value = call.ConstantInputTensor(i);
    if (value.ok()) constants.push_back(*value);
  }
  return constants;
}

// A check makes the host wait for the card, which a loop should not do for its counter.
bool IsStep(const CountingOp& op, const tf::Tensor& constant) {
  return op.form == Form::kSum && constant.NumElements() == 1 &&
         std::abs(int64_t{*static_cast<const int32_t*>(constant.data())}) <= 1;
}

// Python makes a constant of a known side, so a function may compute with a large tensor's counts
// before it uses that tensor, or without doing so.
bool IsCountIn(const CountingOp& op, const tf::Tensor& constant) {
  if ((op.form != Form::kProduct && op.form != Form::kSum) || constant.NumElements() != 1) {
    return false;
  }
  const double value = *static_cast<const int32_t*>(constant.data());
  const Extremes operand{value, value};
  return ElementsCounted({&op, {operand, operand}, operand, /*size=*/1, /*terms=*/1, false}) != 0;
}

// Each compilation has a device of its own, and stays on one thread.
bool HasMetLargeTensor(tf::Device* device, tf::OpKernelContext* context) {
  thread_local std::optional<uint64_t> met_in;
  for (const tf::TensorValue& input : context->params()->inputs) {
    if (input.tensor && input->NumElements() > kStockLimit) {
      met_in = device->attributes().incarnation();
    }
  }
  return met_in == device->attributes().incarnation();
}

}  // namespace

absl::Status CheckTranslatedArithmetic(tf::Device* device, tf::OpKernelContext* context) {
  LearnShapesOfInputs(*context);
  if (!knows_counts) return absl::OkStatus();
  const bool has_large_tensor = HasMetLargeTensor(device, context);
  if (!ComputesInInt32(context->op_kernel())) return absl::OkStatus();
  tensorflow::XlaOpKernelContext call(context);
  for (int i = 0; i < call.num_inputs(); ++i) {
    if (BoundsOf(call, i).num_elements() == 0) return absl::OkStatus();
  }

  const CountingOp& op = *FindCountingOp(context->op_kernel().type_string_view());
  const std::vector<tf::Tensor> values = ConstantInputs(call);
  if (static_cast<int>(values.size()) == call.num_inputs()) {
    return CheckArithmetic(context->op_kernel(), values);
  }
  if (values.size() == 1 && IsStep(op, values[0])) return absl::OkStatus();
  const auto is_count = [&](const tf::Tensor& value) { return IsCountIn(op, value); };
  if (!has_large_tensor && absl::c_none_of(values, is_count)) return absl::OkStatus();

  std::optional<Computed> computed;
  if (op.form == Form::kCast) {
    computed = ComputeCast(call);
  } else if (op.form == Form::kProduct || op.form == Form::kSum) {
    computed = ComputeElementwise(op, call);
  } else {
    computed = ComputeTotals(op, call);
  }
  if (computed) AddCheck(op, *computed, BoundsOf(call, 0).num_elements(), call.builder());
  return absl::OkStatus();
}

}  // namespace tf_int64
