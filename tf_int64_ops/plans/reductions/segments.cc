// Segment reductions. They treat each column by itself, so the stock kernel can take some at a
// time, under the label c. With unsorted ids, our scatter kernel takes them all.

#include "kernels/indexed.h"
#include "kernels/range.h"
#include "plans/core/cut.h"
#include "plans/core/indices.h"
#include "plans/core/rule.h"
#include "plans/core/totals.h"
#include "plans/core/updates.h"

namespace tf_int64::plans {
namespace {

// Only the unsorted ops have the number of segments.
namespace segment {
enum Input { kData, kSegmentIds, kNumSegments };
}

// Only the ops named WithNumSegments have that number.
namespace sparse_segment {
enum Input { kData, kIndices, kSegmentIds, kNumSegments };
}

// Only the second version has the second output.
namespace sparse_segment_grad {
enum Input { kGrad, kIndices, kSegmentIds, kOutputRows };
enum Output { kOutput, kUniqueIndices };
}  // namespace sparse_segment_grad

// A mean's kernel converts a segment's length to the data's type, in which this is infinite.
constexpr int64_t kTooLongForFloat16 = 65520;
// What a part counts for if it is converted or padded.
constexpr int64_t kCopySpread = 8;
// Up to this many rows, the second version of a mean's gradient steps through them in an int16.
// That wraps if the rows, and as many again rounded up to a block of threads, are more.
constexpr int64_t kMostRowsInInt16 = INT16_MAX, kLargestBlock = 1024;
constexpr int64_t kSafeRowsInInt16 = (kMostRowsInInt16 + 1 - kLargestBlock) / 2;

bool WrapsInt16(const CallSizes& call) {
  using namespace sparse_segment_grad;
  return call.rank(kGrad) && call.dim(kGrad, 0) > kSafeRowsInInt16 &&
         call.dim(kGrad, 0) <= kMostRowsInInt16;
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
  if (ids.size() == 0) return 0;
  const int64_t last = DownloadIntegers(call, ids.View(ids.size() - 1, {1}))[0];
  if (last < 0) throw InvalidArgument("segment ids must be >= 0");
  return last + 1;
}

// Also for the sparse ops, whose indices are in the place of the ids and as many.
bool MayOverflowLength(const CallSizes& call) {
  using namespace segment;
  return call.size(kSegmentIds) >= kTooLongForFloat16 && call.input_type(kData) == Type::kFloat16;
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

bool MayOverflowLengthOrRow(const CallSizes& call) {
  return WrapsInt16(call) || MayOverflowLength(call);
}

// The kernels take the number of segments, which is the last input, in the type of the ids.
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

// `averages` says whether the op divides by a segment's length, or by its root.
void SortedSegments(Call& call, bool averages) {
  using namespace segment;
  const Tensor out = AllocateRows(call, SegmentsIn(call, call.input(kSegmentIds)));
  Cut cut(call, /*spread=*/averages && MayOverflowLength(call) ? kCopySpread : 1);
  cut.In(kData, AsMatrix(call.input(kData)), ".c").In(kSegmentIds, ".");
  cut.Out(out, ".c").Run([&](Piece& piece) {
    piece.input(kData) = ForLengths(call, piece.input(kData), averages);
    call.RunStock(piece.inputs, piece.outputs);
  });
}

// Our kernel looks up the rows, so that a large table is not copied.
void SparseSegments(Call& call, bool averages) {
  using namespace sparse_segment;
  const Tensor table = AsMatrix(call.input(kData)), indices = call.input(kIndices);
  const int64_t count = indices.size(), width = table.shape[1], zero = 0, one = 1;
  const int64_t rows = call.input_count() > kNumSegments
                           ? call.integers(kNumSegments).at(0)
                           : SegmentsIn(call, call.input(kSegmentIds));
  Cut cut(call, /*spread=*/averages && MayOverflowLength(call) ? kCopySpread : 2);
  cut.In(kSegmentIds, ".").Out(AllocateRows(call, rows), ".c").Hidden({count, width}, ".c");
  const Tensor in_order = call.Temporary(Type::kInt64, {count});
  Range(call.queue(), &zero, &one, in_order);
  cut.Run([&](Piece& piece) {
    const Tensor found = call.Temporary(table.dtype, {count, piece.size('c')});
    const Lookup lookup{/*batch=*/1,
                        /*outer=*/1,
                        /*entries=*/count,
                        /*bounds=*/{table.shape[0]},
                        /*row=*/width,
                        /*first_column=*/piece.origin('c'),
                        /*columns=*/piece.size('c')};
    Gather(call.queue(), table, indices, lookup, found);
    call.RunStock({{kData, ForLengths(call, found, averages)}, {kIndices, in_order}}, piece.outputs,
                  {{"Tidx", Type::kInt64}});
  });
}

// The second version has a row for each distinct index, and gives those as a second output.
void SparseSegmentsGradient(Call& call, bool averages) {
  using namespace sparse_segment_grad;
  const Tensor gradient = AsMatrix(call.input(kGrad));
  int64_t rows = call.integers(kOutputRows).at(0);
  if (std::max(call.size(kIndices), gradient.shape[0]) > kSafeLimit || gradient.size() == 0) {
    throw Declined();
  }
  const bool is_second_version = call.output_count() == 2;
  const bool pads = averages && is_second_version && WrapsInt16(call);
  const auto prepared = [&](const Tensor& part) {
    return ForLengths(call, pads ? WithRows(call, part, kMostRowsInInt16 + 1) : part, averages);
  };
  if (is_second_version) {
    const Tensor column = Read(call, gradient, {{0, 0}, {gradient.shape[0], 1}});
    const Tensor distinct = call.RunStock({{kGrad, prepared(column)}}, {})[kUniqueIndices];
    call.SetOutputShape(kUniqueIndices, distinct.shape);
    CastTo(call, distinct, distinct.dtype, call.AllocateOutput(kUniqueIndices));
    rows = distinct.size();
  }
  Cut cut(call, /*spread=*/averages && MayOverflowLengthOrRow(call) ? kCopySpread : 1);
  cut.In(kGrad, gradient, ".c").Out(AllocateRows(call, rows), ".c").Run([&](Piece& piece) {
    call.RunStock({{kGrad, prepared(piece.input(kGrad))}}, piece.outputs);
  });
}

// The kernels read the rows that the indices name without a check.
void EmptySparseSegments(Call& call) {
  using namespace sparse_segment;
  if (call.rank(kData) && !call.dim(kData, 0) && call.size(kIndices)) {
    throw InvalidArgument("the indices are out of range: the data has no rows");
  }
  throw Declined();
}

void EmptySparseSegmentsGradient(Call& call) {
  using namespace sparse_segment_grad;
  if (call.size(kIndices)) return EmptySparseSegments(call);
  if (call.size(kSegmentIds) || !call.rank(kGrad)) throw Declined();
  Shape shape = call.input(kGrad).shape;
  const bool is_second_version = call.output_count() == 2;
  shape[0] = is_second_version ? 0 : call.integers(kOutputRows).at(0);
  Zeros(call, kOutput, shape);
  if (is_second_version) Zeros(call, kUniqueIndices, {0});
}

void SegmentsByColumns(Call& call) {
  using namespace segment;
  const Tensor ids = call.input(kSegmentIds), data = AsMatrix(call.input(kData), ids.rank());
  Cut cut(call);
  cut.In(kData, data, ".c").In(kSegmentIds, ids.Flat(), ".");
  cut.Out(AsMatrix(call.AllocateOutput()), ".c").Run();
}

// The value of an empty segment, as its bits.
uint64_t IdentityOf(Combine combine, Type type) {
  struct Bits {
    Type type;
    uint64_t one, highest, lowest;
  };
  constexpr Bits kBits[] = {
      {Type::kFloat16, 0x3c00, 0x7bff, 0xfbff},
      {Type::kBfloat16, 0x3f80, 0x7f7f, 0xff7f},
      {Type::kFloat32, 0x3f800000, 0x7f7fffff, 0xff7fffff},
      {Type::kFloat64, 0x3ff0000000000000, 0x7fefffffffffffff, 0xffefffffffffffff},
      {Type::kInt32, 1, 0x7fffffff, 0x80000000},
      {Type::kInt64, 1, 0x7fffffffffffffff, 0x8000000000000000}};
  for (const Bits& bits : kBits) {
    if (bits.type != type) continue;
    if (combine == Combine::kMultiply) return bits.one;
    return combine == Combine::kMin ? bits.highest : bits.lowest;
  }
  throw Declined();
}

// A total of a large tensor raises where int32 would wrap.
void SumSegmentsInInt64(Call& call) {
  using namespace segment;
  const Tensor data = call.input(kData), ids = DeviceIndices(call, kSegmentIds),
               out = call.AllocateOutput();
  const Lookup whole = RowsOf(out, ids.size());
  RequireUpdatesFit(out, whole, ids.shape, data);
  if (out.size() == 0) return;
  const Tensor totals = call.Temporary(Type::kInt64, out.shape);
  FillWith(call, totals, nullptr);
  const int64_t rows = std::max<int64_t>(call.queue().piece() / kInt64Weight / whole.row, 1);
  ForEachBox({ids.size()}, rows, [&](const Box& box) {
    const Tensor terms = data.View(box.first * whole.row, {box.shape[0], whole.row});
    Scatter(call.queue(), totals, ids.View(box.first, box.shape), RowsOf(out, box.shape[0]),
            CastTo(call, terms, Type::kInt64), Combine::kAdd);
  });
  RequireTotalsFitInt32(call, totals);
  CastTo(call, totals, Type::kInt32, out);
}

void UnsortedSegments(Call& call, Combine combine) {
  using namespace segment;
  if (combine == Combine::kAdd && call.output_type() == Type::kInt32 &&
      Product(call.output_shape()) <= call.queue().piece() / kInt64Weight) {
    return SumSegmentsInInt64(call);
  }
  if (call.deterministic()) return SegmentsByColumns(call);
  RequireAnyOrder(call, kData, combine);
  const Tensor ids = DeviceIndices(call, kSegmentIds), out = call.AllocateOutput();
  const uint64_t identity = combine == Combine::kAdd ? 0 : IdentityOf(combine, out.dtype);
  FillWith(call, out, identity ? &identity : nullptr);
  Update(call, out, ids, RowsOf(out, ids.size()), ids.shape, call.input(kData), combine);
}

// Only rows and columns are counted in the type of the ids.
bool SegmentSumPasses(const Inputs& inputs) {
  using namespace segment;
  const Tensor &data = inputs[kData], &ids = inputs[kSegmentIds], &segments = inputs[kNumSegments];
  // The plan checks that int32 totals fit.
  return !inputs.deterministic && data.dtype != Type::kInt32 && ids.size() > 0 &&
         segments.size() == 1 &&
         std::max({ids.size(), data.size() / ids.size(), inputs.integers[kNumSegments]}) <=
             kSafeLimit;
}

}  // namespace

void AddSegmentsRules(RuleTable& table) {
  // These kernels round a row's length, or a segment's, up to a power of two.
  const auto cut = [&](std::string_view ops, auto plan, bool averages) {
    return table.For(ops).Plan("rows", With(plan, averages)).Above(kHalfLimit);
  };
  cut("SegmentMax SegmentMin SegmentProd SegmentSum", SortedSegments, /*averages=*/false);
  cut("SegmentMean", SortedSegments, /*averages=*/true).Hazard(MayOverflowLength);

  cut("SparseSegmentSum", SparseSegments, /*averages=*/false).WhenEmpty(EmptySparseSegments);
  cut("SparseSegmentSumWithNumSegments", SparseSegments, /*averages=*/false)
      .WhenEmpty(EmptySparseSegments)
      .Hazard(HasTooManySegments, RejectSegments);
  cut("SparseSegmentMean SparseSegmentSqrtN", SparseSegments, /*averages=*/true)
      .WhenEmpty(EmptySparseSegments)
      .Hazard(MayOverflowLength);
  cut("SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments", SparseSegments,
      /*averages=*/true)
      .WhenEmpty(EmptySparseSegments)
      .Hazard(MayOverflowLengthOrSegments, RejectSegments);

  cut("SparseSegmentSumGrad SparseSegmentSumGradV2", SparseSegmentsGradient, /*averages=*/false)
      .WhenEmpty(EmptySparseSegmentsGradient, /*inputs=*/2);
  cut("SparseSegmentMeanGrad SparseSegmentSqrtNGrad", SparseSegmentsGradient, /*averages=*/true)
      .WhenEmpty(EmptySparseSegmentsGradient, /*inputs=*/2)
      .Hazard(MayOverflowLength);
  cut("SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2", SparseSegmentsGradient, /*averages=*/true)
      .WhenEmpty(EmptySparseSegmentsGradient, /*inputs=*/2)
      .Hazard(MayOverflowLengthOrRow);

  table.For("UnsortedSegmentSum")
      .Plan("scatter", With(UnsortedSegments, Combine::kAdd))
      .PassIf(SegmentSumPasses);
  table.For("UnsortedSegmentProd").Plan("scatter", With(UnsortedSegments, Combine::kMultiply));
  table.For("UnsortedSegmentMin").Plan("scatter", With(UnsortedSegments, Combine::kMin));
  table.For("UnsortedSegmentMax").Plan("scatter", With(UnsortedSegments, Combine::kMax));
  table.For("UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum")
      .Hazard(HasTooManySegments);
}

}  // namespace tf_int64::plans
