// Convolution and morphological dilation, with their gradients.

#include "plans/convolution/inputs.h"
#include "plans/core/parts.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"
#include "plans/core/windows.h"

namespace tf_int64::plans {
namespace {

// An int32 convolution is a product in Eigen, whose grid has a row for each 64 pixels.
constexpr int64_t kMaxIntegerPixels = kMaxGridHeight * 64;

// The gradient also counts each pixel's patch of results in an `int`.
int64_t MostIntegerPixels(const CallSizes& call) {
  const int64_t patch = call.size(conv::kFilter) / call.dim(conv::kFilter, hwio::kInChannels);
  return std::clamp<int64_t>(kSafeLimit / patch, 1, kMaxIntegerPixels);
}

// False for the filter's gradient, which has a vector of sizes in the filter's place.
bool IsIntegerConvolution(const CallSizes& call) {
  using namespace conv;
  return call.input_count() > kFilter && call.rank(kFilter) == 4 &&
         call.input_type(kFilter) == Type::kInt32 && call.size(kFilter);
}

void Convolve(Call& call, WindowedOp op) {
  if (IsIntegerConvolution(call)) op.limits.pixels = MostIntegerPixels(call);
  CutWindows(call, op);
}

// With the channels last, which is all that these kernels take.
bool HasTooManyIntegerPixels(const CallSizes& call) {
  using namespace conv;
  if (!IsIntegerConvolution(call) || call.rank(kInput) < 4 || !call.size(kInput)) return false;
  return call.size(kInput) / call.dim(kInput, call.rank(kInput) - 1) > MostIntegerPixels(call) ||
         call.string_attribute("padding") == "EXPLICIT";
}

bool HasTooManyIntegerPixelsBackward(const CallSizes& call) {
  using namespace conv_backprop_input;
  if (!IsIntegerConvolution(call) || call.rank(kOutBackprop) != 4) return false;
  // The sizes may be just the height and the width.
  const int height = call.size(kInputSizes) == 4 ? nhwc::kHeight : 0;
  const double pixels =
      1.0 * call.integer(kInputSizes, height) * call.integer(kInputSizes, height + 1);
  return pixels * call.dim(kOutBackprop, nhwc::kBatch) > MostIntegerPixels(call);
}

// The input's size, times the filter's output channels over its input channels. Explicit padding
// can make the output larger still. The guard then stops its allocation, and the plan runs after
// all.
double ConvolutionBound(const CallSizes& call) {
  using namespace conv;
  const int rank = call.rank(kFilter);
  if (rank < 2 || call.size(kFilter) == 0) return 0;
  return static_cast<double>(call.size(kInput)) * call.dim(kFilter, rank - 1) /
         call.dim(kFilter, rank - 2);
}

void CheckOwnWindowsFit(const Call& call) {
  CheckWindowsFit(call, call.integers_attribute("strides"), call.integers_attribute("dilations"));
}

void EmptyConvolution(Call& call) {
  using namespace conv;
  const int sides = call.rank(kFilter) - 2;
  const int channels = call.rank(kInput) - 1 - (ChannelsComeFirst(call) ? sides : 0);
  if (sides < 1 || channels < 0) throw Declined();
  if (!Product(call.input(kFilter).shape, 0, sides + 1)) {
    throw InvalidArgument("the filter must not have zero elements: it has no taps");
  }
  CheckOwnWindowsFit(call);
  // With two sides, the CPU gives zeros.
  if (sides != 2 && !call.dim(kInput, channels)) {
    throw InvalidArgument("the images have no channels");
  }
  // Padding alone can give results. A fused op would have to add its bias to those.
  if (call.input_count() > kFusedArguments && Product(call.output_shape())) {
    throw InvalidArgument("the images are empty, and only their padding is not");
  }
  AllZeros(call);
}

void EmptyDepthwiseConvolution(Call& call) {
  CheckOwnWindowsFit(call);
  if (!Product(call.output_shape())) throw Declined();
  if (!call.size(conv::kFilter)) {
    throw InvalidArgument("the filter must not have zero elements: it has no taps");
  }
  AllZeros(call);  // Padding alone gives these results.
}

}  // namespace

void AddConvolutionRules(RuleTable& table) {
  const WindowedOp forward{{Role::kImages, Role::kFilter}, Role::kResults};
  table.For("Conv Conv2D Conv3D _FusedConv2D")
      .Plan("halo", With(Convolve, forward))
      .OutputBound(ConvolutionBound)
      .WhenEmpty(EmptyConvolution, /*inputs=*/2);
  table.For("DepthwiseConv2dNative")
      .Plan("halo", With(Convolve, forward))
      .WhenEmpty(EmptyDepthwiseConvolution, /*inputs=*/2);
  table.For("Conv Conv2D").Hazard(HasTooManyIntegerPixels);

  const WindowedOp of_images{{Role::kImagesShape, Role::kFilter, Role::kResults}, Role::kImages};
  table.For("Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput")
      .Plan("halo", With(Convolve, of_images))
      .OutputShapeIn<conv_backprop_input::kInputSizes>()
      .WhenEmpty(With(EmptyWindowsGradient, of_images), /*inputs=*/3);
  table.For("Conv2DBackpropInput").Hazard(HasTooManyIntegerPixelsBackward);

  const WindowedOp of_filter{{Role::kImages, Role::kFilterShape, Role::kResults}, Role::kFilter};
  table.For("Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter")
      .Plan("accumulate", With(Convolve, of_filter))
      .WhenEmpty(With(EmptyWindowsGradient, of_filter), /*inputs=*/3);

  const std::vector<Role> all = {Role::kImages, Role::kFilter, Role::kResults};
  table.For("Dilation2D").Plan("halo", With(CutWindows, forward));
  const auto gradient = [&](std::string_view name, std::string_view kind, Role output) {
    const WindowedOp op{all, output};
    table.For(name).Plan(kind, With(CutWindows, op)).WhenEmpty(With(EmptyWindowsGradient, op));
  };
  gradient("Dilation2DBackpropInput", "halo", Role::kImages);
  gradient("Dilation2DBackpropFilter", "accumulate", Role::kFilter);
}

}  // namespace tf_int64::plans
