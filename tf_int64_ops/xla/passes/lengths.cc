// XLA's simplifier would fold an empty tensor into a constant, and lose a length of it that depends
// on data. This turns that pass off for a program with such a tensor.
#include "release/xla.h"
#include "xla/passes/passes.h"

namespace tf_int64::passes {

using xla::HloInstruction;

absl::Status KeepLengthsOfEmptyTensors(xla::HloModule& module) {
  // XLA takes only one of its two lists of passes.
  if (module.config().debug_options().xla_enable_hlo_passes_only_size()) return absl::OkStatus();
  for (const xla::HloComputation* computation : module.computations()) {
    for (const HloInstruction* instruction : computation->instructions()) {
      const xla::Shape& shape = instruction->shape();
      if (!xla::ShapeUtil::IsZeroElementArray(shape) || shape.is_static()) continue;
      // The simplifier's later runs come after the lengths have become values.
      release::DisablePass(module, "pre-spmd-partitioner/algsimp");
      return absl::OkStatus();
    }
  }
  return absl::OkStatus();
}

}  // namespace tf_int64::passes
