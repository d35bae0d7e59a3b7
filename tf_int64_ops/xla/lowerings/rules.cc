#include "xla/lowerings/rules.h"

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

constexpr int kSegmentIds = 1;

bool HasLongRows(const CallSizes& call) { return HasLongAxis(call, call.rank(kSegmentIds)); }

bool FirstAxisIsLong(const CallSizes& call) { return call.dim(0, 0) > kStockLimit; }
bool HasAnyLongAxis(const CallSizes& call) { return HasLongAxis(call, 0); }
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

// The conditions of a forecast. Input 0 is large.
bool AnyCall(const Call&) { return true; }
bool HasManyIds(const Call& call) { return call.size(kSegmentIds) > kStockLimit; }

bool IsLongInt32Position(const Call& call) {
  const int rank = call.rank(0);
  return call.output_type() == Type::kInt32 &&
         call.dim(0, (call.integer(1, 0) % rank + rank) % rank) > kStockLimit;
}

bool HasComputedRange(const Call& call) {
  enum { kInput, kBegin, kEnd };
  return HasLongAxis(call, 0) && !(call.on_host(kBegin) && call.on_host(kEnd)) &&
         !call.integer_attribute("shrink_axis_mask");
}

bool ReducesLongAxis(const Call& call) {
  const int rank = call.rank(0);
  return call.dim(0, (call.integer_attribute("reduction_dimension") % rank + rank) % rank) >
         kStockLimit;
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
  const auto lower = [&](std::string_view ops, std::string_view kind, Lowering lowering) {
    for (std::string_view op : Words(ops)) {
      rules[op].kind = kind;
      rules[op].lowering = lowering;
    }
  };
  lower("ApproxTopK", "rows", LowerApproximateTopK);
  lower("Bincount DenseBincount", "accumulate", LowerBincount);
  lower("DynamicPartition", "gather", LowerPartition);
  lower("LogSoftmax", "rows", LowerLogSoftmax);
  lower("MatrixBandPart", "map", LowerBand);
  lower("Mean", "reduce", LowerMean);
  lower("Roll", "strided copy", LowerRoll);
  lower("Slice", "strided copy", LowerSlice);
  lower("Softmax", "rows", LowerSoftmax);
  lower("SoftmaxCrossEntropyWithLogits", "rows", LowerCrossEntropy);
  lower("SparseSoftmaxCrossEntropyWithLogits", "rows", LowerSparseCrossEntropy);
  lower("Split", "strided copy", LowerSplit);
  lower("SplitV", "strided copy", LowerUnevenSplit);
  lower("StridedSlice", "strided copy", LowerComputedIndex);
  lower("ToBool", "reduce", LowerToBool);
  lower("UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd", "scatter",
        LowerLongSegmentRows);
  lower("UnsortedSegmentSum", "scatter", LowerSegmentSum);
  rules["Split"].data_input = 1;
  rules["Roll"].limit = rules["DynamicPartition"].limit = kStockLimit / 2;
  rules["SoftmaxCrossEntropyWithLogits"].sample_rank = 1;
  rules["SparseSoftmaxCrossEntropyWithLogits"].sample_rank = 1;
  int rank = 1;
  for (std::string_view ops :
       {"FFT IFFT IRFFT RFFT", "FFT2D IFFT2D IRFFT2D RFFT2D", "FFT3D IFFT3D IRFFT3D RFFT3D"}) {
    lower(ops, "fourier", LowerFourier);
    for (std::string_view op : Words(ops)) {
      rules[op].limit = kMaxWindowsPiece;
      rules[op].sample_rank = rank;
    }
    ++rank;
  }

  const auto cut = [&](std::string_view ops, int whole_axes) {
    for (std::string_view op : Words(ops))
      rules[op].whole_axes = rules[op].sample_rank = whole_axes;
  };
  constexpr std::string_view kSolvers =
      "Cholesky LogMatrixDeterminant MatrixDeterminant MatrixInverse MatrixSolve "
      "MatrixTriangularSolve Qr SelfAdjointEigV2 Svd TridiagonalSolve";
  cut(kSolvers, 2);
  cut("TopKV2", 1);  // XLA's top-k kernel and CUB's sort count the whole batch in an int.
  cut("Betainc Bucketize Igamma IgammaGradA Igammac RandomGammaGrad", 0);

  for (std::string_view op :
       Words("Dequantize Mod Qr RandomShuffle ResourceApplyAdagradDA "
             "ResourceApplyProximalGradientDescent SparseMatMul "
             "StatelessParameterizedTruncatedNormal ToBool TruncateMod UnravelIndex")) {
    rules[op].is_checked = true;
  }

  rules["Size"].check = RequireSizeFits;
  rules["StatefulTruncatedNormal"].check = RejectFloat16;

  const auto refuse = [&](std::string_view ops, Condition condition, std::string_view fault = {}) {
    for (std::string_view op : Words(ops)) {
      rules[op].cannot_lower = condition;
      if (!fault.empty()) rules[op].fault = fault;
    }
  };
  refuse("UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum",
         HasLongRows);
  refuse("RandomShuffle", FirstAxisIsLong, "sorts its positions, and counts those in int32");
  refuse("ApproxTopK", HasAnyLongAxis);
  refuse("MatrixBandPart", HasLongMatrices);
  refuse("DynamicPartition Unique UniqueWithCounts Where", Always,
         "holds a length that depends on data in int32");
  refuse("NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4", Always,
         "compares all pairs of boxes at once, which no card holds");
  refuse("UniqueV2", Always,
         "would sort an array for each column and then take the rows one by one, and TensorFlow's "
         "CPU kernel takes no input that large");
  rules["UniqueV2"].way_out = "Take the distinct rows of each part, and then those of the results";

  for (std::string_view op : Words(kSolvers)) {
    rules[op].fault = "would hand one large matrix to NVIDIA's solvers, which don't take it";
    rules[op].way_out = "Run it under tf.device(\"/CPU:0\"), and turn jit_compile off";
  }
  rules["TopKV2"].fault = rules["ApproxTopK"].fault = "can't number a row's elements in int32";
  rules["TopKV2"].way_out = rules["ApproxTopK"].way_out =
      "Use tf.math.top_k with index_type=tf.int64";

  rules["Mean"].went_wrong = FailedOnLongAxis;
  rules["Split"].went_wrong = rules["SplitV"].went_wrong = LostParts;

  const auto refused_later = [&](std::string_view ops, bool (*condition)(const Call&)) {
    for (std::string_view op : Words(ops)) rules[op].is_refused_later = condition;
  };
  refused_later("ApproxTopK", ReducesLongAxis);
  refused_later("ArgMax ArgMin", IsLongInt32Position);
  refused_later("DynamicPartition", HasManyIds);
  refused_later("StridedSlice", HasComputedRange);
  refused_later("XlaSort XlaKeyValueSort XlaVariadicSort", AnyCall);
  return rules;
}

}  // namespace

const XlaRule& XlaRuleOf(std::string_view op) {
  static const XlaRule kNone;
  static const auto* rules = new auto(MakeXlaRules());
  const auto found = rules->find(op);
  return found == rules->end() ? kNone : found->second;
}

Decision DecideCompiledCall(const std::string& op, const CallSizes& call, int64_t largest) {
  Decision decision = DecideCall(op, call, largest, Stage::kCompiled);
  if (decision.route != Route::kRefusal) return decision;
  if (XlaRuleOf(op).is_checked || IsSureToBeRefused(op, call)) decision.route = Route::kPass;
  return decision;
}

bool IsRefusedByXlaRule(const std::string& op, const CallSizes& call) {
  const XlaRule& rule = XlaRuleOf(op);
  if (rule.whole_axes)
    return LargestWholePart(call, *rule.whole_axes) > kStockLimit && !IsExempt(op);
  return rule.cannot_lower && call.size(rule.data_input) > rule.limit && !IsExempt(op) &&
         rule.cannot_lower(call);
}

bool IsSureToBeRefused(const std::string& op, const CallSizes& call) {
  return !XlaRuleOf(op).lowering && IsRefusedByXlaRule(op, call);
}

}  // namespace tf_int64
