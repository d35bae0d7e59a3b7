// A real signal's spectrum is symmetric, so only its first half is stored. This reads and writes
// that half as though it were the whole, laid out as a matrix.
#pragma once

#include "plans/core/parts.h"

namespace tf_int64::plans {

// The columns up to the middle one hold every point or its mirror image. Only those may be used.
// The first of them has each point twice, and so has the last if the width is even.
class HalfSpectrum {
 public:
  HalfSpectrum(Call& call, const Tensor& stored, int64_t height, int64_t width)
      : call_(call), stored_(stored), height_(height), width_(width) {}

  // A copy of so many whole columns.
  Tensor Columns(int64_t first, int64_t count) const;
  // It overwrites `block`.
  void Store(const Tensor& block, const Shape& origin) const;

 private:
  // The rows that are stored as they are. The others are mirrored and conjugated.
  Tensor Upper() const { return stored_.View(0, {height_ - height_ / 2, width_}); }

  Call& call_;
  const Tensor stored_;
  const int64_t height_, width_;
};

}  // namespace tf_int64::plans
