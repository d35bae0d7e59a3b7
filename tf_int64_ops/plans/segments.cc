// Segment reductions treat each column by itself, so the stock kernel takes some at a time.
#include "kernels/indexed.h"
#include "kernels/range.h"
#include "plans/cut.h"
#include "plans/plans.h"

namespace tf_int64::plans {
namespace {

// A mean's kernel converts a segment's length to the data's type, in which this is infinite.
constexpr int64_t kTooLongForFloat16 = 65520;
// What a part counts for if it is converted or padded.
constexpr int64_t kCopySpread = 8;
// Up to this many rows, the second version of a mean's gradient steps through them in an int16.
// That wraps if the rows, and as many again rounded up to a block of threads, are more.
constexpr int64_t kMostRowsInInt16 = INT16_MAX,
                  kSafeRowsInInt16 = (kMostRowsInInt16 + 1 - 1024) / 2;

bool WrapsInt16(const CallSizes& call) {
  return call.rank(0) && call.dim(0, 0) > kSafeRowsInInt16 && call.dim(0, 0) <= kMostRowsInInt16;
}

Tensor AsMatrix(const Tensor& tensor, int leading = 1) {
  if (tensor.rank() < leading) throw InvalidArgument("the data has too few axes");
  return tensor.View(0, {Product(tensor.shape, 0, leading), Product(tensor.shape, leading)});
}

Tensor AllocateRows(Call& call, int64_t rows) {
  Shape shape = call.input(0).shape;
  shape.at(0) = rows;
  call.SetOutputShape(0, shape);
  return AsMatrix(call.AllocateOutput());
}

// Sorted ids end in the largest.
int64_t SegmentsIn(Call& call, const Tensor& ids) {
  const int64_t last = ids.size() ? DownloadIntegers(call, ids.View(ids.size() - 1, {1}))[0] : -1;
  if (ids.size() && last < 0) throw InvalidArgument("segment ids must be >= 0");
  return last + 1;
}

// The data, in a type that holds the length of any segment.
Tensor ForLengths(Call& call, const Tensor& data, bool averages) {
  return averages && MayOverflowLength(call) ? CastTo(call, data, Type::kFloat32) : data;
}

Tensor WithRows(Call& call, const Tensor& matrix, int64_t rows) {
  const Tensor padded = call.Temporary(matrix.dtype, {rows, matrix.shape[1]});
  FillWith(call, padded, nullptr);
  Write(call, matrix, padded, {0, 0});
  return padded;
}

}  // namespace

bool MayOverflowLength(const CallSizes& call) {
  return call.size(1) >= kTooLongForFloat16 && call.input_type(0) == Type::kFloat16;
}

bool MayOverflowLengthOrRow(const CallSizes& call) {
  return WrapsInt16(call) || MayOverflowLength(call);
}

bool HasTooManySegments(const CallSizes& call) {
  return call.integer(call.input_count() - 1, 0) > kStockLimit;
}

bool MayOverflowLengthOrSegments(const CallSizes& call) {
  return HasTooManySegments(call) || MayOverflowLength(call);
}

void RejectSegments(Call& call) {
  if (!HasTooManySegments(call)) throw Declined();
  throw TooLarge(std::to_string(call.integer(call.input_count() - 1, 0)) +
                 " segments are too many for its GPU kernel, which is right only up to " +
                 std::to_string(kStockLimit) + ". Use tf.gather and an unsorted segment sum.");
}

void SortedSegments(Call& call, bool averages) {
  const Tensor out = AllocateRows(call, SegmentsIn(call, call.input(1)));
  Cut cut(call, averages && MayOverflowLength(call) ? kCopySpread : 1);
  cut.In(0, AsMatrix(call.input(0)), ".c").In(1, ".").Out(out, ".c").Run([&](Piece& piece) {
    piece.input(0) = ForLengths(call, piece.input(0), averages);
    call.RunStock(piece.inputs, piece.outputs);
  });
}

void SegmentsByColumns(Call& call) {
  const Tensor ids = call.input(1), data = AsMatrix(call.input(0), ids.rank());
  Cut cut(call);
  cut.In(0, data, ".c").In(1, ids.Flat(), ".").Out(AsMatrix(call.AllocateOutput()), ".c").Run();
}

// Our kernel looks up the rows, so that a large table is not copied.
void SparseSegments(Call& call, bool averages) {
  const Tensor table = AsMatrix(call.input(0)), indices = call.input(1);
  const int64_t count = indices.size(), width = table.shape[1], zero = 0, one = 1;
  const int64_t rows =
      call.input_count() > 3 ? call.integers(3).at(0) : SegmentsIn(call, call.input(2));
  Cut cut(call, averages && MayOverflowLength(call) ? kCopySpread : 2);
  cut.In(2, ".").Out(AllocateRows(call, rows), ".c").Hidden({count, width}, ".c");
  const Tensor in_order = call.Temporary(Type::kInt64, {count});
  Range(call.queue(), &zero, &one, in_order);
  cut.Run([&](Piece& piece) {
    const Tensor found = call.Temporary(table.dtype, {count, piece.size('c')});
    const Lookup lookup{1, 1, count, {table.shape[0]}, width, piece.origin('c'), piece.size('c')};
    Gather(call.queue(), table, indices, lookup, found);
    call.RunStock({{0, ForLengths(call, found, averages)}, {1, in_order}}, piece.outputs,
                  {{"Tidx", Type::kInt64}});
  });
}

// The second version has a row for each distinct index, and gives those as a second output.
void SparseSegmentsGradient(Call& call, bool averages) {
  const Tensor gradient = AsMatrix(call.input(0));
  int64_t rows = call.integers(3).at(0);
  if (std::max(call.size(1), gradient.shape[0]) > kSafeLimit || gradient.size() == 0)
    throw Declined();
  const bool pads = averages && call.output_count() == 2 && WrapsInt16(call);
  const auto prepared = [&](const Tensor& part) {
    return ForLengths(call, pads ? WithRows(call, part, kMostRowsInInt16 + 1) : part, averages);
  };
  if (call.output_count() == 2) {
    const Tensor column = Read(call, gradient, {{0, 0}, {gradient.shape[0], 1}});
    const Tensor distinct = call.RunStock({{0, prepared(column)}}, {})[1];
    call.SetOutputShape(1, distinct.shape);
    CastTo(call, distinct, distinct.dtype, call.AllocateOutput(1));
    rows = distinct.size();
  }
  Cut cut(call, averages && MayOverflowLengthOrRow(call) ? kCopySpread : 1);
  cut.In(0, gradient, ".c").Out(AllocateRows(call, rows), ".c").Run([&](Piece& piece) {
    call.RunStock({{0, prepared(piece.input(0))}}, piece.outputs);
  });
}

}  // namespace tf_int64::plans
