// Resizes and their gradients. All but the bilinear resize itself run on our kernels.

#include <cmath>

#include "kernels/indexed.h"
#include "kernels/resize.h"
#include "plans/core/cut.h"
#include "plans/core/parts.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

Sampling SamplingOf(const Call& call) {
  return {call.flag("align_corners"), call.flag("half_pixel_centers")};
}

void Resize(Call& call) {
  ResizeNearest(call.queue(), call.input(0), call.AllocateOutput(), SamplingOf(call));
}

void ResizeGradient(Call& call) {
  if (!IsReal(call.input(0).dtype)) throw Declined();
  ResizeNearestGradient(call.queue(), call.input(0), call.AllocateOutput(), SamplingOf(call));
}

// The stock kernel rejects a gradient with no pixels, from which the CPU's makes zeros.
void EmptyResizeGradient(Call& call) {
  const Shape& images = call.output_shape();
  if (images[nhwc::kHeight] < 1 || images[nhwc::kWidth] < 1) throw Declined();
  AllZeros(call);
}

void BilinearGradient(Call& call) {
  const Tensor in = call.input(0);
  const Shape& original = call.output_shape();
  if (in.rank() != 4 || original.size() != 4 || in.shape[nhwc::kBatch] != original[nhwc::kBatch] ||
      in.shape[nhwc::kChannels] != original[nhwc::kChannels]) {
    throw InvalidArgument("the gradient must have the original images' batch and channels");
  }
  const Tensor out = call.AllocateOutput();
  if (!in.size() || !out.size()) return call.queue().FillBytes(out.data, 0, out.bytes());
  ResizeBilinearGradient(call.queue(), in, out, SamplingOf(call));
}

double ResizeBound(const CallSizes& call) {
  enum { kImages, kSize };
  if (call.rank(kImages) != 4) return 0;
  return call.product(kSize) * call.dim(kImages, nhwc::kBatch) * call.dim(kImages, nhwc::kChannels);
}

// The two original pixels that some resized ones lie between, and how far they are from the first.
struct Neighbours {
  Tensor before, after, shares;
};

// As the stock kernel finds them: in float32.
Neighbours NeighboursAlong(Call& call, int axis, const Box& box) {
  const auto [aligns_corners, has_centres] = SamplingOf(call);
  const int64_t original = call.dim(0, axis), resized = call.output_shape()[axis];
  const int ends = aligns_corners && resized > 1;
  const float scale = (original - ends) / static_cast<float>(resized - ends),
              centre = has_centres ? 0.5f : 0;
  Shape before, after;
  std::vector<float> shares;
  for (int64_t i = box.origin[axis]; i < box.origin[axis] + box.shape[axis]; ++i) {
    const float at = std::fma(i + centre, scale, -centre);
    before.push_back(std::clamp<int64_t>(std::floor(at), 0, original - 1));
    after.push_back(std::clamp<int64_t>(std::ceil(at), 0, original - 1));
    shares.push_back(at - std::floor(at));
  }
  Shape along(nhwc::kChannels + 1 - axis, 1);
  along[0] = box.shape[axis];
  return {Upload(call, Type::kInt64, before), Upload(call, Type::kInt64, after),
          Upload(call, Type::kFloat32, shares).View(0, along)};
}

// Gathers each result's four neighbours, and blends them as the stock kernel does.
void BilinearOfLargePlanes(Call& call) {
  using namespace nhwc;
  if (call.flag("align_corners") && call.flag("half_pixel_centers"))
    throw InvalidArgument("align_corners must be false with half_pixel_centers");
  const Tensor in = call.input(0), out = call.AllocateOutput();
  const int64_t channels = in.shape[kChannels], width = in.shape[kWidth], line = width * channels;
  constexpr int64_t kSpread = 16;
  const int64_t limit = call.queue().piece() / kSpread / DivideUp(width, out.shape[kWidth]);
  ForEachBox(out.shape, std::max(limit, channels), [&](const Box& box) {
    const Neighbours rows = NeighboursAlong(call, kHeight, box),
                     columns = NeighboursAlong(call, kWidth, box);
    const int64_t samples = box.shape[kBatch], height = box.shape[kHeight];
    const auto blend = [&](const Tensor& a, const Tensor& b, const Tensor& shares,
                           const Tensor& to) {
      return Apply(call, "AddV2", {a, Apply(call, "Mul", {Apply(call, "Sub", {b, a}), shares})},
                   to);
    };
    const auto along_rows = [&](const Tensor& which) {
      const Tensor lines = TemporaryLike(call, in.View(0, {samples * height, line}));
      Gather(call.queue(),
             in.View(box.origin[kBatch] * in.shape[kHeight] * line,
                     {samples, in.shape[kHeight], line}),
             which, {/*batch=*/1, /*outer=*/samples, height, {in.shape[kHeight]}, line, 0, line},
             lines);
      const auto pixels = [&](const Tensor& places) {
        const Tensor picked = TemporaryLike(call, in.View(0, box.shape));
        Gather(call.queue(), lines, places,
               {/*batch=*/1, samples * height, places.size(), {width}, channels, 0, channels},
               picked);
        return CastTo(call, picked, Type::kFloat32);
      };
      return blend(pixels(columns.before), pixels(columns.after), columns.shares, {});
    };
    blend(along_rows(rows.before), along_rows(rows.after), rows.shares,
          out.View(box.first, box.shape));
  });
}

void Bilinear(Call& call) {
  const auto plane = [](const Shape& images) {
    return images[nhwc::kHeight] * images[nhwc::kWidth];
  };
  const int64_t largest = std::max(plane(call.input(0).shape), plane(call.output_shape()));
  if (largest > call.limit() && call.size(0) && Product(call.output_shape()))
    return BilinearOfLargePlanes(call);
  Cut(call).In(0, "n..c").Out(call.AllocateOutput(), "n..c").Run();
}

}  // namespace

void AddResampleRules(RuleTable& table) {
  table.For("ResizeNearestNeighbor").Plan("resample", Resize).OutputBound(ResizeBound);
  table.For("ResizeNearestNeighborGrad")
      .Plan("resample", ResizeGradient)
      .OutputBound(ResizeBound)
      .WhenEmpty(EmptyResizeGradient);
  table.For("ResizeBilinear").Plan("rows", Bilinear).OutputBound(ResizeBound);
  table.For("ResizeBilinearGrad").Plan("resample", BilinearGradient);
}

}  // namespace tf_int64::plans
