#include "plans/reductions/long_segments.h"

#include "plans/core/indices.h"
#include "plans/core/parts.h"
#include "plans/core/totals.h"
#include "plans/core/updates.h"

namespace tf_int64::plans {
namespace {

// Some neighbouring entries, whose ids run from `low` through `segments` numbers.
struct RunOfIds {
  int64_t first, count, low, segments;
};

// No run has more than `most` entries or segments.
template <class Visit>
void ForEachRunOfIds(Call& call, const Tensor& ids, int64_t most, int64_t segments, Visit visit) {
  const auto id_at = [&](int64_t at) { return DownloadIntegers(call, ids.View(at, {1}))[0]; };
  for (int64_t first = 0, count, last = 0; first < ids.size(); first += count) {
    const int64_t low = id_at(first);
    count = std::min(StepWithin(most), ids.size() - first);
    while (id_at(first + count - 1) >= low + most) count /= 2;
    const int64_t high = id_at(first + count - 1);
    if (low < last || high < low || high >= segments) {
      throw InvalidArgument("the segment ids are not increasing, or are out of range");
    }
    visit(RunOfIds{first, count, low, high - low + 1});
    last = high;
  }
}

// How many of the sorted int64 `ids` are each of the numbers under `segments`.
Tensor LengthsOfSegments(Call& call, const Tensor& ids, int64_t segments) {
  const Tensor numbers = Counting(call, segments + 1).View(0, {1, segments + 1});
  const Tensor starts = call.Run("LowerBound", {ids.View(0, {1, ids.size()}), numbers}, {},
                                 {{"out_type", Type::kInt64}})[0];
  return Apply(call, "Sub", {starts.View(1, {segments}), starts.View(0, {segments})});
}

// Divides each row by its int64 length, or by the root of that. An empty segment stays 0.
Tensor DividedByLengths(Call& call, const Tensor& rows, const Tensor& lengths, Divisor divisor) {
  const Tensor positive = Apply(call, "Maximum", {lengths, Scalar(call, Type::kInt64, int64_t{1})});
  const Tensor by = CastTo(call, positive, rows.dtype).View(0, {lengths.size(), 1});
  return Apply(call, "RealDiv",
               {rows, divisor == Divisor::kLength ? by : Apply(call, "Sqrt", {by})});
}

// Writes a run's totals, from its ids less the first.
using ReduceRun = std::function<void(const RunOfIds&, const Tensor& ids, const Tensor& totals)>;

// A segment that goes on in the next run is written again, with both runs' totals. Segments
// between two runs keep what `out` has.
void ReduceRuns(Call& call, const Tensor& ids, Combine combine, Divisor divisor, const Tensor& out,
                const ReduceRun& reduce) {
  const int64_t width = out.shape[1];
  const Tensor first_row = Counting(call, 1);
  const auto add_to_first = [&](const Tensor& rows, const Tensor& row, Combine how) {
    Scatter(call.queue(), rows, first_row, RowsOf(rows, 1), row, how);
  };
  int64_t open = -1;
  Tensor open_total, open_length;
  ForEachRunOfIds(call, ids, RowsInStretch(call, width), out.shape[0], [&](const RunOfIds& run) {
    const Tensor own = Apply(call, "Sub",
                             {CastTo(call, ids.View(run.first, {run.count}), Type::kInt64),
                              Scalar(call, Type::kInt64, run.low)});
    Tensor totals = call.Temporary(PartialType(out.dtype), {run.segments, width});
    reduce(run, own, totals);
    if (run.low == open) add_to_first(totals, open_total, combine);
    open_total = Clone(call, totals.View((run.segments - 1) * width, {width}));
    if (divisor != Divisor::kNone) {
      const Tensor lengths = LengthsOfSegments(call, own, run.segments);
      if (run.low == open) add_to_first(lengths, open_length, Combine::kAdd);
      open_length = Clone(call, lengths.View(run.segments - 1, {1}));
      totals = DividedByLengths(call, totals, lengths, divisor);
    }
    CastTo(call, totals, out.dtype, out.View(run.low * width, totals.shape));
    open = run.low + run.segments - 1;
  });
}

// The sparse kernel adds in a fixed order, which the sorted one may not.
void SumRows(Call& call, const Tensor& rows, const Tensor& ids, const Tensor& totals) {
  call.Run("SparseSegmentSum", {CastTo(call, rows, totals.dtype), Counting(call, ids.size()), ids},
           {totals});
}

// Calls `visit(sums, indices)` for each stretch of the gradient op's entries, with its distinct
// indices in int64 and the sum of the rows that have each.
template <class Visit>
void ForEachSumByIndex(Call& call, Divisor divisor, int64_t step, Visit visit) {
  using namespace sparse_segment_grad;
  const Tensor gradient = AsMatrix(call.input(kGrad)), ids = call.input(kSegmentIds);
  Tensor lengths;
  if (divisor != Divisor::kNone) {
    lengths = call.Temporary(Type::kInt64, {gradient.shape[0]});
    FillWith(call, lengths, nullptr);
    Scatter(call.queue(), lengths, ids, RowsOf(lengths, ids.size()),
            Scalar(call, Type::kInt64, int64_t{1}), Combine::kAdd);
  }
  ForEachBox(ids.shape, step, [&](const Box& box) {
    const Tensor segments = ids.View(box.first, box.shape);
    Tensor rows = CastTo(call, RowsAt(call, gradient, segments), PartialType(gradient.dtype));
    if (lengths.data) rows = DividedByLengths(call, rows, RowsAt(call, lengths, segments), divisor);
    const Distinct indices = DistinctIn(call, call.input(kIndices).View(box.first, box.shape));
    visit(Apply(call, "SparseSegmentSumGrad",
                {rows, indices.places, Counting(call, box.shape[0]), indices.values.size()}),
          indices.values);
  });
}

// Makes the gradient op's second output, by a mark for each of the `rows` that an index names.
Tensor OutputDistinctIndices(Call& call, int64_t rows, int64_t step) {
  using namespace sparse_segment_grad;
  const Tensor indices = call.input(kIndices);
  RequireInside(call, indices, {rows});
  const Tensor marks = call.Temporary(Type::kInt8, {rows});
  FillWith(call, marks, nullptr);
  Scatter(call.queue(), marks, indices, RowsOf(marks, indices.size()),
          Scalar(call, Type::kInt8, int8_t{1}), Combine::kAssign);
  const auto for_each_stretch = [&](auto visit) {
    ForEachBox(marks.shape, step, [&](const Box& box) {
      const Tensor found = Apply(call, "Where", {marks.View(box.first, box.shape)}).Flat();
      if (found.size()) visit(found, box.first);
    });
  };
  int64_t count = 0, written = 0;
  for_each_stretch([&](const Tensor& found, int64_t) { count += found.size(); });
  call.SetOutputShape(kUniqueIndices, {count});
  const Tensor out = call.AllocateOutput(kUniqueIndices);
  for_each_stretch([&](const Tensor& found, int64_t first) {
    Apply(call, "AddV2", {found, Scalar(call, Type::kInt64, first)}, found);
    CastTo(call, found, out.dtype, out.View(written, found.shape));
    written += found.size();
  });
  return out;
}

}  // namespace

void SortedSegmentsOfLongColumns(Call& call, Combine combine, Divisor divisor, const Tensor& out) {
  using namespace segment;
  const Tensor data = AsMatrix(call.input(kData)), ids = call.input(kSegmentIds);
  const int64_t width = data.shape[1];
  if (ids.shape != Shape{data.shape[0]}) throw InvalidArgument("there must be an id for each row");
  if (!out.size()) return;
  const auto reduce = [&](const RunOfIds& run, const Tensor& own, const Tensor& totals) {
    const Tensor rows = data.View(run.first * width, {run.count, width});
    if (divisor != Divisor::kNone) return SumRows(call, rows, own, totals);
    call.RunStock({{kData, rows}, {kSegmentIds, own}}, {totals}, {{"Tindices", Type::kInt64}});
  };
  // An empty segment's minimum or maximum depends on the kernel that TensorFlow chooses.
  const Tensor two = call.Temporary(PartialType(out.dtype), {2, width});
  reduce({/*first=*/0, /*count=*/1, /*low=*/0, /*segments=*/2},
         Upload(call, Type::kInt64, Shape{1}), two);
  FillWith(call, out, Download<char>(call, CastTo(call, two.View(0, {}), out.dtype)).data());
  ReduceRuns(call, ids, combine, divisor, out, reduce);
}

void SparseSegmentsOfLongColumns(Call& call, Divisor divisor, const Tensor& out) {
  using namespace sparse_segment;
  const Tensor table = AsMatrix(call.input(kData)), indices = call.input(kIndices);
  FillWith(call, out, nullptr);
  if (!out.size()) return;
  ReduceRuns(call, call.input(kSegmentIds), Combine::kAdd, divisor, out,
             [&](const RunOfIds& run, const Tensor& own, const Tensor& totals) {
               SumRows(call, RowsAt(call, table, indices.View(run.first, {run.count})), own,
                       totals);
             });
}

// The second version has a row for each distinct index, whose place among those it looks up.
void SparseGradientOfLongColumns(Call& call, Divisor divisor) {
  using namespace sparse_segment_grad;
  const int64_t step = RowsInStretch(call, AsMatrix(call.input(kGrad)).shape[1]);
  const int64_t most = call.integers(kOutputRows).at(0);
  const Tensor distinct =
      call.output_count() > 1 ? OutputDistinctIndices(call, most, step) : Tensor();
  const Tensor out = AllocateRows(call, distinct.data ? distinct.size() : most);
  if (!out.size()) return;
  FillWith(call, out, nullptr);
  RowTotals totals(call, out, Combine::kAdd, /*several=*/call.size(kIndices) > step);
  ForEachSumByIndex(call, divisor, step, [&](const Tensor& sums, Tensor rows) {
    if (distinct.data) {
      const Tensor wanted = CastTo(call, rows, distinct.dtype).View(0, {1, rows.size()});
      rows = Apply(call, "LowerBound", {distinct.View(0, {1, distinct.size()}), wanted});
    }
    totals.Add(rows, sums);
  });
  totals.Finish();
}

}  // namespace tf_int64::plans
