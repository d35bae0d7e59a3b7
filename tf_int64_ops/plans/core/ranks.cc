#include "plans/core/ranks.h"

#include "plans/core/rule.h"

namespace tf_int64 {
namespace {

// What the kernel takes.
enum class Takes {
  kOnlyScalar,
  kOnlyVector,
  kScalarOrVectorOfOne,  // As a scalar.
  kAnyShapeOfOne,        // As a scalar.
  kScalarOrVector,       // As a vector.
  kAnyShape,             // As a vector.
};

struct RankRule {
  Takes takes;
  std::string_view ops, inputs;
};

constexpr RankRule kRankRules[] = {
    {Takes::kOnlyScalar, "Cumprod Cumsum CumulativeLogsumexp", "axis"},
    {Takes::kOnlyScalar, "MatrixBandPart", "num_lower num_upper"},
    {Takes::kOnlyScalar, "PadV2", "constant_values"},
    {Takes::kOnlyScalar, "SparseToDense", "default_value"},
    {Takes::kOnlyVector, "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx",
     "mean variance"},
    {Takes::kOnlyVector, "SplitV", "size_splits"},
    {Takes::kOnlyVector,
     "ResourceStridedSliceAssign StridedSliceAssign StridedSliceGrad TensorStridedSliceUpdate",
     "begin end strides"},
    {Takes::kScalarOrVectorOfOne, "Concat ConcatV2", "concat_dim axis"},
    {Takes::kScalarOrVectorOfOne, "Fill", "value"},
    {Takes::kScalarOrVectorOfOne, "Range", "start limit delta"},
    {Takes::kAnyShapeOfOne, "MatrixDiagPartV2 MatrixDiagPartV3", "padding_value"},
    {Takes::kAnyShapeOfOne,
     "ApplyAddSign ApplyPowerSign ResourceApplyAddSign ResourceApplyPowerSign", "sign_decay"},
    {Takes::kAnyShapeOfOne, "SplitV", "split_dim"},
    {Takes::kScalarOrVector, "Fill", "dims"},
    {Takes::kAnyShape, "All Any EuclideanNorm Max Mean Min Prod Sum", "reduction_indices"},
    {Takes::kAnyShape, "MaxPoolGradGradV2 MaxPoolGradV2 MaxPoolV2", "ksize strides"},
};

using OpAndInput = std::pair<std::string_view, std::string_view>;

const std::map<OpAndInput, Takes>& RankRulesByInput() {
  static const auto* rules = [] {
    auto* all = new std::map<OpAndInput, Takes>;
    for (const RankRule& rule : kRankRules) {
      for (std::string_view op : Words(rule.ops)) {
        for (std::string_view input : Words(rule.inputs)) {
          all->emplace(std::pair(op, input), rule.takes);
        }
      }
    }
    return all;
  }();
  return *rules;
}

Shape AsTaken(Takes takes, const std::string& input, const Shape& given) {
  switch (takes) {
    case Takes::kOnlyScalar:
      if (!given.empty()) throw InvalidArgument(input + " must be a scalar");
      return given;
    case Takes::kOnlyVector:
      if (given.size() != 1) throw InvalidArgument(input + " must be a vector");
      return given;
    case Takes::kScalarOrVectorOfOne:
      return given == Shape{1} ? Shape() : given;
    case Takes::kAnyShapeOfOne:
      return Product(given) == 1 ? Shape() : given;
    case Takes::kScalarOrVector:
      return given.empty() ? Shape{1} : given;
    default:
      return {Product(given)};
  }
}

}  // namespace

Shape ShapeAsKernelReadsIt(std::string_view op, std::string_view input, const Shape& given) {
  const auto rule = RankRulesByInput().find({op, input});
  return rule == RankRulesByInput().end() ? given
                                          : AsTaken(rule->second, std::string(input), given);
}

// Conv3D's shape function takes the rows' dilation for the columns', and theirs for the rows'.
Shape DilationsForShapeFunction(std::string_view op, const std::string& layout, Shape dilations) {
  if (op != "Conv3D" || dilations.size() != 5) return dilations;
  const int rows = layout == "NCDHW" ? 3 : 2;  // Where H is in NCDHW, and in NDHWC.
  std::swap(dilations[rows], dilations[rows + 1]);
  return dilations;
}

std::string LayoutAsKernelReadsIt(std::string_view op, const std::string& layout, int rank) {
  if (op.find("FusedBatchNorm") == op.npos) return layout;
  const bool channels_first = layout == "NCHW" || layout == "NCDHW";
  if (rank == 5) return channels_first ? "NCDHW" : "NDHWC";
  return channels_first ? "NCHW" : "NHWC";
}

}  // namespace tf_int64
