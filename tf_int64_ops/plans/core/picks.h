// For ops whose outputs are as long as the data makes them.
#pragma once

#include "plans/core/call.h"

namespace tf_int64::plans {

// Runs `pick` on each box of `shape`, and lays its results one after the other by their first axis,
// as the op's first outputs.
void JoinPicks(Call& call, const Shape& shape, int64_t limit,
               const std::function<Tensors(const Box&)>& pick);

}  // namespace tf_int64::plans
