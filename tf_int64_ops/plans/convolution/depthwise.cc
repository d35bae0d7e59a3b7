// Detours for depthwise convolution, around the limits of TensorFlow's own kernels.
//
// Images of up to 32 x 32 have a kernel of their own. A block of it keeps up to eight channels of a
// padded image, and their filters, in shared memory. It counts its threads in an `int`, with the
// channels rounded up to whole blocks.

#include "plans/core/cut.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

constexpr int kFilter = 1;
constexpr int64_t kSmallSide = 32, kMostChannelsInBlock = 8, kMostThreadsInBlock = 1024;

int HeightAxis(const CallSizes& call) { return ChannelsComeFirst(call) ? 2 : 1; }

bool AreSmall(const CallSizes& call, int images) {
  if (call.rank(images) != 4) return false;
  const int axis = HeightAxis(call);
  return std::max(call.dim(images, axis), call.dim(images, axis + 1)) <= kSmallSide;
}

// A piece of a convolution is small enough for this count.
bool OverflowsThreads(const CallSizes& call, int images) {
  if (call.size(images) <= call.limit() / kMostChannelsInBlock || !AreSmall(call, images) ||
      ChannelsComeFirst(call)) {
    return false;
  }
  const int64_t channels = call.dim(images, 3);
  const int64_t rounded = DivideUp(channels, kMostChannelsInBlock) * kMostChannelsInBlock;
  return call.size(images) / channels * rounded > kSafeLimit;
}

bool OverflowsTile(const CallSizes& call, int images) {
  if (call.rank(kFilter) != 4 || call.dim(kFilter, 3) != 1 || !AreSmall(call, images)) return false;
  const int axis = HeightAxis(call);
  const int64_t row_pairs = DivideUp(call.dim(images, axis), 2), width = call.dim(images, axis + 1);
  const int64_t filter_height = call.dim(kFilter, 0), filter_width = call.dim(kFilter, 1);
  if (filter_height * filter_width > row_pairs * width) return false;
  int64_t channels = kMostChannelsInBlock;
  while (channels * row_pairs * width > kMostThreadsInBlock) channels /= 2;
  const int64_t padded = (2 * row_pairs + filter_height - 1) * (width + filter_width - 1);
  const int64_t bytes = call.input_type(images) == Type::kFloat64 ? sizeof(double) : sizeof(float);
  return channels * (padded + filter_height * filter_width) * bytes > kSharedMemoryBytes;
}

// With the channels first, the general kernel has a layer of its grid for each output channel.
bool OverflowsGrid(const CallSizes& call) {
  return call.rank(2) == 4 && call.dim(2, 1) > kMaxGridHeight && ChannelsComeFirst(call);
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
  tall[HeightAxis(call)] = kSmallSide + 1;
  Cut cut(call, 2);
  cut.In(images, "n...").Out(call.AllocateOutput(), "n...").Hidden(tall, "n...");
  cut.Run([&](Piece& piece) {
    const Shape origin(in.rank());
    tall[0] = piece.size('n');
    const Tensor padded = call.Temporary(in.dtype, tall);
    FillWith(call, padded, nullptr);
    Write(call, piece.input(0), padded, origin);
    Replaced replaced = {{images, padded}};
    if (images != 0) replaced.emplace_back(0, tall);
    const Tensor result = call.RunStock(replaced, {})[0];
    Copy(call, result, {origin, piece.outputs[0].shape}, piece.outputs[0], origin);
  });
}

bool OverflowsFilterGradient(const CallSizes& call) {
  return OverflowsGrid(call) || OverflowsThreads(call, 0);
}

void FilterGradientByChannels(Call& call) {
  if (!OverflowsGrid(call) || call.rank(0) != 4) throw Declined();
  const Tensor gradient = call.input(2), out = call.AllocateOutput();
  const int64_t channels = out.shape.at(2), multiplier = out.shape.at(3);
  if (channels * multiplier != gradient.shape[1]) throw Declined();
  if (multiplier > kMaxGridHeight) {
    throw TooLarge(
        "with the channels first, its GPU kernel takes a depth multiplier of at most 65,535. Put "
        "the channels last.");
  }
  Shape by_channel = gradient.shape;
  by_channel[1] = channels;
  by_channel.insert(by_channel.begin() + 2, multiplier);
  Cut cut(call);
  cut.In(0, "nc..").In(2, gradient.View(0, by_channel), "nc...").Out(out, "..c.");
  cut.AtMost('c', kMaxGridHeight / multiplier).Run([&](Piece& piece) {
    Shape& shape = piece.input(1).shape;
    shape[2] *= shape[1];
    shape.erase(shape.begin() + 1);
    piece.inputs.emplace_back(kFilter, piece.outputs[0].shape);
    call.RunStock(piece.inputs, piece.outputs);
  });
}

}  // namespace

void AddDepthwiseRules(RuleTable& table) {
  table.For("DepthwiseConv2dNative")
      .Hazard(OverflowsSmallImageKernel<0>, With(AvoidSmallImageKernel, /*images=*/0));
  table.For("DepthwiseConv2dNativeBackpropInput")
      .Hazard(OverflowsSmallImageKernel<2>, With(AvoidSmallImageKernel, /*images=*/2));
  table.For("DepthwiseConv2dNativeBackpropFilter")
      .Hazard(OverflowsFilterGradient, FilterGradientByChannels);
}

}  // namespace tf_int64::plans
