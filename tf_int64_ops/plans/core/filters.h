// Cuts a large filter along its channels.
#pragma once

#include "plans/core/parts.h"

namespace tf_int64::plans {

struct Channels {
  int64_t first, count;
};

// A block of a filter, with the channels of the images and of the results that it joins.
struct FilterPart {
  Window window;
  Channels images, results;
  // A channel that is large by itself is the sum of its parts, which follow each other.
  bool is_term = false, is_last_term = false;
};

// A filter's last axes are its input and output channels. A depthwise one has the images' channels
// and their multiplier there, and a dilation's has the channels alone.
//
// A part has whole groups, or else some of one group's output channels; with `by_inputs`, some of
// its input channels. One channel's part that is above `whole_up_to` is cut along the other
// channels too. Declines if a part stays large.
std::vector<FilterPart> CutFilter(const Shape& filter, int sides, int64_t image_channels,
                                  int64_t result_channels, bool by_inputs, int64_t most,
                                  int64_t whole_up_to);

}  // namespace tf_int64::plans
