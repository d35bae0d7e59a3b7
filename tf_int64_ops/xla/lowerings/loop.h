// A loop over the pieces of a compiled op. XLA compiles and tunes one piece, holds the temporaries
// of one at a time, and writes each into its place in the whole result.
#pragma once

#include "xla/lowerings/stock.h"

namespace tf_int64 {

constexpr int kWhole = -1;

struct LoopInput {
  xla::XlaOp value;
  int axis;  // Or kWhole, for one that each piece takes as it is.
};

struct Loop {
  int64_t length, step;  // Along the axis that is cut. The last two pieces may overlap.
  int result_axis;

  xla::Shape ShapeOfPiece(const LoopInput& input) const;
  // `piece` returns a tuple. A result of it that lacks the axis is the last piece's.
  std::vector<xla::XlaOp> Run(const xla::XlaComputation& piece,
                              const std::vector<LoopInput>& inputs) const;
};

}  // namespace tf_int64
