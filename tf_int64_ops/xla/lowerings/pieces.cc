#include "xla/lowerings/pieces.h"

#include "xla/lowerings/loop.h"

namespace tf_int64 {
namespace {

// A solver's lowering holds several copies of its matrices, and igamma's over a dozen.
constexpr int64_t kLoweringSpread = 32;

// Empty if the inputs have none, or don't broadcast.
Shape BatchOf(const CallSizes& call, int whole_axes) {
  Shape reversed;
  for (int i = 0; i < call.input_count(); ++i) {
    const int rank = call.rank(i) - whole_axes;
    reversed.resize(std::max<int>(reversed.size(), rank), 1);
    for (int back = 0; back < rank; ++back) {
      const int64_t side = call.dim(i, rank - 1 - back);
      if (side != 1 && reversed[back] != 1 && side != reversed[back]) return {};
      if (side != 1) reversed[back] = side;
    }
  }
  return {reversed.rbegin(), reversed.rend()};
}

bool HasStaticInputs(Translation& call) {
  for (int i = 0; i < call.num_inputs(); ++i) {
    if (!ShapeOf(call.Input(i)).is_static()) return false;
  }
  return true;
}

// `axes` has each input's axis that is cut, or kWhole. The whole call has `load` elements.
void LoopOverStock(Translation& call, const std::vector<int>& axes, int result_axis, int64_t length,
                   double load) {
  if (!HasStaticInputs(call)) {
    Require(
        absl::ResourceExhaustedError(absl::StrCat(call.op_kernel().type_string(),
                                                  ": XLA must take this call in pieces, and its "
                                                  "shape depends on data. Turn jit_compile off.")));
  }
  const double share = PieceSize() / kLoweringSpread / load;
  const Loop loop{length, std::max<int64_t>(length * share, 1), result_axis};
  Operands operands = OperandsOf(call);
  std::vector<xla::Shape> shapes;
  std::vector<LoopInput> inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    const LoopInput input{operands[i].value, axes[i]};
    if (input.axis != kWhole) operands[i].constant.reset();
    if (!operands[i].constant) inputs.push_back(input);
    shapes.push_back(loop.ShapeOfPiece(input));
  }
  SetOutputs(call,
             loop.Run(StockComputation(call, call.op_kernel().def(), operands, shapes), inputs));
}

}  // namespace

int64_t LargestWholePart(const CallSizes& call, int whole_axes) {
  int64_t largest = 0;
  for (int i = 0; i < call.input_count(); ++i) {
    int64_t size = call.size(i) > 0;
    for (int axis = std::max(call.rank(i) - whole_axes, 0); axis < call.rank(i); ++axis)
      size *= call.dim(i, axis);
    largest = std::max(largest, size);
  }
  return largest;
}

bool LowerInPieces(Translation& call, int whole_axes) {
  const OpSizes<CallSizes> sizes(call.op_kernel_context());
  const Shape batch = BatchOf(sizes, whole_axes);
  double load = LargestWholePart(sizes, whole_axes);
  for (int64_t side : batch) load *= side;
  const auto cut = absl::c_find_if(batch, [](int64_t side) { return side > 1; });
  if (load <= Lowered(kStockLimit) || cut == batch.end()) return false;
  const int from_end = batch.end() - cut + whole_axes;
  std::vector<int> axes;
  for (int i = 0; i < sizes.input_count(); ++i) {
    const int axis = sizes.rank(i) - from_end;
    axes.push_back(axis >= 0 && sizes.dim(i, axis) > 1 ? axis : kWhole);
  }
  LoopOverStock(call, axes, cut - batch.begin(), *cut, load);
  return true;
}

// On a GPU it sorts the whole tensor.
bool LowerApproximateTopK(Translation& call, const xla::Shape& x) {
  const Shape sizes = SizesOf(x);
  const int rank = sizes.size();
  int reduced = 0;
  Require(GetNodeAttr(call.op_kernel().def(), "reduction_dimension", &reduced));
  for (int axis = 0; axis < rank; ++axis) {
    if (sizes[axis] == 1 || axis == reduced || axis == reduced + rank) continue;
    LoopOverStock(call, {axis}, axis, sizes[axis], Product(sizes));
    return true;
  }
  return false;
}

// Stock takes each side of a row as an int32.
bool LowerLongSegmentRows(Translation& call, const xla::Shape& x) {
  const Shape sizes = SizesOf(x);
  const int first_of_row = BoundsOf(call, 1).dims();
  for (int axis = first_of_row; axis < int(sizes.size()); ++axis) {
    if (sizes[axis] <= Lowered(kStockLimit) || !HasStaticInputs(call)) continue;
    LoopOverStock(call, {axis, kWhole, kWhole}, axis - first_of_row + 1, sizes[axis],
                  Product(sizes));
    return true;
  }
  return false;
}

bool LowerAtLongest(Translation& call, int sample_rank) {
  if (HasStaticInputs(call)) return false;
  Operands operands = OperandsOf(call);
  const xla::XlaOp batch =
      absl::c_max_element(operands, [](const Operand& a, const Operand& b) {
        return SizesOf(ShapeOf(a.value)).size() < SizesOf(ShapeOf(b.value)).size();
      })->value;
  const xla::Shape shape = ShapeOf(batch);
  if (int(shape.dimensions().size()) <= sample_rank || !shape.is_dynamic_dimension(0)) return false;
  for (Operand& operand : operands) {
    if (ShapeOf(operand.value).is_static()) continue;
    operand.value = xla::RemoveDynamicDimension(operand.value, 0);
    const xla::Shape longest = ShapeOf(operand.value);
    if (!longest.is_static() || longest.dimensions(0) != shape.dimensions(0)) return false;
  }
  std::vector<xla::XlaOp> outputs = LowerByStock(call, call.op_kernel().def(), operands);
  for (xla::XlaOp& output : outputs) {
    const Shape sizes = SizesOf(ShapeOf(output));
    if (sizes.empty() || sizes[0] != shape.dimensions(0)) continue;  // It was not asked for.
    output = xla::SetDimensionSize(output, xla::GetDimensionSize(batch, 0), 0);
  }
  SetOutputs(call, outputs);
  return true;
}

}  // namespace tf_int64
