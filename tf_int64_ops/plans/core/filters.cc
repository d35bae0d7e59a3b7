#include "plans/core/filters.h"

namespace tf_int64::plans {

std::vector<FilterPart> CutFilter(const Shape& filter, int sides, int64_t image_channels,
                                  int64_t result_channels, bool by_inputs, int64_t most,
                                  int64_t whole_up_to) {
  const int in_axis = sides, out_axis = sides + 1;
  const bool is_depthwise =
      filter.size() == size_t(out_axis) || filter.at(out_axis) != result_channels;
  // Of one group.
  const int64_t inputs = is_depthwise ? 1 : filter[in_axis], groups = image_channels / inputs;
  const int64_t outputs = groups ? result_channels / groups : 0, taps = Product(filter, 0, sides);
  if (groups * inputs != image_channels || groups * outputs != result_channels ||
      taps * groups * inputs * outputs != Product(filter)) {
    throw InvalidArgument("the filter's channels do not fit those of the other tensors");
  }
  const int64_t others = by_inputs ? outputs : inputs;

  std::vector<FilterPart> parts;
  const auto add = [&](const Box& box, Channels some) {
    const Channels cut{box.first, Product(box.shape)};
    const Channels uncut{box.origin[0] * others + some.first, box.shape[0] * some.count};
    FilterPart part{{Shape(filter.size()), filter},
                    by_inputs ? cut : uncut,
                    by_inputs ? uncut : cut,
                    some.count < others,
                    some.first + some.count == others};
    const auto set = [&](int axis, Channels channels) {
      part.window.origin[axis] = channels.first;
      part.window.shape[axis] = channels.count;
    };
    const Channels in_group{box.origin[1], box.shape[1]};
    set(is_depthwise ? in_axis : out_axis, is_depthwise ? part.images : part.results);
    if (is_depthwise && outputs > 1) set(out_axis, by_inputs ? some : in_group);
    if (!is_depthwise) set(in_axis, by_inputs ? in_group : some);
    parts.push_back(part);
  };
  const Shape whole = {groups, by_inputs ? inputs : outputs};
  const int64_t step =
      taps * others > whole_up_to ? std::clamp<int64_t>(most / taps, 1, others) : others;
  if (taps * step > kSafeLimit) throw Declined();
  ForEachBox(whole, std::max<int64_t>(most / (taps * others), 1), [&](const Box& box) {
    for (int64_t first = 0; first < others; first += step) {
      add(box, {first, std::min(step, others - first)});
    }
  });
  return parts;
}

}  // namespace tf_int64::plans
