// Sorted and sparse segment reductions. They treat each column by itself, so the stock kernel can
// take some at a time, under the label c.

#include "kernels/indexed.h"
#include "plans/core/cut.h"
#include "plans/core/rule.h"
#include "plans/reductions/long_segments.h"

namespace tf_int64::plans {
namespace {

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

bool MayOverflowLengthOrSegments(const CallSizes& call) {
  return HasTooManySegments(call) || MayOverflowLength(call);
}

void SortedSegments(Call& call, Combine combine, Divisor divisor) {
  using namespace segment;
  const bool averages = divisor != Divisor::kNone;
  const Tensor out = AllocateRows(call, SegmentsIn(call, call.input(kSegmentIds)));
  if (IsLongColumn(call, std::max(call.size(kSegmentIds), out.shape[0]))) {
    return SortedSegmentsOfLongColumns(call, combine, divisor, out);
  }
  Cut cut(call, /*spread=*/averages && MayOverflowLength(call) ? kCopySpread : 1);
  cut.In(kData, AsMatrix(call.input(kData)), ".c").In(kSegmentIds, ".");
  cut.Out(out, ".c").Run([&](Piece& piece) {
    piece.input(kData) = ForLengths(call, piece.input(kData), averages);
    call.RunStock(piece.inputs, piece.outputs);
  });
}

// Our kernel looks up the rows, so that a large table is not copied.
void SparseSegments(Call& call, Divisor divisor) {
  using namespace sparse_segment;
  const bool averages = divisor != Divisor::kNone;
  const Tensor table = AsMatrix(call.input(kData)), indices = call.input(kIndices);
  const int64_t count = indices.size(), width = table.shape[1];
  const int64_t rows = call.input_count() > kNumSegments
                           ? call.integers(kNumSegments).at(0)
                           : SegmentsIn(call, call.input(kSegmentIds));
  const Tensor out = AllocateRows(call, rows);
  if (IsLongColumn(call, std::max(count, rows))) {
    return SparseSegmentsOfLongColumns(call, divisor, out);
  }
  Cut cut(call, /*spread=*/averages && MayOverflowLength(call) ? kCopySpread : 2);
  cut.In(kSegmentIds, ".").Out(out, ".c").Hidden({count, width}, ".c");
  const Tensor in_order = Counting(call, count);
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
void SparseSegmentsGradient(Call& call, Divisor divisor) {
  using namespace sparse_segment_grad;
  const bool averages = divisor != Divisor::kNone;
  const Tensor gradient = AsMatrix(call.input(kGrad));
  int64_t rows = call.integers(kOutputRows).at(0);
  if (gradient.size() == 0) throw Declined();
  const bool is_second_version = call.output_count() == 2;
  if (IsLongColumn(
          call, std::max({call.size(kIndices), gradient.shape[0], is_second_version ? 0 : rows}))) {
    return SparseGradientOfLongColumns(call, divisor);
  }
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
  if (call.rank(kIndices) != 1 || call.input(kIndices).shape != call.input(kSegmentIds).shape) {
    throw Declined();
  }
  if (call.size(kIndices)) {
    const bool has_rows = call.rank(kGrad) && call.dim(kGrad, 0);
    if (!has_rows || !IsLongColumn(call, std::max(call.size(kIndices), call.dim(kGrad, 0)))) {
      return EmptySparseSegments(call);
    }
    return SparseGradientOfLongColumns(call, Divisor::kNone);  // Its rows have nothing to divide.
  }
  if (!call.rank(kGrad)) throw Declined();
  Shape shape = call.input(kGrad).shape;
  const bool is_second_version = call.output_count() == 2;
  shape[0] = is_second_version ? 0 : call.integers(kOutputRows).at(0);
  Zeros(call, kOutput, shape);
  if (is_second_version) Zeros(call, kUniqueIndices, {0});
}

}  // namespace

void AddSegmentsRules(RuleTable& table) {
  // These kernels round a row's length, or a segment's, up to a power of two.
  const auto cut = [&](std::string_view ops, auto plan, auto... arguments) {
    return table.For(ops).Plan("rows", With(plan, arguments...)).Above(kHalfLimit);
  };
  cut("SegmentSum", SortedSegments, Combine::kAdd, Divisor::kNone);
  cut("SegmentProd", SortedSegments, Combine::kMultiply, Divisor::kNone);
  cut("SegmentMin", SortedSegments, Combine::kMin, Divisor::kNone);
  cut("SegmentMax", SortedSegments, Combine::kMax, Divisor::kNone);
  cut("SegmentMean", SortedSegments, Combine::kAdd, Divisor::kLength).Hazard(MayOverflowLength);

  const auto sparse = [&](std::string_view ops, Divisor divisor) {
    cut(ops, SparseSegments, divisor).WhenEmpty(EmptySparseSegments);
  };
  sparse("SparseSegmentSum SparseSegmentSumWithNumSegments", Divisor::kNone);
  sparse("SparseSegmentMean SparseSegmentMeanWithNumSegments", Divisor::kLength);
  sparse("SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments", Divisor::kRootOfLength);
  table.For("SparseSegmentSumWithNumSegments").Hazard(HasTooManySegments);
  table.For("SparseSegmentMean SparseSegmentSqrtN").Hazard(MayOverflowLength);
  table.For("SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments")
      .Hazard(MayOverflowLengthOrSegments);

  const auto gradient = [&](std::string_view ops, Divisor divisor) {
    cut(ops, SparseSegmentsGradient, divisor).WhenEmpty(EmptySparseSegmentsGradient, /*inputs=*/2);
  };
  gradient("SparseSegmentSumGrad SparseSegmentSumGradV2", Divisor::kNone);
  gradient("SparseSegmentMeanGrad SparseSegmentMeanGradV2", Divisor::kLength);
  gradient("SparseSegmentSqrtNGrad SparseSegmentSqrtNGradV2", Divisor::kRootOfLength);
  table.For("SparseSegmentMeanGrad SparseSegmentSqrtNGrad").Hazard(MayOverflowLength);
  table.For("SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2").Hazard(MayOverflowLengthOrRow);

  // These keep one more offset than they have segments. Denied those, the first abort, and the
  // others go on with unwritten weights.
  table.For("SegmentSum SegmentProd SegmentMin SegmentMax SegmentMean")
      .Needs(Vectors::kTemporaries);
  table.For("SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2").Needs(Vectors::kTemporaries);
}

}  // namespace tf_int64::plans
