// Strided copy: ops that rearrange whole tensors, run by our kernel.

#include "kernels/sum.h"
#include "plans/core/cut.h"
#include "plans/core/parts.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

namespace tile_op {
enum Input { kInput, kMultiples };
}

namespace broadcast_to {
enum Input { kInput, kShape };
}

namespace split_v {
enum Input { kValue, kSizeSplits, kSplitDim };
}

// Lays `count` inputs from `first_input` on side by side, from output axis `axis` inwards.
void Join(Call& call, int first_input, int count, int64_t axis) {
  const Shape& shape = call.output_shape();
  if (axis < 0) axis += shape.size();
  if (count == 1) return call.AliasOutput(0, first_input, /*first=*/0);
  const int64_t rows = Product(shape, 0, axis);
  const Tensor out = call.AllocateOutput().View(0, {rows, Product(shape, axis)});
  int64_t column = 0;
  for (int i = first_input; i < first_input + count && rows > 0; ++i) {
    const Tensor in = call.input(i).View(0, {rows, call.size(i) / rows});
    Place(call, in.data, in.shape, in.strides(), out, {0, column});
    column += in.shape[1];
  }
}

// The reverse: each output takes the next `lengths[i]` positions along `axis`.
void Divide(Call& call, int input, int axis, const Shape& lengths, bool keeps_axis) {
  using namespace around;
  const Tensor whole = call.input(input), in = whole.View(0, Around(whole.shape, axis));
  int64_t start = 0;
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] < 0 || lengths[i] > in.shape[kAlong] - start) {
      throw InvalidArgument("the parts are longer than the axis");
    }
    Shape shape = whole.shape;
    if (keeps_axis) {
      shape[axis] = lengths[i];
    } else {
      shape.erase(shape.begin() + axis);
    }
    call.SetOutputShape(i, shape);
    const Window part{{0, start, 0}, {in.shape[kOuter], lengths[i], in.shape[kInner]}};
    // As in stock TensorFlow, aligned parts of the outermost axis are views.
    if (in.shape[kOuter] == 1 && start * in.shape[kInner] * in.element_bytes % kAlignment == 0) {
      call.AliasOutput(i, input, start * in.shape[kInner]);
    } else {
      Copy(call, in, part, call.AllocateOutput(i).View(0, part.shape), /*origin=*/{0, 0, 0});
    }
    start += lengths[i];
  }
  if (start != in.shape[kAlong]) throw InvalidArgument("the parts do not add up to the axis");
}

Axes Transposed(const Call& call) {
  enum { kInput, kPerm };
  Shape permutation = call.integers(kPerm);
  for (int64_t& axis : permutation) {
    if (axis < 0) axis += call.rank(kInput);
  }
  return TransposeAxes(call.input(kInput), permutation);
}

void ReverseAxes(Call& call, const std::vector<bool>& reversed) {
  const Tensor in = call.input(0);
  Shape strides = in.strides();
  int64_t offset = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (!reversed.at(axis)) continue;
    offset += (in.shape[axis] - 1) * strides[axis];
    strides[axis] *= -1;
  }
  CopyToOutput(call, DenseOutput(in.shape, strides, in.element_bytes), offset);
}

void Transpose(Call& call) { CopyToOutput(call, Transposed(call)); }

void ConjugateTranspose(Call& call) {
  const Tensor in = call.input(0);
  if (!IsComplex(in.dtype)) return Transpose(call);
  const Tensor out = call.AllocateOutput();
  StridedCopy(call.queue(), in.data, out.data, Transposed(call), in.element_bytes);
  MapInPieces(call, "Conj", out, out);
}

void Tile(Call& call) {
  CopyToOutput(call, TileAxes(call.input(tile_op::kInput), call.integers(tile_op::kMultiples)));
}

void BroadcastTo(Call& call) {
  const Tensor in = call.input(broadcast_to::kInput);
  const std::optional<Shape> strides = BroadcastStrides(in, call.output_shape());
  if (!strides) throw InvalidArgument("the input can't be broadcast to this shape");
  CopyToOutput(call, DenseOutput(call.output_shape(), *strides, in.element_bytes));
}

void Reverse(Call& call) {
  enum { kTensor, kAxis };
  ReverseAxes(call, MarkAxes(call.rank(kTensor), call.integers(kAxis)));
}

void ReverseMarked(Call& call) {
  enum { kTensor, kDims };
  const char* marks = OnHost(call, kDims);
  ReverseAxes(call, std::vector<bool>(marks, marks + call.size(kDims)));
}

// With a shift in [0, size), each rolled axis has two blocks: [0, size - shift) moves to `shift`,
// and the rest to 0. So k rolled axes take 2^k copies.
void Roll(Call& call) {
  enum { kInput, kShift, kAxis };
  const Tensor in = call.input(kInput), out = call.AllocateOutput();
  const Shape amounts = call.integers(kShift), axes = call.integers(kAxis);
  if (amounts.size() != axes.size()) throw InvalidArgument("shift and axis must be of one size");
  Shape shifts(in.rank()), blocks(in.rank(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = AxisIn(in.rank(), axes[i]);
    shifts[axis] = (shifts[axis] + amounts[i] % in.shape[axis] + in.shape[axis]) % in.shape[axis];
    blocks[axis] = shifts[axis] ? 2 : 1;
  }
  ForEachBox(blocks, 1, [&](const Box& block) {
    Window from{Shape(in.rank()), in.shape};
    Shape to = shifts;
    for (int axis = 0; axis < in.rank(); ++axis) {
      const int64_t unwrapped = in.shape[axis] - shifts[axis];
      if (block.origin[axis] == 0) {
        from.shape[axis] = unwrapped;
      } else {
        from.origin[axis] = unwrapped;
        from.shape[axis] = shifts[axis];
        to[axis] = 0;
      }
    }
    Copy(call, in, from, out, to);
  });
}

void Concat(Call& call) {
  const int count = call.input_count() - 1;
  Join(call, /*first_input=*/0, count, /*axis=*/call.integers(count).at(0));
}

void ConcatAxisFirst(Call& call) {
  enum { kConcatDim, kValues };
  Join(call, kValues, call.input_count() - 1, call.integers(kConcatDim).at(0));
}

void Pack(Call& call) {
  Join(call, /*first_input=*/0, call.input_count(), call.integer_attribute("axis"));
}

void Split(Call& call) {
  enum { kSplitDim, kValue };
  const int axis = AxisIn(call.rank(kValue), call.integers(kSplitDim).at(0));
  const int count = call.output_count();
  Divide(call, kValue, axis, Shape(count, call.dim(kValue, axis) / count), /*keeps_axis=*/true);
}

// The stock kernel counts in the type of the sizes.
bool HasInt8Sizes(const CallSizes& call) {
  using namespace split_v;
  return call.size(kValue) > INT8_MAX && call.input_type(kSizeSplits) == Type::kInt8;
}

void SplitBySizes(Call& call) {
  using namespace split_v;
  const int axis = AxisIn(call.rank(kValue), call.integers(kSplitDim).at(0));
  Shape lengths = call.integers(kSizeSplits);
  const auto rest = std::find(lengths.begin(), lengths.end(), -1);
  if (rest != lengths.end()) {
    const int64_t others = std::accumulate(lengths.begin(), lengths.end(), int64_t{0}) - *rest;
    *rest = call.dim(kValue, axis) - others;
  }
  if (int64_t(lengths.size()) != call.output_count()) {
    throw InvalidArgument("num_split is not the number of sizes");
  }
  Divide(call, kValue, axis, lengths, /*keeps_axis=*/true);
}

void Unpack(Call& call) {
  const int axis = AxisIn(call.rank(0), call.integer_attribute("axis"));
  Divide(call, /*input=*/0, axis, Shape(call.output_count(), 1), /*keeps_axis=*/false);
}

// The output is the first input, with one row replaced.
void UpdateRow(Call& call) {
  enum { kValue, kUpdate };
  const Tensor all = call.input(kValue), row = call.input(kUpdate);
  const int64_t at = call.integer_attribute("loc");
  if (!all.rank() || at < 0 || at >= all.shape[0] || row.size() != Product(all.shape, 1)) {
    throw InvalidArgument("the update is not a row of the value");
  }
  call.queue().CopyBytes(all.data + at * row.bytes(), row.data, row.bytes());
  call.AliasOutput(0, kValue, /*first=*/0);
}

double TotalBound(const CallSizes& call) {
  double total = 0;
  for (int i = 0; i < call.input_count(); ++i) total += call.size(i);
  return total;
}

double TileBound(const CallSizes& call) {
  return call.size(tile_op::kInput) * call.product(tile_op::kMultiples);
}

void ReverseSequences(Call& call) {
  enum { kInput, kSeqLengths };
  std::string labels = Labels(call.rank(kInput));
  labels[AxisIn(call.rank(kInput), call.integer_attribute("seq_dim"))] = '.';
  labels[AxisIn(call.rank(kInput), call.integer_attribute("batch_dim"))] = 'n';
  Cut(call).In(kInput, labels).In(kSeqLengths, "n").Out(call.AllocateOutput(), labels).Run();
}

}  // namespace

void AddStridedCopyRules(RuleTable& table) {
  // The kernel that reverses three axes of a 16-bit tensor steps by the tensor's size.
  table.For("Transpose").Plan("strided copy", Transpose).Above(kHalfLimit);
  table.For("ConjugateTranspose").Plan("strided copy", ConjugateTranspose).Above(kHalfLimit);
  // Its kernel adds the shift to a coordinate.
  table.For("Roll").Plan("strided copy", Roll).Above(kHalfLimit);
  table.For("Tile").Plan("strided copy", Tile).OutputBound(TileBound, Screening::kShapes);
  table.For("BroadcastTo").Plan("strided copy", BroadcastTo).OutputShapeIn<broadcast_to::kShape>();
  table.For("ReverseV2").Plan("strided copy", Reverse);
  table.For("Reverse").Plan("strided copy", ReverseMarked);
  table.For("ReverseSequence").Plan("rows", ReverseSequences);

  table.For("ConcatV2").Plan("strided copy", Concat);
  table.For("Concat").Plan("strided copy", ConcatAxisFirst);
  table.For("Pack").Plan("strided copy", Pack);
  table.For("Concat ConcatV2 Pack").OutputBound(TotalBound, Screening::kSizes);
  table.For("Split").Plan("strided copy", Split);
  table.For("SplitV").Plan("strided copy", SplitBySizes).Hazard(HasInt8Sizes);
  table.For("Unpack").Plan("strided copy", Unpack);
  table.For("_ParallelConcatUpdate").Plan("strided copy", UpdateRow).WritesToInput();
}

}  // namespace tf_int64::plans
