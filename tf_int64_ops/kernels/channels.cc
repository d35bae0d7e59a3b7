#include "kernels/channels.h"

#include "kernels/axes.h"
#include "kernels/sum.h"

namespace tf_int64 {
namespace {

using device::Divisor;

// Enough threads to fill an A100 or an H100, if each then has this many terms.
constexpr int64_t kBusyThreads = 1 << 18, kMinTermsPerThread = 64;

template <class Byte>
Byte* Part(Byte* array, const ChannelInputs& in, const Box& box) {
  return array ? array + box.first * in.x.element_bytes : nullptr;
}

const float* Channels(const char* values, const Box& box) {
  return values ? reinterpret_cast<const float*>(values) + box.origin[1] : nullptr;
}

device::ChannelArguments ArgumentsOf(const ChannelInputs& in, const Box& box) {
  device::ChannelArguments a{};
  a.x = Part(in.x.data, in, box), a.gradient = Part(in.gradient, in, box);
  a.activated = Part(in.activated, in, box), a.addend = Part(in.addend, in, box);
  a.mean = Channels(in.mean, box);
  a.channels = Divisor::Of(box.shape[1]), a.inner = Divisor::Of(box.shape[2]);
  return a;
}

}  // namespace

void ChannelSums(Queue& queue, const ChannelInputs& in, const Tensor& out) {
  const int64_t channels = in.x.shape[1], terms = in.x.size() / channels;
  const int64_t lanes =
      std::max<int64_t>(std::min(kBusyThreads / channels, terms / kMinTermsPerThread), 1);
  Tensor partial = out.View(0, {lanes, 2 * channels});
  partial.data = queue.Scratch(partial.bytes());
  queue.FillBytes(partial.data, 0, partial.bytes());
  ForEachBox(in.x.shape, queue.piece(), [&](const Box& box) {
    device::ChannelArguments a = ArgumentsOf(in, box);
    a.count = box.shape[0] * box.shape[2];
    a.sums = reinterpret_cast<float*>(partial.data) + box.origin[1];
    a.lanes = Divisor::Of(lanes), a.all_channels = channels;
    queue.Launch("channels", "channel_sums_" + TypeName(in.x.dtype),
                 DivideUp(box.shape[1] * lanes, device::kBlockThreads), &a);
  });
  Sum(queue, partial, {true, false}, out);
}

void ChannelMap(Queue& queue, const ChannelInputs& in, const ChannelFormula& formula, char* out,
                char* gradient_out) {
  ForEachBox(in.x.shape, queue.piece(), [&](const Box& box) {
    device::ChannelArguments a = ArgumentsOf(in, box);
    a.count = Product(box.shape);
    a.of_g = Channels(formula.of_g, box), a.of_d = Channels(formula.of_d, box);
    a.constant = Channels(formula.constant, box), a.rectifies = formula.rectifies;
    a.out = Part(out, in, box), a.gradient_out = Part(gradient_out, in, box);
    queue.NotePiece(Part(out, in, box));
    queue.Launch("channels", "channel_map_" + TypeName(in.x.dtype),
                 DivideUp(a.count, device::kBlockThreads), &a);
  });
}

}  // namespace tf_int64
