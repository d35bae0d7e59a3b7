// A result whose shape depends on data, such as that of `boolean_mask` or `where`, is handed back
// as its elements, packed, in a buffer with room for the most that there can be. Its sides follow
// that room as int32. XLA's kernel for this holds their offset in an int, so from 2 GiB on it
// writes them out of bounds or among the elements. Our strided copy takes its place.
#include "kernels/copy.h"
#include "release/custom_call.h"
#include "runtime/settings.h"
#include "xla/literal_util.h"
#include "xla/passes/passes.h"

namespace tf_int64::passes {

using xla::HloInstruction;

namespace {

class CopyQueue final : public Queue {
 public:
  explicit CopyQueue(driver::Handle stream) : Queue(stream, PieceSize()) {}
  char* Scratch(int64_t) override { throw std::logic_error("a copy needs no scratch memory"); }
};

// The operands are the form, the padded tensor, and each of its sides.
struct Packing {
  static constexpr char kTarget[] = "tf_int64_pack_result";
  enum { kForm, kPadded, kFirstSide };
  // The form is int64: these, and then the padded tensor's strides.
  enum { kRank, kElementBytes, kRoom, kFirstStride };

  static void Pack(Queue& queue, char* const* buffers) {
    Shape form(kFirstStride);
    queue.Download(form.data(), buffers[kForm], form.size() * sizeof(int64_t));
    Shape strides(form[kRank]);
    queue.Download(strides.data(), buffers[kForm] + kFirstStride * sizeof(int64_t),
                   strides.size() * sizeof(int64_t));
    std::vector<int32_t> sides(form[kRank]);
    for (size_t i = 0; i < sides.size(); ++i) {
      queue.Download(&sides[i], buffers[kFirstSide + i], sizeof(int32_t));
    }
    char* const result = buffers[kFirstSide + sides.size()];
    const Shape shape(sides.begin(), sides.end());
    if (Product(shape)) {
      StridedCopy(queue, buffers[kPadded], result, DenseOutput(shape, strides, form[kElementBytes]),
                  form[kElementBytes]);
    }
    queue.Upload(result + form[kRoom], sides.data(), sides.size() * sizeof(int32_t));
  }

  static absl::Status Run(release::Stream stream, char* const* buffers) {
    try {
      CopyQueue queue(stream.value());
      Pack(queue, buffers);
      return absl::OkStatus();
    } catch (const std::exception& error) {
      return absl::InternalError(error.what());
    }
  }
};

Shape FormOf(const xla::Shape& padded) {
  const int64_t rank = padded.dimensions().size();
  int64_t stride = xla::ShapeUtil::ByteSizeOfPrimitiveType(padded.element_type());
  Shape form = {rank, stride, xla::ShapeUtil::ByteSizeOf(padded)};
  form.resize(Packing::kFirstStride + rank);
  for (int64_t axis : padded.layout().minor_to_major()) {
    form[Packing::kFirstStride + axis] = stride;
    stride *= padded.dimensions(axis);
  }
  return form;
}

absl::Status ReplaceIfLarge(HloInstruction* stock) {
  if (!stock->IsCustomCall("SliceToDynamic")) return absl::OkStatus();
  const xla::Shape& padded = stock->operand(0)->shape();
  if (xla::ShapeUtil::ByteSizeOf(padded) <= Lowered(kSafeLimit)) return absl::OkStatus();
  if (absl::c_any_of(padded.dimensions(), [](int64_t side) { return side > kStockLimit; })) {
    return Refuse(*stock, padded,
                  "holds each side of a result whose shape depends on data in int32",
                  "Turn jit_compile off");
  }
  std::vector<HloInstruction*> operands = {stock->AddInstruction(
      HloInstruction::CreateConstant(xla::LiteralUtil::CreateR1<int64_t>(FormOf(padded))))};
  absl::c_copy(stock->operands(), std::back_inserter(operands));
  using Call = release::CustomCall<Packing>;
  Record({"_Retval", "strided copy", {}, Text(padded) + " under XLA"});
  return stock->parent()->ReplaceWithNewInstruction(
      stock, HloInstruction::CreateCustomCall(stock->shape(), operands, Call::Target(), "",
                                              Call::kVersion));
}

}  // namespace

absl::Status WriteLargeDynamicResults(xla::HloModule& module) {
  for (xla::HloComputation* computation : module.MakeNonfusionComputations()) {
    for (HloInstruction* instruction : computation->MakeInstructionPostOrder()) {
      TF_RETURN_IF_ERROR(ReplaceIfLarge(instruction));
    }
  }
  return absl::OkStatus();
}

}  // namespace tf_int64::passes
