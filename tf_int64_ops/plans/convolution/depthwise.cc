// Detours for depthwise convolution, around the limits of TensorFlow's own kernels.
//
// Images of up to 32 x 32 have a kernel of their own. A block of it keeps up to eight channels of a
// padded image, and their filters, in shared memory. It counts its threads in an `int`, with the
// channels rounded up to whole blocks.

#include "plans/convolution/inputs.h"
#include "plans/core/cut.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

constexpr int64_t kSmallSide = 32, kMostChannelsInBlock = 8, kMostThreadsInBlock = 1024;

bool AreSmall(const CallSizes& call, int images) {
  if (call.rank(images) != 4) return false;
  const int axis = FirstSideAxis(call);
  return std::max(call.dim(images, axis), call.dim(images, axis + 1)) <= kSmallSide;
}

// A piece of a convolution is small enough for this count.
bool OverflowsThreads(const CallSizes& call, int images) {
  if (call.size(images) <= call.limit() / kMostChannelsInBlock || !AreSmall(call, images) ||
      ChannelsComeFirst(call)) {
    return false;
  }
  const int64_t channels = call.dim(images, nhwc::kChannels);
  const int64_t rounded = DivideUp(channels, kMostChannelsInBlock) * kMostChannelsInBlock;
  return call.size(images) / channels * rounded > kSafeLimit;
}

// Whether a block needs more shared memory than it may have. It has a thread for each channel,
// column and pair of rows, and takes fewer channels until those fit. The kernel is not used with a
// depth multiplier, or if the filter has more taps than a channel has threads.
bool OverflowsTile(const CallSizes& call, int images) {
  using conv::kFilter;
  if (call.rank(kFilter) != 4 || call.dim(kFilter, hwio::kOutChannels) != 1 ||
      !AreSmall(call, images)) {
    return false;
  }
  const int axis = FirstSideAxis(call);
  const int64_t row_pairs = DivideUp(call.dim(images, axis), 2), width = call.dim(images, axis + 1);
  const int64_t filter_height = call.dim(kFilter, hwio::kHeight);
  const int64_t filter_width = call.dim(kFilter, hwio::kWidth);
  if (filter_height * filter_width > row_pairs * width) return false;
  int64_t channels = kMostChannelsInBlock;
  while (channels * row_pairs * width > kMostThreadsInBlock) channels /= 2;
  const int64_t padded = (2 * row_pairs + filter_height - 1) * (width + filter_width - 1);
  const int64_t bytes = call.input_type(images) == Type::kFloat64 ? sizeof(double) : sizeof(float);
  return channels * (padded + filter_height * filter_width) * bytes > kSharedMemoryBytes;
}

// With the channels first, the general kernel has a layer of its grid for each output channel.
bool OverflowsGrid(const CallSizes& call) {
  using namespace conv_backprop_filter;
  return call.rank(kOutBackprop) == 4 && call.dim(kOutBackprop, nchw::kChannels) > kMaxGridHeight &&
         ChannelsComeFirst(call);
}

// `kImages` is the input that has the batch.
template <int kImages>
bool OverflowsSmallImageKernel(const CallSizes& call) {
  return OverflowsTile(call, kImages) || OverflowsThreads(call, kImages);
}

// That kernel keeps an image's size. Rows of zeros below it change no result, and make it too tall.
void AvoidSmallImageKernel(Call& call, int images) {
  const Tensor in = call.input(images);
  if (!OverflowsTile(call, images) || in.shape != call.output_shape()) throw Declined();
  Shape tall = in.shape;
  tall[FirstSideAxis(call)] = kSmallSide + 1;
  Cut cut(call, /*spread=*/2);
  cut.In(images, "n...").Out(call.AllocateOutput(), "n...").Hidden(tall, "n...");
  cut.Run([&](Piece& piece) {
    const Shape origin(in.rank());
    tall[nhwc::kBatch] = piece.size('n');
    const Tensor padded = call.Temporary(in.dtype, tall);
    FillWith(call, padded, nullptr);
    Write(call, piece.input(images), padded, origin);
    Replaced replaced = {{images, padded}};
    if (images != conv::kInput) replaced.emplace_back(conv_backprop_input::kInputSizes, tall);
    const Tensor result = call.RunStock(replaced, {})[0];
    Copy(call, result, {origin, piece.outputs[0].shape}, piece.outputs[0], origin);
  });
}

bool OverflowsFilterGradient(const CallSizes& call) {
  return OverflowsGrid(call) || OverflowsThreads(call, conv_backprop_filter::kInput);
}

void FilterGradientByChannels(Call& call) {
  using namespace conv_backprop_filter;
  if (!OverflowsGrid(call) || call.rank(kInput) != 4) throw Declined();
  const Tensor gradient = call.input(kOutBackprop), out = call.AllocateOutput();
  const int64_t channels = out.shape.at(hwio::kInChannels);
  const int64_t multiplier = out.shape.at(hwio::kOutChannels);
  if (channels * multiplier != gradient.shape[nchw::kChannels]) throw Declined();
  if (multiplier > kMaxGridHeight) {
    throw TooLarge(
        "with the channels first, its GPU kernel takes a depth multiplier of at most 65,535. Put "
        "the channels last.");
  }
  // The gradient is cut as [batch, channels, multiplier, height, width], and each piece joined
  // again.
  constexpr int kMultiplier = nchw::kChannels + 1;
  Shape by_channel = gradient.shape;
  by_channel[nchw::kChannels] = channels;
  by_channel.insert(by_channel.begin() + kMultiplier, multiplier);
  Cut cut(call);
  cut.In(kInput, "nc..").In(kOutBackprop, gradient.View(0, by_channel), "nc...").Out(out, "..c.");
  cut.AtMost('c', kMaxGridHeight / multiplier).Run([&](Piece& piece) {
    Shape& shape = piece.input(kOutBackprop).shape;
    shape[kMultiplier] *= shape[nchw::kChannels];
    shape.erase(shape.begin() + nchw::kChannels);
    piece.inputs.emplace_back(kFilterSizes, piece.outputs[0].shape);
    call.RunStock(piece.inputs, piece.outputs);
  });
}

}  // namespace

void AddDepthwiseRules(RuleTable& table) {
  table.For("DepthwiseConv2dNative")
      .Hazard(OverflowsSmallImageKernel<conv::kInput>, With(AvoidSmallImageKernel, conv::kInput));
  table.For("DepthwiseConv2dNativeBackpropInput")
      .Hazard(OverflowsSmallImageKernel<conv_backprop_input::kOutBackprop>,
              With(AvoidSmallImageKernel, conv_backprop_input::kOutBackprop));
  table.For("DepthwiseConv2dNativeBackpropFilter")
      .Hazard(OverflowsFilterGradient, FilterGradientByChannels);
}

}  // namespace tf_int64::plans
