#include "xla/passes/cut_convolution.h"

#include "kernels/axes.h"
#include "xla/service/hlo_creation_utils.h"

namespace tf_int64 {
namespace {

using xla::HloInstruction;

constexpr int64_t kNone = -1;

// An axis to cut, as each tensor numbers it. Pieces of a result that lacks it are added.
struct SharedAxis {
  int64_t images, filter, result;
  int side = kNone;    // Which of the window's.
  int64_t groups = 0;  // If it is cut between groups, their number.
};

int64_t SizeOf(const HloInstruction* instruction) {
  return xla::ShapeUtil::ElementsIn(instruction->shape());
}

int64_t LengthOf(const HloInstruction& convolution, const SharedAxis& axis) {
  if (axis.groups) return axis.groups;
  return axis.result != kNone ? convolution.shape().dimensions(axis.result)
                              : convolution.operand(1)->shape().dimensions(axis.filter);
}

// Cuts the filter together with the result: between groups if there are any, or else channels.
std::optional<SharedAxis> ChannelsOfResult(const HloInstruction& convolution) {
  const xla::ConvolutionDimensionNumbers& numbers = convolution.convolution_dimension_numbers();
  SharedAxis axis{kNone, numbers.kernel_output_feature_dimension(),
                  numbers.output_feature_dimension()};
  if (convolution.feature_group_count() > 1) {
    axis.images = numbers.input_feature_dimension();
    axis.groups = convolution.feature_group_count();
  } else if (convolution.batch_group_count() > 1) {
    axis.images = numbers.input_batch_dimension();
    axis.groups = convolution.batch_group_count();
  }
  return LengthOf(convolution, axis) > 1 ? std::optional(axis) : std::nullopt;
}

// The images can be cut along with either the result or the filter. The larger of those decides.
std::optional<SharedAxis> ChooseAxis(const HloInstruction& convolution, int64_t limit) {
  const xla::ConvolutionDimensionNumbers& numbers = convolution.convolution_dimension_numbers();
  const int64_t filter = SizeOf(convolution.operand(1)), result = SizeOf(&convolution);
  const std::optional<SharedAxis> channels = ChannelsOfResult(convolution);
  if (channels && std::min(filter, result) > limit) return channels;
  const bool adds = filter > result;
  const SharedAxis batch =
      adds ? SharedAxis{numbers.input_feature_dimension(), numbers.kernel_input_feature_dimension(),
                        kNone}
           : SharedAxis{numbers.input_batch_dimension(), kNone, numbers.output_batch_dimension()};
  const int64_t groups = adds ? convolution.feature_group_count() : convolution.batch_group_count();
  if (groups == 1 && LengthOf(convolution, batch) > 1) return batch;

  // Neighbouring pieces overlap by the other tensor's side, so a side must be well over that.
  std::optional<SharedAxis> best;
  double most = 2;
  for (int side = 0; side < numbers.input_spatial_dimensions_size(); ++side) {
    const int64_t images = numbers.input_spatial_dimensions(side);
    const SharedAxis taps{images, numbers.kernel_spatial_dimensions(side), kNone, side};
    const SharedAxis outputs{images, kNone, numbers.output_spatial_dimensions(side), side};
    const xla::WindowDimension& window = convolution.window().dimensions(side);
    const double ratio = 1. * LengthOf(convolution, outputs) * window.stride() /
                         (window.size() * window.window_dilation());
    const double slack = adds ? 1 / ratio : ratio;
    if (slack >= most && LengthOf(convolution, adds ? taps : outputs) > 1 &&
        !window.window_reversal()) {
      most = slack;
      best = adds ? taps : outputs;
    }
  }
  if (best || !channels) return best;
  // Without groups, a cut of the result's channels leaves the images as large as they were.
  return channels->groups || std::max(filter, result) > limit ? channels : std::nullopt;
}

absl::StatusOr<HloInstruction*> Slice(HloInstruction* whole, int64_t axis, int64_t first,
                                      int64_t end) {
  if (axis == kNone) return whole;
  Shape ends(whole->shape().dimensions().begin(), whole->shape().dimensions().end());
  Shape firsts(ends.size());
  firsts[axis] = first;
  ends[axis] = end;
  return xla::MakeSliceHlo(whole, firsts, ends, Shape(ends.size(), 1));
}

// The convolution for [first, end) of the axis.
absl::StatusOr<HloInstruction*> Piece(HloInstruction* whole, const SharedAxis& axis, int64_t first,
                                      int64_t end) {
  xla::Shape shape = whole->shape();
  const int64_t count = end - first;
  const auto per_place = [&](const HloInstruction* tensor, int64_t along) {
    return axis.groups ? tensor->shape().dimensions(along) / axis.groups : 1;
  };
  const int64_t results = per_place(whole, axis.result),
                inputs = per_place(whole->operand(0), axis.images);
  if (axis.result != kNone) shape.set_dimensions(axis.result, count * results);
  TF_ASSIGN_OR_RETURN(HloInstruction * filter, Slice(whole->mutable_operand(1), axis.filter,
                                                     first * results, end * results));
  xla::Window window = whole->window();
  if (axis.side != kNone) {
    xla::WindowDimension& side = *window.mutable_dimensions(axis.side);
    if (axis.filter != kNone) side.set_size(count);
    // The first and last place that it reads, in the images with their dilation.
    const int64_t outputs = shape.dimensions(
        whole->convolution_dimension_numbers().output_spatial_dimensions(axis.side));
    const int64_t from = first * (axis.filter != kNone ? side.window_dilation() : side.stride()) -
                         side.padding_low();
    const int64_t to =
        from + (outputs - 1) * side.stride() + (side.size() - 1) * side.window_dilation();
    // A piece that reads only padding keeps one pixel, which negative padding then drops.
    const int64_t spacing = side.base_dilation();
    const int64_t last_pixel = whole->operand(0)->shape().dimensions(axis.images) - 1;
    first = std::min(DivideUp(std::max<int64_t>(from, 0), spacing), last_pixel);
    end = std::clamp(to / spacing, first, last_pixel) + 1;
    side.set_padding_low(first * spacing - from);
    side.set_padding_high(to - (end - 1) * spacing);
  }
  TF_ASSIGN_OR_RETURN(HloInstruction * images,
                      Slice(whole->mutable_operand(0), axis.images, first * inputs, end * inputs));
  HloInstruction* piece =
      whole->AddInstruction(whole->CloneWithNewOperands(shape, {images, filter}));
  piece->set_window(window);
  if (axis.groups && whole->feature_group_count() > 1) piece->set_feature_group_count(count);
  if (axis.groups && whole->batch_group_count() > 1) piece->set_batch_group_count(count);
  return piece;
}

// In float32 or wider.
absl::StatusOr<HloInstruction*> Total(const std::vector<HloInstruction*>& parts) {
  const xla::PrimitiveType type = parts[0]->shape().element_type();
  const xla::PrimitiveType wide = type == xla::F16 || type == xla::BF16 ? xla::F32 : type;
  HloInstruction* total = xla::MakeConvertToHlo(parts[0], wide);
  for (size_t i = 1; i < parts.size(); ++i) {
    TF_ASSIGN_OR_RETURN(total, xla::MakeBinaryHlo(xla::HloOpcode::kAdd, total,
                                                  xla::MakeConvertToHlo(parts[i], wide)));
  }
  return xla::MakeConvertToHlo(total, type);
}

}  // namespace

const xla::Shape& LargestShape(const HloInstruction& convolution) {
  return std::max({&convolution, convolution.operand(0), convolution.operand(1)},
                  [](auto* a, auto* b) { return SizeOf(a) < SizeOf(b); })
      ->shape();
}

absl::StatusOr<HloInstruction*> CutConvolution(HloInstruction* convolution, int64_t limit,
                                               std::vector<HloInstruction*>& pieces) {
  const int64_t size = xla::ShapeUtil::ElementsIn(LargestShape(*convolution));
  const auto is_plain = [](const HloInstruction* x) { return x->shape().is_static() && SizeOf(x); };
  const bool cuts = size > limit && convolution->operand_count() == 2 && is_plain(convolution) &&
                    absl::c_all_of(convolution->operands(), is_plain);
  const std::optional<SharedAxis> axis = cuts ? ChooseAxis(*convolution, limit) : std::nullopt;
  if (!axis) return pieces.emplace_back(convolution);

  // Pieces are of one length, but for the last, so that XLA tunes few shapes. A side is cut into
  // few at a time, which keeps the tiles near to square.
  const int64_t length = LengthOf(*convolution, *axis);
  const int64_t fitting = std::max<int64_t>(limit / DivideUp(size, length), 1);
  const int64_t step = DivideUp(length, axis->side == kNone ? DivideUp(length, fitting) : 2);
  std::vector<HloInstruction*> parts;
  for (int64_t first = 0; first < length; first += step) {
    TF_ASSIGN_OR_RETURN(HloInstruction * piece,
                        Piece(convolution, *axis, first, std::min(first + step, length)));
    TF_ASSIGN_OR_RETURN(parts.emplace_back(), CutConvolution(piece, limit, pieces));
    if (parts.back() != piece) TF_RETURN_IF_ERROR(piece->parent()->RemoveInstruction(piece));
  }
  return axis->result == kNone ? Total(parts) : xla::MakeConcatHlo(parts, axis->result);
}

}  // namespace tf_int64
