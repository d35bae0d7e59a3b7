// A length that depends on data, such as a masked tensor's, is lost where XLA takes a short cut
// for an empty tensor. It comes out as 0 or as its bound, also in later results that are not empty.
#pragma once

#include "plans/copies/slice_index.h"
#include "release/xla.h"

namespace tf_int64 {

// An axis's size. It has a length, at most the bound, only if that depends on data.
struct Side {
  int64_t bound;
  xla::XlaOp length = {};
};
using Sides = std::vector<Side>;

// `bound` is that of the range in stock's result.
Side Sliced(const Side& whole, const plans::SliceTerm& range, int64_t bound);

}  // namespace tf_int64
