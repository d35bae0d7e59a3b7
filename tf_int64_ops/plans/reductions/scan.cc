// Scan: the stock kernel takes some lanes at a time, or a stretch of them after their running
// total.

#include "plans/core/cut.h"
#include "plans/core/rule.h"
#include "plans/core/totals.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

// Scans `terms` along `axis`, into `out` if that has data.
using ScanPiece = Tensor (*)(Call&, const Tensor& terms, int64_t axis, const Tensor& out,
                             bool exclusive);

Tensor ScanAsItIs(Call& call, const Tensor& terms, int64_t axis, const Tensor& out,
                  bool exclusive) {
  return call.RunStock({{0, terms}, {1, axis}}, {out}, {{"exclusive", exclusive}})[0];
}

// A running total of a large tensor raises where int32 would wrap.
Tensor SumInInt64(Call& call, const Tensor& terms, int64_t axis, const Tensor& out,
                  bool exclusive) {
  const Tensor sums = call.Run("Cumsum", {CastTo(call, terms, Type::kInt64), axis}, {},
                               {{"exclusive", exclusive}, {"reverse", call.flag("reverse")}})[0];
  RequireTotalsFitInt32(call, sums);
  return CastTo(call, sums, Type::kInt32, out);
}

// `in` and `out` are [length, width]. Each stretch is scanned with one more row at its start, which
// holds the total so far.
void ScanStretches(Call& call, const Tensor& in, const Tensor& out, const Window& lanes,
                   ScanPiece scan, int64_t weight) {
  const int64_t length = in.shape[0], column = lanes.origin[1], width = lanes.shape[1];
  const int64_t step = std::max<int64_t>(call.queue().piece() / (4 * weight) / width, 1);
  const bool reverse = call.flag("reverse"), exclusive = call.flag("exclusive");
  // The exclusive scan of a single row is the operation's identity.
  const Tensor total = call.Temporary(in.dtype, {1, width});
  scan(call, Read(call, in, {{0, column}, {1, width}}), 0, total, true);
  for (int64_t done = 0; done < length; done += step) {
    const int64_t rows = std::min(step, length - done),
                  first = reverse ? length - done - rows : done;
    const Tensor terms = call.Temporary(in.dtype, {rows + 1, width});
    Write(call, total, terms, {reverse ? rows : 0, 0});
    Copy(call, in, {{first, column}, {rows, width}}, terms, {!reverse, 0});
    const Tensor sums = scan(call, terms, 0, {}, false);
    Copy(call, sums, {{reverse == exclusive, 0}, {rows, width}}, out, {first, column});
    Copy(call, sums, {{reverse ? 0 : rows, 0}, {1, width}}, total, {0, 0});
  }
}

// `weight` is how many times the usual memory `scan` takes.
void ScanInPieces(Call& call, ScanPiece scan, int64_t weight) {
  const Shape shape = Around(call.input(0).shape, AxisIn(call.rank(0), call.integers(1).at(0)));
  const Tensor in = call.input(0).View(0, shape), out = call.AllocateOutput().View(0, shape);
  if (shape[1] <= call.queue().piece() / weight / (shape[2] > 1 ? 4 : 1)) {
    return Cut(call, weight).In(0, in, "a.b").Out(out, "a.b").Run([&](Piece& piece) {
      scan(call, piece.input(0), 1, piece.outputs[0], call.flag("exclusive"));
    });
  }
  const Shape plane = {shape[1], shape[2]};
  for (int64_t first = 0; first < in.size(); first += Product(plane)) {
    ForEachBox({shape[2]}, DivideUp(call.queue().piece(), 64), [&](const Box& box) {
      ScanStretches(call, in.View(first, plane), out.View(first, plane),
                    {{0, box.first}, {shape[1], box.shape[0]}}, scan, weight);
    });
  }
}

void Scan(Call& call) { ScanInPieces(call, ScanAsItIs, 1); }

void RunningSum(Call& call) {
  if (call.input(0).dtype != Type::kInt32) return Scan(call);
  ScanInPieces(call, SumInInt64, kInt64Weight);
}

}  // namespace

void AddScanRules(RuleTable& table) {
  table.For("Cumprod CumulativeLogsumexp").Plan("scan", Scan);
  table.For("Cumsum").Plan("scan", RunningSum);
}

}  // namespace tf_int64::plans
