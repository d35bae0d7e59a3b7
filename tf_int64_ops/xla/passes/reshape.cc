// A reshape of a tensor whose length depends on data, such as a masked one. TensorFlow and XLA both
// find the new length from the int32 product of the sides that are regrouped.
#include "runtime/settings.h"
#include "xla/passes/lengths.h"
#include "xla/util.h"

namespace tf_int64::passes {

using xla::HloInstruction;
using xla::HloOpcode;

namespace {

Shape SidesOf(const xla::Shape& shape) {
  return Shape(shape.dimensions().begin(), shape.dimensions().end());
}

Shape DynamicAxes(const xla::Shape& shape) {
  Shape axes;
  for (size_t axis = 0; axis < shape.dimensions().size(); ++axis) {
    if (shape.is_dynamic_dimension(axis)) axes.push_back(axis);
  }
  return axes;
}

// The most elements of any run of axes that is regrouped and has a length that depends on data.
int64_t LargestDynamicRun(const xla::Shape& from, const xla::Shape& to) {
  const auto starts = xla::CommonFactors(from.dimensions(), to.dimensions());
  int64_t largest = 0;
  for (int64_t axis : DynamicAxes(from)) {
    const auto next = absl::c_find_if(starts, [&](auto start) { return start.first > axis; });
    largest = std::max(largest, Product(SidesOf(from), next[-1].first, next->first));
  }
  return largest;
}

absl::Status CorrectIfLarge(HloInstruction* reshape) {
  if (reshape->opcode() != HloOpcode::kReshape && reshape->opcode() != HloOpcode::kDynamicReshape) {
    return absl::OkStatus();
  }
  HloInstruction* x = reshape->mutable_operand(0);
  const xla::Shape &from = x->shape(), &to = reshape->shape();
  if (from.is_static() || xla::ShapeUtil::ElementsIn(from) <= Lowered(kStockLimit)) {
    return absl::OkStatus();
  }
  const int64_t run = LargestDynamicRun(from, to);
  if (run <= Lowered(kStockLimit)) return absl::OkStatus();
  const Shape old_axes = DynamicAxes(from), new_axes = DynamicAxes(to);
  // Only then do the elements keep their places in the longest tensor.
  const bool stays_in_place =
      old_axes.size() == 1 && new_axes.size() == 1 &&
      Product(SidesOf(from), 0, old_axes[0]) == Product(SidesOf(to), 0, new_axes[0]);
  if (!stays_in_place) {
    if (run <= kStockLimit) return absl::OkStatus();
    return Refuse(*reshape, from, "counts in int32 the elements that it must move for this reshape",
                  "Put the axis whose length depends on data first, or turn jit_compile off");
  }
  const auto row = [&](const xla::Shape& shape, int64_t axis) {
    return xla::MakeR0ConstantHlo<int64_t>(x->parent(), Product(SidesOf(shape), axis + 1));
  };
  HloInstruction* length = xla::MakeConvertToHlo(LengthAlong(x, old_axes[0]), xla::S64);
  TF_ASSIGN_OR_RETURN(length,
                      xla::MakeBinaryHlo(HloOpcode::kMultiply, length, row(from, old_axes[0])));
  TF_ASSIGN_OR_RETURN(length, xla::MakeBinaryHlo(HloOpcode::kDivide, length, row(to, new_axes[0])));
  HloInstruction* longest = reshape->AddInstruction(HloInstruction::CreateReshape(
      xla::ShapeUtil::MakeStaticShape(to), AtLongest(x, old_axes[0])));
  Record({OpOf(*reshape), "pass", {}, Text(from) + " under XLA"});
  return reshape->parent()->ReplaceWithNewInstruction(
      reshape, HloInstruction::CreateSetDimensionSize(
                   to, longest, xla::MakeConvertToHlo(length, xla::S32), new_axes[0]));
}

}  // namespace

absl::Status CorrectDynamicReshapes(xla::HloModule& module) {
  return ForEachInstruction(module, CorrectIfLarge);
}

}  // namespace tf_int64::passes
