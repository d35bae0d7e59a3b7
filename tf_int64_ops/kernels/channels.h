// Sums and affine maps for each channel of [outer, channels, inner], as batch normalization needs.
#pragma once

#include "kernels/queue.h"

namespace tf_int64 {

// The arrays are like `x`, which is of 32 bits or fewer; all but `x` may be null. Below, d is `x`
// less its channel's mean, and g is the gradient, or 0 where `activated` is not positive.
struct ChannelInputs {
  Tensor x;
  const char *gradient = nullptr, *activated = nullptr, *addend = nullptr;
  const char* mean = nullptr;  // Like all that is given for each channel: float32 on the device.
};

// Writes float32 [2, channels]: the sums of g and g * d or, without a gradient, of d and d * d.
void ChannelSums(Queue& queue, const ChannelInputs& in, const Tensor& out);

// gradient_factor * g + deviation_factor * d + constant + addend. A null factor leaves its term
// out.
struct ChannelFormula {
  const char *gradient_factor, *deviation_factor, *constant;
  bool rectifies;
};
// Also writes g to `gradient_out`, unless that is null.
void ChannelMap(Queue& queue, const ChannelInputs& in, const ChannelFormula& formula, char* out,
                char* gradient_out);

}  // namespace tf_int64
