// A StridedSlice's index expression, which is in three lists and five bit masks.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "plans/core/call.h"

namespace tf_int64::plans {

// What becomes of one of the input's axes, or a new axis.
struct SliceTerm {
  enum Kind { kRange, kPosition, kNewAxis } kind = kRange;
  int axis = 0;
  // As given, so they may be negative or out of range. A position has only `begin`.
  std::optional<int64_t> begin = {}, end = {};
  int64_t step = 1;
};

// In order, with a whole range for each axis that an ellipsis stands for or that no index reaches.
std::vector<SliceTerm> SliceTerms(int rank, const Shape& begins, const Shape& ends,
                                  const Shape& steps,
                                  const std::function<int64_t(const char*)>& mask);

}  // namespace tf_int64::plans
