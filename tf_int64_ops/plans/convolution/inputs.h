// The inputs of a convolution and of its two gradients, whether depthwise or not.
#pragma once

namespace tf_int64::plans {

namespace conv {
enum Input { kInput, kFilter, kFusedArguments };
}

namespace conv_backprop_input {
enum Input { kInputSizes, kFilter, kOutBackprop };
}

namespace conv_backprop_filter {
enum Input { kInput, kFilterSizes, kOutBackprop };
}

// The axes of a filter with two sides. The last of a depthwise one is its depth multiplier.
namespace hwio {
enum { kHeight, kWidth, kInChannels, kOutChannels };
}

}  // namespace tf_int64::plans
