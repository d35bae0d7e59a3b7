#include "kernels/channels.h"

#include "kernels/axes.h"
#include "kernels/copy.h"
#include "kernels/sum.h"

namespace tf_int64 {
namespace {

using device::Divisor;

enum { kOuter, kChannels, kInner };

// A mapping thread writes this many vectors, which pays for loading their channels' factors.
constexpr int64_t kVectorsPerThread = 128;

// [outer, channels, inner], with one of the last two axes counted in vectors.
class Layout {
 public:
  Layout(const ChannelInputs& in, const ChannelFormula& formula, const char* out,
         const char* gradient_out)
      : in_(in), units(in.x.shape) {
    const int axis = units[kInner] > 1 ? kInner : kChannels, bytes = in.x.element_bytes;
    const int unit =
        CommonUnit({units[axis] * bytes, AddressOf(in.x.data), AddressOf(in.gradient),
                    AddressOf(in.activated), AddressOf(in.addend), AddressOf(out),
                    AddressOf(gradient_out), AddressOf(in.mean), AddressOf(formula.gradient_factor),
                    AddressOf(formula.deviation_factor), AddressOf(formula.constant)});
    if (unit < device::kVectorBytes) return;
    count_ = unit / bytes;
    channels_ = axis == kChannels ? count_ : 1;
    units[axis] /= count_;
  }

  template <class Byte>
  Byte* Part(Byte* array, const Box& box) const {
    return array ? array + box.first * count_ * in_.x.element_bytes : nullptr;
  }

  int64_t FirstChannel(const Box& box) const { return box.origin[kChannels] * channels_; }

  const float* Channels(const char* values, const Box& box) const {
    return values ? reinterpret_cast<const float*>(values) + FirstChannel(box) : nullptr;
  }

  device::ChannelArguments ArgumentsOf(const Box& box) const {
    device::ChannelArguments arguments{};
    arguments.x = Part(in_.x.data, box);
    arguments.gradient = Part(in_.gradient, box);
    arguments.activated = Part(in_.activated, box);
    arguments.addend = Part(in_.addend, box);
    arguments.mean = Channels(in_.mean, box);
    arguments.count = box.shape[kOuter] * box.shape[kInner];
    arguments.channels = Divisor::Of(box.shape[kChannels]);
    arguments.inner = Divisor::Of(box.shape[kInner]);
    return arguments;
  }

  void Launch(Queue& queue, const std::string& pass, device::ChannelArguments arguments,
              int64_t lanes) const {
    arguments.lanes = Divisor::Of(lanes);
    queue.Launch("channels",
                 pass + VectorName(in_.x.dtype, count_) + "x" + std::to_string(channels_),
                 DivideUp(arguments.channels.value * lanes, device::kBlockThreads), &arguments);
  }

  // A warp that reads along the inner axis is to stay within one channel, and to start on a sector.
  int64_t Lanes(int64_t wanted) const {
    const int64_t step = wanted >= device::kWarpLanes ? device::kWarpLanes : 1;
    return std::max<int64_t>(wanted / step * step, 1);
  }

  int64_t Limit(const Queue& queue) const { return std::max<int64_t>(queue.piece() / count_, 1); }

 private:
  const ChannelInputs& in_;
  int count_ = 1, channels_ = 1;

 public:
  Shape units;
};

// Where the channels come last and are not whole vectors, a few rows together are. Those count as
// one row with more channels, and the rows that are left over as one more, shorter row.
class JoinedRows {
 public:
  JoinedRows(Queue& queue, const Tensor& x) : queue_(queue), x_(x) {
    const int64_t wanted = RowsInWholeVectors(x.shape[kChannels] * x.element_bytes);
    if (x.shape[kInner] == 1 && x.shape[kOuter] >= wanted * kMinJoinedRows) count_ = wanted;
  }

  int64_t count() const { return count_; }

  // A value for each channel, for each of the joined rows.
  const char* Repeated(const char* values) const {
    if (!values || count_ == 1) return values;
    const int64_t bytes = x_.shape[kChannels] * sizeof(float);
    char* repeated = queue_.Scratch(count_ * bytes);
    StridedCopy(queue_, values, repeated, {{count_, 0, bytes}, {bytes, 1, 1}}, /*element_bytes=*/1);
    return repeated;
  }

  // Calls `visit(inputs, offset in bytes)` for the joined rows, and then for any left over.
  template <class Visit>
  void ForEachPart(ChannelInputs in, Visit visit) const {
    const int64_t channels = x_.shape[kChannels], rest = x_.shape[kOuter] % count_;
    in.mean = Repeated(in.mean);
    in.x.shape = {x_.shape[kOuter] / count_, count_ * channels, x_.shape[kInner]};
    visit(in, 0);
    if (!rest) return;
    const int64_t offset = in.x.bytes();
    in.x = x_.View(in.x.size(), {1, rest * channels, 1});
    for (const char** array : {&in.gradient, &in.activated, &in.addend}) {
      if (*array) *array += offset;
    }
    visit(in, offset);
  }

 private:
  Queue& queue_;
  const Tensor& x_;
  int64_t count_ = 1;
};

}  // namespace

void ChannelSums(Queue& queue, const ChannelInputs& whole, const Tensor& out) {
  const JoinedRows joined(queue, whole.x);
  Tensor partial = out.View(0, {0, 2, joined.count(), whole.x.shape[kChannels]});
  int64_t& lanes = partial.shape.front();  // Each lane has sums of its own.
  joined.ForEachPart(whole, [&](const ChannelInputs& in, int64_t offset) {
    const Layout layout(in, /*formula=*/{}, /*out=*/nullptr, /*gradient_out=*/nullptr);
    const Shape& units = layout.units;
    if (offset == 0) {
      lanes = layout.Lanes(std::min(device::kBusyThreads / units[kChannels],
                                    units[kOuter] * units[kInner] / kMinTermsPerThread));
      partial.data = queue.Scratch(partial.bytes());
      queue.FillBytes(partial.data, 0, partial.bytes());
    }
    ForEachBox(units, layout.Limit(queue), [&](const Box& box) {
      device::ChannelArguments arguments = layout.ArgumentsOf(box);
      arguments.sums = reinterpret_cast<float*>(partial.data) + layout.FirstChannel(box);
      arguments.all_channels = Product(partial.shape, 2);
      layout.Launch(queue, "channel_sums_", arguments, offset ? 1 : lanes);
    });
  });
  Sum(queue, partial, /*summed=*/{true, false, true, false}, out);
}

void ChannelMap(Queue& queue, const ChannelInputs& whole, const ChannelFormula& given, char* out,
                char* gradient_out) {
  const JoinedRows joined(queue, whole.x);
  const ChannelFormula formula{joined.Repeated(given.gradient_factor),
                               joined.Repeated(given.deviation_factor),
                               joined.Repeated(given.constant), given.rectifies};
  joined.ForEachPart(whole, [&](const ChannelInputs& in, int64_t offset) {
    char *results = out + offset, *gradients = gradient_out ? gradient_out + offset : nullptr;
    const Layout layout(in, formula, results, gradients);
    ForEachBox(layout.units, layout.Limit(queue), [&](const Box& box) {
      device::ChannelArguments arguments = layout.ArgumentsOf(box);
      arguments.gradient_factor = layout.Channels(formula.gradient_factor, box);
      arguments.deviation_factor = layout.Channels(formula.deviation_factor, box);
      arguments.constant = layout.Channels(formula.constant, box);
      arguments.rectifies = formula.rectifies;
      arguments.out = layout.Part(results, box);
      arguments.gradient_out = layout.Part(gradients, box);
      queue.NotePiece(layout.Part(results, box));
      layout.Launch(queue, "channel_map_", arguments,
                    layout.Lanes(DivideUp(arguments.count, kVectorsPerThread)));
    });
  });
}

}  // namespace tf_int64
