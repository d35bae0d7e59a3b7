// Pooling, with its gradients.

#include "kernels/indexed.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"
#include "plans/core/windows.h"

namespace tf_int64::plans {
namespace {

// The images, which an average's gradient does not get, come first in any pooling op.
namespace pool {
enum Input { kInput };
}

namespace avg_pool_grad {
enum Input { kOrigInputShape, kGrad };
}

// `kImages` is an input that has the batch and the channels.
template <int kImages>
bool ExceedsCudnn(const CallSizes& call) {
  const int rank = call.rank(kImages);
  if (rank < 4 || call.size(kImages) <= kMaxCudnnBatch) return false;
  const int64_t channels = call.dim(kImages, ChannelAxis(call, rank));
  return call.dim(kImages, nhwc::kBatch) > kMaxCudnnBatch || channels > kMaxCudnnChannels;
}

// Maxima of images whose channels come last have no such limits, unless they are asked for a
// deterministic gradient. The stock kernel puts a volume's channels first.
bool MaximaExceedCudnn(const CallSizes& call) {
  return ExceedsCudnn<pool::kInput>(call) &&
         (call.rank(pool::kInput) == 5 || ChannelsComeFirst(call) || call.deterministic());
}

// Indices count through one sample, or through the whole batch.
bool CountsBatch(const Call& call) { return call.flag("include_batch_in_index"); }

// Turns indices into a tile of `images` into those into all of them. A window without a maximum
// has -1, and keeps that.
void MoveIndices(Call& call, const Tensor& indices, const Shape& images, Window tile) {
  if (!CountsBatch(call)) tile.origin[nhwc::kBatch] = 0;
  const auto number = [&](int64_t value) { return Scalar(call, Type::kInt64, value); };
  const int64_t first = Dot(tile.origin, DenseStrides(images, 1));
  const int64_t row = Product(tile.shape, nhwc::kWidth), rest = Product(images, nhwc::kWidth) - row;
  if (!first && !rest) return;
  const Tensor moved = Apply(call, "AddV2", {indices, number(first)});
  if (rest) {
    const Tensor rows = Apply(call, "FloorDiv", {indices, number(row)});
    Apply(call, "AddV2", {moved, Apply(call, "Mul", {rows, number(rest)}, rows)}, moved);
  }
  Apply(call, "SelectV2", {Apply(call, "Less", {indices, number(0)}), indices, moved}, indices);
}

void PoolWithIndices(Call& call) {
  enum { kMaxima, kIndices };
  const Tensor in = call.input(pool::kInput);
  const Tensors outs = {call.AllocateOutput(kMaxima), call.AllocateOutput(kIndices)};
  if (!outs[kMaxima].size()) return;
  constexpr int64_t kSpread = 4;  // For the indices, which are int64.
  ForEachTile(call, {{Role::kImages}, Role::kResults}, kSpread,
              [&](const Tiling& images, const Tiling& results) {
                const Tensors parts = {results.Room(call, outs[kMaxima]),
                                       results.Room(call, outs[kIndices])};
                call.RunStock({{pool::kInput, Read(call, in, images.whole)}}, parts);
                MoveIndices(call, parts[kIndices], in.shape, images.whole);
                for (int i : {kMaxima, kIndices}) results.Keep(call, parts[i], outs[i]);
              });
}

// The gradient adds each result's to the place that its index names, and the gradient of that
// reads from there.
void ByIndices(Call& call, Role output) {
  enum { kInput, kGrad, kArgmax };
  const Role given = output == Role::kImages ? Role::kResults : Role::kImages;
  CheckWindows(call, {{Role::kImages, given, Role::kResults}, output});
  const Tensor indices = call.input(kArgmax), out = call.AllocateOutput();
  if (!indices.size()) return FillWith(call, out, nullptr);
  const int64_t batch = CountsBatch(call) ? 1 : indices.shape[nhwc::kBatch];
  const Lookup lookup{batch, /*outer=*/1, /*entries=*/indices.size() / batch,
                      /*bounds=*/{call.size(kInput) / batch}};
  if (output == Role::kResults)
    return Gather(call.queue(), call.input(kGrad), indices, lookup, out);
  FillWith(call, out, nullptr);
  Scatter(call.queue(), out, indices, lookup, call.input(kGrad), Combine::kAdd);
}

void EmptyMaxPool(Call& call) {
  if (!Product(call.output_shape())) throw Declined();
  throw InvalidArgument("the images are empty, and only their padding is not");
}

}  // namespace

void AddPoolingRules(RuleTable& table) {
  constexpr Role kImages = Role::kImages, kResults = Role::kResults;
  constexpr Role kSizes = Role::kWindowSizes, kStrides = Role::kStrides;
  constexpr WindowLimits kOfCudnn{kMaxCudnnBatch, kMaxCudnnChannels};
  const auto cut = [&](std::string_view ops, const WindowedOp& op) {
    return table.For(ops).Plan("halo", With(CutWindows, op));
  };
  const auto cut_gradient = [&](std::string_view ops, const WindowedOp& op, int tensors) {
    return cut(ops, op).WhenEmpty(With(EmptyWindowsGradient, op), tensors);
  };

  cut("MaxPool MaxPool3D", {{kImages}, kResults, kOfCudnn});
  cut("MaxPoolV2", {{kImages, kSizes, kStrides}, kResults, kOfCudnn});
  cut_gradient("MaxPool3DGrad MaxPoolGrad", {{kImages, kResults, kResults}, kImages, kOfCudnn},
               /*tensors=*/3);
  cut_gradient("MaxPoolGradV2",
               {{kImages, kResults, kResults, kSizes, kStrides}, kImages, kOfCudnn}, /*tensors=*/3);
  table.For("MaxPool MaxPool3D MaxPool3DGrad MaxPoolGrad MaxPoolGradV2 MaxPoolV2")
      .Hazard(MaximaExceedCudnn);
  table.For("MaxPool").WhenEmpty(EmptyMaxPool);
  cut("MaxPool3DGradGrad MaxPoolGradGrad", {{kImages, kResults, kImages}, kResults});
  cut("MaxPoolGradGradV2", {{kImages, kResults, kImages, kSizes, kStrides}, kResults});
  table.For("MaxPoolWithArgmax").Plan("halo", PoolWithIndices);
  table.For("MaxPoolGradWithArgmax").Plan("scatter", With(ByIndices, kImages));
  table.For("MaxPoolGradGradWithArgmax").Plan("gather", With(ByIndices, kResults));

  cut("AvgPool AvgPool3D", {{kImages}, kResults, kOfCudnn}).Hazard(ExceedsCudnn<pool::kInput>);
  cut_gradient("AvgPool3DGrad AvgPoolGrad", {{Role::kImagesShape, kResults}, kImages, kOfCudnn},
               /*tensors=*/2)
      .Hazard(ExceedsCudnn<avg_pool_grad::kGrad>);
}

}  // namespace tf_int64::plans
