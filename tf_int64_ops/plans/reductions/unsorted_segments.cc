// Unsorted segment reductions. Our scatter kernel takes them whole. Where the program wants the
// same bits in every run, the stock kernel takes some columns (c) or some rows at a time.

#include "plans/core/cut.h"
#include "plans/core/indices.h"
#include "plans/core/rule.h"
#include "plans/core/totals.h"
#include "plans/core/updates.h"
#include "plans/reductions/segment_ops.h"

namespace tf_int64::plans {
namespace {

void SegmentsByColumns(Call& call) {
  using namespace segment;
  const Tensor ids = call.input(kSegmentIds), data = AsMatrix(call.input(kData), ids.rank());
  Cut cut(call);
  cut.In(kData, data, ".c").In(kSegmentIds, ids.Flat(), ".");
  cut.Out(AsMatrix(call.AllocateOutput()), ".c").Run();
}

// The stock kernel gets some rows at a time, with their ids numbered anew.
void SegmentsByStretches(Call& call, const Tensor& ids, const Tensor& out, Combine combine) {
  using namespace segment;
  const Tensor data = call.input(kData);
  const Lookup whole = RowsOf(out, ids.size());
  RequireUpdatesFit(out, whole, ids.shape, data);
  if (!out.size()) return;
  const int64_t step = RowsInStretch(call, whole.row);
  RowTotals totals(call, out, combine, /*several=*/ids.size() > step);
  ForEachBox({ids.size()}, step, [&](const Box& box) {
    const Distinct segments = DistinctIn(call, ids.View(box.first, box.shape));
    const Tensor part = call.Temporary(PartialType(out.dtype), {segments.values.size(), whole.row});
    call.RunStock({{kData, data.View(box.first * whole.row, {box.shape[0], whole.row})},
                   {kSegmentIds, segments.places},
                   {kNumSegments, segments.values.size()}},
                  {part}, {{"Tindices", Type::kInt64}});
    totals.Add(segments.values, part);
  });
  totals.Finish();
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
  const bool is_long =
      IsLongColumn(call, std::max(call.size(kSegmentIds), call.output_shape().at(0)));
  if (call.deterministic() && !is_long) return SegmentsByColumns(call);
  const Tensor ids = DeviceIndices(call, kSegmentIds), out = call.AllocateOutput();
  const uint64_t identity = combine == Combine::kAdd ? 0 : IdentityOf(combine, out.dtype);
  FillWith(call, out, identity ? &identity : nullptr);
  if (call.deterministic() && OrderShows(call.input(kData), combine)) {
    return SegmentsByStretches(call, ids, out, combine);
  }
  Update(call, out, ids, RowsOf(out, ids.size()), ids.shape, call.input(kData), combine);
}

// Only rows and columns are counted in the type of the ids.
bool SegmentSumPasses(const Inputs& inputs) {
  using namespace segment;
  const Tensor &data = inputs[kData], &ids = inputs[kSegmentIds], &segments = inputs[kNumSegments];
  // The plan checks that int32 totals fit.
  return !inputs.deterministic && data.dtype != Type::kInt32 && ids.size() > 0 &&
         segments.size() == 1 && std::max(ids.size(), data.size() / ids.size()) <= kSafeLimit &&
         inputs.products[kNumSegments] <= kSafeLimit;
}

}  // namespace

void AddUnsortedSegmentsRules(RuleTable& table) {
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
