// Rewrites of a whole program. One that mends a lowering by TensorFlow fails if it meets the op and
// does not find the instructions that it knows.
#pragma once

#include "absl/functional/function_ref.h"
#include "xla/hlo/ir/hlo_module.h"

namespace tf_int64::passes {

absl::Status RunBeforeXla(xla::HloModule& module);
// These mend instructions that XLA's own passes make.
absl::Status RunAfterXla(xla::HloModule& module);

// In the order in which they run, before XLA's.
absl::Status ZeroEmptyBatchNormGradients(xla::HloModule& module);
absl::Status RefuseNarrowCounts(xla::HloModule& module);
absl::Status CorrectDynamicReshapes(xla::HloModule& module);
absl::Status CutConvolutions(xla::HloModule& module);
absl::Status CorrectBatchNormVariances(xla::HloModule& module);
absl::Status ExpandLargeChannels(xla::HloModule& module);
absl::Status KeepLengthsOfEmptyTensors(xla::HloModule& module);
// After them.
absl::Status SortSelectedKeys(xla::HloModule& module);
absl::Status WriteLargeDynamicResults(xla::HloModule& module);

// `visit` may replace its instruction. Those that come from an exempt op are left out.
absl::Status ForEachInstruction(xla::HloModule& module,
                                absl::FunctionRef<absl::Status(xla::HloInstruction*)> visit);

// The TensorFlow op that an instruction came from.
std::string OpOf(const xla::HloInstruction& instruction);
std::string Text(const xla::Shape& shape);

// The guard's error, unless `shape` is within its limit.
absl::Status Refuse(const xla::HloInstruction& instruction, const xla::Shape& shape,
                    std::string_view fault, std::string_view way_out);
// The error of a pass that does not know how this release of TensorFlow has lowered a large call.
absl::Status UnknownLowering(std::string_view op);

}  // namespace tf_int64::passes
