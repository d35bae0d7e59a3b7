#include "plans/copies/slice_index.h"

namespace tf_int64::plans {

std::vector<SliceTerm> SliceTerms(int rank, const Shape& begins, const Shape& ends,
                                  const Shape& steps,
                                  const std::function<int64_t(const char*)>& mask) {
  if (begins.size() != ends.size() || begins.size() != steps.size()) {
    throw InvalidArgument("begin, end and strides must be of one length");
  }
  const auto has = [&](const char* name, size_t i) { return mask(name) >> i & 1; };
  std::vector<SliceTerm> terms;
  int axis = 0;
  const auto take_whole = [&](int end) {
    while (axis < end) terms.push_back({SliceTerm::kRange, axis++});
  };
  for (size_t i = 0; i < begins.size(); ++i) {
    if (has("ellipsis_mask", i)) {
      // It takes the axes that the later indices leave.
      int end = rank;
      for (size_t later = i + 1; later < begins.size(); ++later) {
        if (!has("new_axis_mask", later)) --end;
      }
      take_whole(end);
    } else if (has("new_axis_mask", i)) {
      terms.push_back({SliceTerm::kNewAxis});
    } else if (axis >= rank || steps[i] == 0) {
      throw InvalidArgument("a slice has too many indices, or a stride of 0");
    } else if (has("shrink_axis_mask", i)) {
      terms.push_back({SliceTerm::kPosition, axis++, begins[i]});
    } else {
      terms.push_back({SliceTerm::kRange, axis++, begins[i], ends[i], steps[i]});
      if (has("begin_mask", i)) terms.back().begin.reset();
      if (has("end_mask", i)) terms.back().end.reset();
    }
  }
  take_whole(rank);
  return terms;
}

}  // namespace tf_int64::plans
