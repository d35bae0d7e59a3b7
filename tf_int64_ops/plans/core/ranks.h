// The inputs on whose rank a stock kernel and its op's shape function disagree. A plan relies on
// the shape function for its checks, and must take and reject what the kernel does.
#pragma once

#include <string_view>

#include "kernels/tensor.h"

namespace tf_int64 {

// The shape in which the shape function must see an input, which has the same number of elements.
// Throws InvalidArgument if the kernel rejects its rank.
Shape ShapeAsKernelReadsIt(std::string_view op, std::string_view input, const Shape& given);

// The `data_format` that the shape function must see. Batch norm's kernel reads from it only where
// the channels are, and takes the `rank` from its first input.
std::string LayoutAsKernelReadsIt(std::string_view op, const std::string& layout, int rank);

// The dilations for which the shape function gives the kernel's output.
Shape DilationsForShapeFunction(std::string_view op, const std::string& layout, Shape dilations);

}  // namespace tf_int64
