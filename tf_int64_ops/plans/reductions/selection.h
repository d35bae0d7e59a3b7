// The part of top-k that other plans use.
#pragma once

#include "plans/core/call.h"

namespace tf_int64::plans {

// As many of a vector's largest elements as `values` holds, and their places. Of equal elements the
// earlier comes first. Declines if they are so many that their candidates are large.
void TopOfLongRow(Call& call, const Tensor& row, const Tensor& values, const Tensor& indices);

}  // namespace tf_int64::plans
