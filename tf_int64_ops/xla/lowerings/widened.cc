// Ops whose lowerings by TensorFlow are right in int64, and wrap in the int32 that the call names.
#include "runtime/dispatch/guard.h"
#include "xla/lowerings/host_check.h"
#include "xla/lowerings/large.h"
#include "xla/lowerings/pieces.h"

namespace tf_int64 {
namespace {

struct Totals {
  static constexpr char kTarget[] = "tf_int64_require_totals_fit";
  double least, greatest;

  absl::Status Check() const {
    if (least >= INT32_MIN && greatest <= INT32_MAX) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("int32 can't hold ", WithCommas(greatest > INT32_MAX ? greatest : least),
                     ", which is the total of a segment or a bin. Use int64."));
  }
};

// Lowers the op with int64 for `attribute`, and for the `inputs` that have that type. False if it
// is not int32. An int32 result raises at run time if it would wrap.
bool LowerInInt64(Translation& call, const char* attribute, const std::vector<int>& inputs) {
  if (call.input_type(inputs[0]) != tf::DT_INT32) return false;
  tf::NodeDef node = call.op_kernel().def();
  node.mutable_attr()->at(attribute).set_type(tf::DT_INT64);
  Operands operands = OperandsOf(call);
  for (int input : inputs) {
    auto& [value, type, constant] = operands[input];
    value = xla::ConvertElementType(value, xla::S64);
    type = tf::DT_INT64;
    if (!constant) continue;
    tf::Tensor wide(type, constant->shape());
    std::copy_n(static_cast<const int32_t*>(constant->data()), wide.NumElements(),
                static_cast<int64_t*>(wide.data()));
    constant = wide;
  }
  const xla::XlaOp result = LowerByStock(call, node, operands)[0];
  if (ShapeOf(result).element_type() != call.output_xla_type(0)) {
    std::vector<xla::XlaOp> extremes;
    AppendExtremes(result, extremes);
    HostCheck<Totals>::Add(extremes);
  }
  call.SetOutput(0, xla::ConvertElementType(result, call.output_xla_type(0)));
  return true;
}

}  // namespace

// Stock takes the shift as (shift % n + n) % n, whose sum is up to 2n.
bool LowerRoll(Translation& call, const xla::Shape& x) {
  return HasSideAbove(x, kStockLimit / 2) && LowerInInt64(call, "Tshift", {1});
}

bool LowerSlice(Translation& call, const xla::Shape& x) {
  enum { kInput, kBegin, kSize };
  return HasSideAbove(x, kStockLimit) && x.is_static() && !OperandsOf(call)[kBegin].constant &&
         OperandsOf(call)[kSize].constant && LowerInInt64(call, "Index", {kBegin, kSize});
}

bool LowerSegmentSum(Translation& call, const xla::Shape& x) {
  enum { kData, kSegmentIds };
  const bool may_wrap = BoundsOf(call, kSegmentIds).num_elements() > Lowered(kStockLimit);
  return (may_wrap && LowerInInt64(call, "T", {kData})) || LowerLongSegmentRows(call, x);
}

bool LowerBincount(Translation& call, const xla::Shape&) {
  enum { kValues, kSize, kWeights };
  return LowerInInt64(call, "T", {kWeights});
}

}  // namespace tf_int64
