// XLA hands each convolution to cuDNN whole.
#include "runtime/settings.h"
#include "xla/passes/cut_convolution.h"
#include "xla/passes/passes.h"

namespace tf_int64::passes {

using xla::HloInstruction;
using xla::HloOpcode;

namespace {

absl::Status CutIfLarge(HloInstruction* convolution) {
  if (convolution->opcode() != HloOpcode::kConvolution) return absl::OkStatus();
  // XLA may pad a convolution's channels by a third.
  if (xla::ShapeUtil::ElementsIn(LargestShape(*convolution)) <= Lowered(kHalfLimit)) {
    return absl::OkStatus();
  }
  std::vector<HloInstruction*> pieces;
  TF_ASSIGN_OR_RETURN(HloInstruction * whole,
                      CutConvolution(convolution, Lowered(kMaxWindowsPiece), pieces));
  for (const HloInstruction* piece : pieces) {
    if (xla::ShapeUtil::ElementsIn(LargestShape(*piece)) <= kStockLimit) continue;
    return Refuse(*piece, LargestShape(*piece), "can't cut this convolution for cuDNN",
                  "Use a smaller filter or static shapes, or turn jit_compile off");
  }
  if (whole == convolution) return absl::OkStatus();
  Record({OpOf(*convolution), "halo", {}, Text(LargestShape(*convolution)) + " under XLA"});
  return convolution->parent()->ReplaceInstruction(convolution, whole);
}

}  // namespace

absl::Status CutConvolutions(xla::HloModule& module) {
  return ForEachInstruction(module, CutIfLarge);
}

}  // namespace tf_int64::passes
