// Steps for the passes that meet a side whose length depends on data.
#pragma once

#include "xla/passes/passes.h"
#include "xla/service/hlo_creation_utils.h"

namespace tf_int64::passes {

// In int32.
inline xla::HloInstruction* LengthAlong(xla::HloInstruction* x, int64_t axis) {
  return x->AddInstruction(xla::HloInstruction::CreateGetDimensionSize(
      xla::ShapeUtil::MakeScalarShape(xla::S32), x, axis));
}

// `x` with `axis` at its longest. The elements beyond its length may be anything.
inline xla::HloInstruction* AtLongest(xla::HloInstruction* x, int64_t axis) {
  xla::Shape shape = x->shape();
  shape.set_dynamic_dimension(axis, false);
  xla::HloInstruction* bound = xla::MakeR0ConstantHlo<int32_t>(x->parent(), shape.dimensions(axis));
  return x->AddInstruction(xla::HloInstruction::CreateSetDimensionSize(shape, x, bound, axis));
}

}  // namespace tf_int64::passes
