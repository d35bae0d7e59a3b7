#include "xla/lowerings/rules.h"

#include "plans/core/views.h"
#include "runtime/dispatch/guard.h"
#include "runtime/settings.h"
#include "xla/lowerings/pieces.h"

namespace tf_int64 {
namespace {

using Context = tf::OpKernelContext;

bool HasLongAxis(const tf::TensorShape& shape) {
  return absl::c_any_of(shape.dim_sizes(), [](int64_t side) { return side > kStockLimit; });
}

bool HasLongAxis(const CallSizes& call, int first_axis) {
  for (int axis = std::max(first_axis, 0); axis < call.rank(0); ++axis) {
    if (call.dim(0, axis) > kStockLimit) return true;
  }
  return false;
}

bool Always(const CallSizes&) { return true; }

constexpr int kSegmentIds = 1, kWeights = 2;

bool HasLongRows(const CallSizes& call) { return HasLongAxis(call, call.rank(kSegmentIds)); }

bool HasLongRowsOrInt32Totals(const CallSizes& call) {
  return HasLongRows(call) ||
         (call.size(kSegmentIds) > kStockLimit && call.input_type(0) == Type::kInt32);
}

bool CountsInInt32(const CallSizes& call) { return call.input_type(kWeights) == Type::kInt32; }

bool HasLongMatrices(const CallSizes& call) { return HasLongAxis(call, call.rank(0) - 2); }

bool Failed(Context& context, const tf::TensorShape&) { return !context.status().ok(); }

bool FailedOnLongAxis(Context& context, const tf::TensorShape& data) {
  return Failed(context, data) && HasLongAxis(data);
}

bool LostParts(Context& context, const tf::TensorShape& data) {
  if (Failed(context, data)) return HasLongAxis(data);
  int64_t parts = 0;
  for (int i = 0; i < context.num_outputs(); ++i) parts += context.mutable_output(i)->NumElements();
  return parts != data.num_elements();
}

// The conditions of a forecast. Input 0 is large, but for Split.
bool AnyCall(const Call&) { return true; }
bool AnyAxisIsLong(const Call& call) { return HasLongAxis(call, 0); }
bool FirstAxisIsLong(const Call& call) { return call.dim(0, 0) > kStockLimit; }
bool LastAxisIsLong(const Call& call) { return HasLongAxis(call, call.rank(0) - 1); }

// Whether one of the axes that an input names is long.
template <int kData, int kAxes>
bool NamedAxisIsLong(const Call& call) {
  const int rank = call.rank(kData);
  for (int64_t i = 0; i < call.size(kAxes); ++i) {
    if (call.dim(kData, (call.integer(kAxes, i) % rank + rank) % rank) > kStockLimit) return true;
  }
  return false;
}

bool IsLongIntegerMean(const Call& call) {
  return IsInteger(call.input_type(0)) && NamedAxisIsLong<0, 1>(call);
}
bool IsLongInt32Position(const Call& call) {
  return call.output_type() == Type::kInt32 && NamedAxisIsLong<0, 1>(call);
}

bool HasComputedInt32Start(const Call& call) {
  constexpr int kBegin = 1;
  return AnyAxisIsLong(call) && call.input_type(kBegin) == Type::kInt32 && !call.on_host(kBegin);
}

bool HasLargeChannel(const Call& call) {
  return call.flag("is_training") &&
         call.size(0) / call.dim(0, plans::ChannelAxis(call, call.rank(0))) > kStockLimit;
}

absl::Status RequireSizeFits(Context& context) {
  const tf::TensorShape& shape = context.input(0).shape();
  if (shape.num_elements() <= kStockLimit || context.expected_output_dtype(0) != tf::DT_INT32) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat("Size: int32 can't hold the ",
                                                 WithCommas(shape.num_elements()), " elements of ",
                                                 shape.DebugString(), ". Use out_type=tf.int64."));
}

// Stock crashes on its way to this error.
absl::Status RejectFloat16(Context& context) {
  if (context.expected_output_dtype(0) != tf::DT_HALF) return absl::OkStatus();
  return absl::UnimplementedError(
      "StatefulTruncatedNormal: XLA does not support float16 here. Draw float32, and cast.");
}

std::map<std::string_view, XlaRule> MakeXlaRules() {
  std::map<std::string_view, XlaRule> rules;
  const auto lower = [&](std::string_view op, std::string_view kind, Lowering lowering) {
    rules[op].kind = kind;
    rules[op].lowering = lowering;
  };
  lower("Mean", "reduce", LowerMean);
  lower("TopKV2", "rows", LowerTopK);
  lower("Softmax", "rows", LowerSoftmax);
  lower("LogSoftmax", "rows", LowerLogSoftmax);
  lower("SoftmaxCrossEntropyWithLogits", "rows", LowerCrossEntropy);
  lower("SparseSoftmaxCrossEntropyWithLogits", "rows", LowerSparseCrossEntropy);
  for (std::string_view op :
       Words("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D IRFFT IRFFT2D IRFFT3D RFFT RFFT2D RFFT3D")) {
    lower(op, "fourier", LowerFourier);
    rules[op].limit = kMaxWindowsPiece;
  }
  for (std::string_view op : Words("Cholesky MatrixInverse MatrixSolve MatrixTriangularSolve Qr "
                                   "SelfAdjointEigV2 Svd TridiagonalSolve")) {
    rules[op].whole_axes = 2;
  }
  for (std::string_view op :
       Words("Betainc Bucketize Igamma IgammaGradA Igammac RandomGammaGrad")) {
    rules[op].whole_axes = 0;
  }

  rules["Size"].check = RequireSizeFits;
  rules["StatefulTruncatedNormal"].check = RejectFloat16;

  rules["UnsortedSegmentSum"].cannot_lower = HasLongRowsOrInt32Totals;
  rules["UnsortedSegmentProd"].cannot_lower = HasLongRows;
  rules["UnsortedSegmentMin"].cannot_lower = HasLongRows;
  rules["UnsortedSegmentMax"].cannot_lower = HasLongRows;
  rules["DenseBincount"].cannot_lower = CountsInInt32;
  rules["MatrixBandPart"].cannot_lower = HasLongMatrices;
  rules["Where"].cannot_lower = Always;
  rules["DynamicPartition"].cannot_lower = Always;
  rules["DynamicPartition"].limit = kStockLimit / 2;  // It becomes a flat tensor of twice the size.

  rules["Mean"].went_wrong = FailedOnLongAxis;
  rules["TopKV2"].went_wrong = FailedOnLongAxis;
  rules["Split"].went_wrong = LostParts;
  rules["Split"].data_input = 1;
  rules["SplitV"].went_wrong = LostParts;

  const auto refused_later = [&](std::string_view ops, bool (*condition)(const Call&)) {
    for (std::string_view op : Words(ops)) rules[op].is_refused_later = condition;
  };
  refused_later("ArgMax ArgMin", IsLongInt32Position);
  refused_later("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D TopKV2", LastAxisIsLong);
  refused_later("FusedBatchNormGradV3 FusedBatchNormV3", HasLargeChannel);
  refused_later("Mean", IsLongIntegerMean);
  refused_later("RandomShuffle", FirstAxisIsLong);
  refused_later("Roll", NamedAxisIsLong<0, 2>);
  refused_later("Split", NamedAxisIsLong<1, 0>);
  refused_later("SplitV", NamedAxisIsLong<0, 2>);
  refused_later("StridedSlice", HasComputedInt32Start);
  refused_later("ToBool XlaSort XlaKeyValueSort XlaVariadicSort", AnyCall);
  return rules;
}

}  // namespace

const XlaRule& XlaRuleOf(std::string_view op) {
  static const XlaRule kNone;
  static const auto* rules = new auto(MakeXlaRules());
  const auto found = rules->find(op);
  return found == rules->end() ? kNone : found->second;
}

bool IsRefusedByXlaRule(const std::string& op, const CallSizes& call) {
  const XlaRule& rule = XlaRuleOf(op);
  if (rule.whole_axes)
    return LargestWholePart(call, *rule.whole_axes) > kStockLimit && !IsExempt(op);
  return rule.cannot_lower && call.size(rule.data_input) > rule.limit && !IsExempt(op) &&
         rule.cannot_lower(call);
}

}  // namespace tf_int64
