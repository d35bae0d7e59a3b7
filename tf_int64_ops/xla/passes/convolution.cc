// XLA hands each convolution to cuDNN whole.
#include "runtime/settings.h"
#include "xla/literal_util.h"
#include "xla/passes/cut_convolution.h"
#include "xla/passes/lengths.h"

namespace tf_int64::passes {

using xla::HloInstruction;
using xla::HloOpcode;

namespace {

// `x` with `axis` at its longest, and zeros beyond the length that depends on data.
absl::StatusOr<HloInstruction*> PaddedWithZeros(HloInstruction* x, int64_t axis) {
  if (!x->shape().is_dynamic_dimension(axis)) return x;
  HloInstruction* longest = AtLongest(x, axis);
  const xla::Shape places = xla::ShapeUtil::ChangeElementType(longest->shape(), xla::S32);
  TF_ASSIGN_OR_RETURN(
      HloInstruction * is_inside,
      xla::MakeCompareHlo(xla::ComparisonDirection::kLt,
                          xla::MakeIotaHlo(x->parent(), places, axis),
                          xla::MakeBroadcastHlo(LengthAlong(x, axis), {}, places.dimensions())));
  return xla::MakeSelectHlo(is_inside, longest, xla::MakeScalarLike(longest, 0));
}

// Puts a convolution of static shapes in the place of one whose batch depends on data. The filter's
// gradient has that batch for the channels that it sums. Returns the one to cut.
absl::StatusOr<HloInstruction*> WithLongestBatch(HloInstruction* convolution) {
  const xla::ConvolutionDimensionNumbers& numbers = convolution->convolution_dimension_numbers();
  HloInstruction *images = convolution->mutable_operand(0),
                 *filter = convolution->mutable_operand(1);
  const bool is_summed = !images->shape().is_dynamic_dimension(numbers.input_batch_dimension());
  const int64_t of_images =
      is_summed ? numbers.input_feature_dimension() : numbers.input_batch_dimension();
  const int64_t of_filter = numbers.kernel_input_feature_dimension();
  const auto is_static_but_for = [](xla::Shape shape, int64_t axis) {
    shape.set_dynamic_dimension(axis, false);
    return shape.is_static();
  };
  if ((images->shape().is_static() && filter->shape().is_static()) ||
      !is_static_but_for(images->shape(), of_images) ||
      !is_static_but_for(filter->shape(), of_filter) ||
      (is_summed ? convolution->feature_group_count() : convolution->batch_group_count()) > 1) {
    return convolution;
  }
  TF_ASSIGN_OR_RETURN(HloInstruction * all_images, PaddedWithZeros(images, of_images));
  TF_ASSIGN_OR_RETURN(filter, PaddedWithZeros(filter, of_filter));
  HloInstruction* longest = convolution->AddInstruction(convolution->CloneWithNewOperands(
      xla::ShapeUtil::MakeStaticShape(convolution->shape()), {all_images, filter}));
  HloInstruction* result = is_summed
                               ? longest
                               : convolution->AddInstruction(HloInstruction::CreateSetDimensionSize(
                                     convolution->shape(), longest, LengthAlong(images, of_images),
                                     numbers.output_batch_dimension()));
  TF_RETURN_IF_ERROR(convolution->parent()->ReplaceInstruction(convolution, result));
  return longest;
}

absl::Status CutIfLarge(HloInstruction* convolution) {
  if (convolution->opcode() != HloOpcode::kConvolution) return absl::OkStatus();
  // XLA may pad a convolution's channels by a third.
  if (xla::ShapeUtil::ElementsIn(LargestShape(*convolution)) <= Lowered(kHalfLimit)) {
    return absl::OkStatus();
  }
  TF_ASSIGN_OR_RETURN(convolution, WithLongestBatch(convolution));
  std::vector<HloInstruction*> pieces;
  TF_ASSIGN_OR_RETURN(HloInstruction * whole,
                      CutConvolution(convolution, Lowered(kMaxWindowsPiece), pieces));
  for (const HloInstruction* piece : pieces) {
    if (xla::ShapeUtil::ElementsIn(LargestShape(*piece)) <= kStockLimit) continue;
    return Refuse(*piece, LargestShape(*piece), "can't cut this convolution for cuDNN",
                  "Use a smaller filter or static shapes, or turn jit_compile off");
  }
  if (whole == convolution) return absl::OkStatus();
  Record({OpOf(*convolution), "halo", {}, Text(LargestShape(*convolution)) + " under XLA"});
  return convolution->parent()->ReplaceInstruction(convolution, whole);
}

}  // namespace

absl::Status CutConvolutions(xla::HloModule& module) {
  return ForEachInstruction(module, CutIfLarge);
}

}  // namespace tf_int64::passes
