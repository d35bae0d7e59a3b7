#include "plans/signal/half_spectrum.h"

namespace tf_int64::plans {

Tensor HalfSpectrum::Columns(int64_t first, int64_t count) const {
  const Tensor block = call_.Temporary(stored_.dtype, {height_, count});
  const int64_t upper = Upper().shape[0], bytes = stored_.element_bytes;
  Copy(call_, Upper(), {{0, first}, {upper, count}}, block, {0, 0});
  const Tensor lower = block.View(upper * count, {height_ - upper, count});
  Place(call_, stored_.View(lower.shape[0] * width_ - first, {}).data, lower.shape,
        {-width_ * bytes, -bytes}, lower, {0, 0});
  MapInPieces(call_, "Conj", lower, lower);
  return block;
}

void HalfSpectrum::Store(const Tensor& block, const Shape& origin) const {
  const int64_t rows = block.shape[0], count = block.shape[1], bytes = stored_.element_bytes;
  const int64_t upper = std::clamp<int64_t>(Upper().shape[0] - origin[0], 0, rows);
  if (upper) Write(call_, block.View(0, {upper, count}), Upper(), origin);
  if (upper == rows) return;
  const Tensor lower = block.View(upper * count, {rows - upper, count});
  MapInPieces(call_, "Conj", lower, lower);
  // The last point is the mirror image of the second.
  Place(call_, lower.View(lower.size() - 1, {}).data, lower.shape, {-count * bytes, -bytes},
        stored_.View(1, {height_ / 2, width_}),
        {height_ - origin[0] - rows, width_ - origin[1] - count});
}

}  // namespace tf_int64::plans
