// Resizes and their gradients. All but the bilinear resize itself run on our kernels.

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

void EachPlane(Call& call) { Cut(call).In(0, "n..c").Out(call.AllocateOutput(), "n..c").Run(); }

}  // namespace

void AddResampleRules(RuleTable& table) {
  table.For("ResizeNearestNeighbor").Plan("resample", Resize).OutputBound(ResizeBound);
  table.For("ResizeNearestNeighborGrad")
      .Plan("resample", ResizeGradient)
      .OutputBound(ResizeBound)
      .WhenEmpty(EmptyResizeGradient);
  table.For("ResizeBilinear").Plan("rows", EachPlane).OutputBound(ResizeBound);
  table.For("ResizeBilinearGrad").Plan("resample", BilinearGradient);
}

}  // namespace tf_int64::plans
