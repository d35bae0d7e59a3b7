// From TensorFlow 2.22, XLA packs each number and its position into a 64-bit key, and has RAFT
// select the largest keys. RAFT's radix selection then sorts them by only their low 32 bits, so the
// results are the right ones in the order of their positions. That is so at any size.
#include "xla/passes/passes.h"

namespace tf_int64::passes {

using xla::HloInstruction;

namespace {

// Up to this k, XLA chooses one of RAFT's warp sorts, which compare whole keys.
constexpr int64_t kMostForWarps = 128;

// Of a sort of keys and positions. No two keys of a row are equal.
xla::HloComputation* GreaterKey(xla::HloModule& module) {
  xla::HloComputation::Builder builder("greater_key");
  std::vector<HloInstruction*> sides;
  for (xla::PrimitiveType type : {xla::U64, xla::U64, xla::S32, xla::S32}) {
    sides.push_back(builder.AddInstruction(HloInstruction::CreateParameter(
        sides.size(), xla::ShapeUtil::MakeScalarShape(type), absl::StrCat("side", sides.size()))));
  }
  builder.AddInstruction(HloInstruction::CreateCompare(xla::ShapeUtil::MakeScalarShape(xla::PRED),
                                                       sides[0], sides[1],
                                                       xla::ComparisonDirection::kGt));
  return module.AddComputationAndUnifyNamesAndIds(builder.Build(), /*is_entry=*/false);
}

absl::Status SortIfByRadix(HloInstruction* selection) {
  if (!selection->IsCustomCall("__gpu$TopK")) return absl::OkStatus();
  const xla::Shape& keys = selection->shape().tuple_shapes(0);
  if (keys.element_type() != xla::U64 || keys.dimensions().back() <= kMostForWarps) {
    return absl::OkStatus();
  }
  if (selection->shape().tuple_shapes().size() != 2) return UnknownLowering("TopKV2");
  const std::vector<HloInstruction*> users(selection->users().begin(), selection->users().end());
  const auto result = [&](int i) {
    return selection->AddInstruction(HloInstruction::CreateGetTupleElement(selection, i));
  };
  HloInstruction* sorted = selection->AddInstruction(HloInstruction::CreateSort(
      selection->shape(), keys.dimensions().size() - 1, {result(0), result(1)},
      GreaterKey(*selection->GetModule()), /*is_stable=*/false));
  return selection->ReplaceUsesWith(users, sorted);
}

}  // namespace

absl::Status SortSelectedKeys(xla::HloModule& module) {
  return ForEachInstruction(module, SortIfByRadix);
}

}  // namespace tf_int64::passes
