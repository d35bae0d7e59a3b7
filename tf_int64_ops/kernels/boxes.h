// Cuts a shape into boxes of bounded size. Every plan and kernel splits its work with this.
#pragma once

#include <algorithm>

#include "kernels/tensor.h"

namespace tf_int64 {

// The most elements in a piece, well clear of where 32-bit kernels fail.
constexpr int64_t kMaxPiece = int64_t{1} << 30;
// TensorFlow's kernels assume that a tensor starts on a multiple of this many bytes.
constexpr int64_t kAlignment = 64;

// A contiguous part of a row-major shape, of the same rank.
struct Box {
  Shape origin, shape;
  int64_t first;  // The flat index of `origin`.
};

// The longest step up to `most` that is a multiple of kAlignment, or else a power of two. The
// pieces of any tensor that shares the axis then tend to be aligned.
inline int64_t StepWithin(int64_t most) {
  int64_t multiple = kAlignment;
  while (multiple > most) multiple /= 2;
  return most / multiple * multiple;
}

// Calls `visit(box)` in order, with boxes of at most `limit` elements that cover `shape` once. The
// cut is along the outermost axis that allows it.
template <class Visit>
void ForEachBox(const Shape& shape, int64_t limit, Visit visit) {
  const int64_t size = Product(shape);
  if (size == 0) return;
  Box box{Shape(shape.size()), shape, 0};
  if (size <= limit) return visit(box);

  size_t cut = 0;
  while (Product(shape, cut + 1) > limit) box.shape[cut++] = 1;
  const int64_t inner = Product(shape, cut + 1);
  const int64_t step = StepWithin(limit / inner);
  const Shape strides = DenseStrides(shape, 1);
  for (; box.first < size; box.first += box.shape[cut] * inner) {
    for (size_t axis = 0; axis <= cut; ++axis) {
      box.origin[axis] = box.first / strides[axis] % shape[axis];
    }
    box.shape[cut] = std::min(step, shape[cut] - box.origin[cut]);
    visit(box);
  }
}

}  // namespace tf_int64
