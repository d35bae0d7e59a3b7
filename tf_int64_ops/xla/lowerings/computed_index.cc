// `x[i]` with a computed `i`, where `x` has a long axis. Stock takes each side of its input and of
// its result as an int32 then, and may give an empty result. Its slices by constants are right, so
// this takes the computed indices first, and leaves the rest to one of those.
#include <bitset>

#include "runtime/dispatch/guard.h"
#include "xla/lowerings/large.h"

namespace tf_int64 {
namespace {

// The elements of an integer vector that are known.
std::vector<std::optional<int64_t>> KnownElements(Translation& call, int input) {
  const auto known = ValueOf(call.value_inference().AnalyzeConstant(
      xla::ConvertElementType(call.Input(input), xla::S64), xla::ValueInferenceMode::kValue));
  std::vector<std::optional<int64_t>> elements;
  for (int64_t i = 0; i < BoundsOf(call, input).num_elements(); ++i) {
    elements.push_back(known.Get<int64_t>({i}));
  }
  return elements;
}

Operand ConstantLike(Operand operand, const Shape& values) {
  tf::Tensor made(operand.type, {int64_t(values.size())});
  const int bytes = tf::DataTypeSize(operand.type);
  for (size_t i = 0; i < values.size(); ++i) {  // The low bytes come first.
    std::memcpy(static_cast<char*>(made.data()) + i * bytes, &values[i], bytes);
  }
  operand.constant = made;
  return operand;
}

}  // namespace

bool LowerComputedIndex(Translation& call, const xla::Shape& x) {
  enum { kInput, kBegin, kEnd };
  Operands operands = OperandsOf(call);
  const int terms = BoundsOf(call, kBegin).num_elements(), rank = x.dimensions().size();
  if (!HasSideAbove(x, kStockLimit) || (operands[kBegin].constant && operands[kEnd].constant) ||
      BoundsOf(call, kBegin).dims() != 1 || BoundsOf(call, kEnd) != BoundsOf(call, kBegin) ||
      terms >= 32) {
    return false;
  }
  const auto mask = [&](const char* name) {
    int64_t bits = 0;
    Require(GetNodeAttr(call.op_kernel().def(), name, &bits));
    return std::bitset<32>(bits & ((int64_t{1} << terms) - 1));
  };
  const auto is_index = mask("shrink_axis_mask"), is_ellipsis = mask("ellipsis_mask");
  const auto has_no_axis = mask("new_axis_mask") | is_ellipsis;
  const int in_ellipsis = rank - terms + has_no_axis.count();
  if (in_ellipsis < 0 || is_ellipsis.count() > 1) return false;

  const auto begins = KnownElements(call, kBegin), ends = KnownElements(call, kEnd);
  Shape begin(terms), end(terms), sizes = SizesOf(x);
  std::vector<xla::XlaOp> corner(rank, xla::Zero(call.builder(), xla::S64));
  bool can_lower = x.is_static();
  for (int term = 0, axis = 0; term < terms; ++term) {
    if (is_ellipsis[term]) axis += in_ellipsis;
    if (has_no_axis[term]) continue;
    begin[term] = begins[term].value_or(0);
    end[term] = ends[term].value_or(1);
    if (!is_index[term]) {
      can_lower &=
          (begins[term] || mask("begin_mask")[term]) && (ends[term] || mask("end_mask")[term]);
    } else if (!begins[term]) {
      const xla::XlaOp index = xla::ConvertElementType(
          xla::Reshape(xla::SliceInDim(call.Input(kBegin), term, term + 1, 1, 0), {}), xla::S64);
      const xla::XlaOp from_end = index + xla::ScalarLike(index, std::exchange(sizes[axis], 1));
      corner[axis] = xla::Select(xla::Lt(index, xla::ZerosLike(index)), from_end, index);
    }
    ++axis;
  }
  if (!can_lower) {
    // At a lowered threshold, stock is right.
    if (absl::c_all_of(x.dimensions(), [](int64_t side) { return side <= kStockLimit; }))
      return false;
    Require(absl::ResourceExhaustedError(absl::StrCat(
        "StridedSlice: ", BoundsOf(call, kInput).DebugString(), " has ",
        WithCommas(BoundsOf(call, kInput).num_elements()),
        " elements; XLA holds each side of a result whose shape depends on data in int32. Use "
        "tf.slice with a constant size, or turn jit_compile off.")));
  }
  operands[kInput] = {xla::DynamicSlice(call.Input(kInput), corner, sizes), operands[kInput].type};
  operands[kBegin] = ConstantLike(operands[kBegin], begin);
  operands[kEnd] = ConstantLike(operands[kEnd], end);
  SetOutputs(call, LowerByStock(call, call.op_kernel().def(), operands));
  return true;
}

}  // namespace tf_int64
