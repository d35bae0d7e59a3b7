// Cuts an XLA convolution into smaller ones. To XLA, both gradients are convolutions too: in that
// of a filter, the batch is the channels that are summed over, and the other gradient is the
// window.
#pragma once

#include "xla/hlo/ir/hlo_instruction.h"

namespace tf_int64 {

// Of its operands and its result.
const xla::Shape& LargestShape(const xla::HloInstruction& convolution);

// Returns an instruction with the same result. Its convolutions are added to `pieces`; each has at
// most `limit` elements in a tensor, where some cut achieves that.
absl::StatusOr<xla::HloInstruction*> CutConvolution(xla::HloInstruction* convolution, int64_t limit,
                                                    std::vector<xla::HloInstruction*>& pieces);

}  // namespace tf_int64
