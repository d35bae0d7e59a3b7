// Scan: a lane is the elements along the scanned axis. The stock kernel takes some lanes at a time,
// or a stretch of them after their running total.

#include "plans/core/cut.h"
#include "plans/core/rule.h"
#include "plans/core/totals.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

namespace scan_op {
enum Input { kX, kAxis };
}

// What a part counts for if it is copied, and the fewest rows for which a piece of lanes has room.
constexpr int64_t kScanCopyWeight = 4, kLeastStretchRows = 64;

// Scans `terms` along `axis`, into `out` if that has data.
using ScanPiece = Tensor (*)(Call&, const Tensor& terms, int64_t axis, const Tensor& out,
                             bool exclusive);

Tensor ScanAsItIs(Call& call, const Tensor& terms, int64_t axis, const Tensor& out,
                  bool exclusive) {
  return call.RunStock({{scan_op::kX, terms}, {scan_op::kAxis, axis}}, {out},
                       {{"exclusive", exclusive}})[0];
}

// A running total of a large tensor raises where int32 would wrap.
Tensor SumInInt64(Call& call, const Tensor& terms, int64_t axis, const Tensor& out,
                  bool exclusive) {
  const Tensor sums = call.Run("Cumsum", {CastTo(call, terms, Type::kInt64), axis}, {},
                               {{"exclusive", exclusive}, {"reverse", call.flag("reverse")}})[0];
  RequireTotalsFitInt32(call, sums);
  return CastTo(call, sums, Type::kInt32, out);
}

// `in` and `out` are [length, width], of which this scans the columns that `lanes` has. Each
// stretch gets an inclusive scan with one more row before it, which holds the total t so far:
//
//   [t, x0, x1] -> [t, t + x0, t + x0 + x1]
//
// All rows but the first are the stretch's inclusive scan, all but the last its exclusive one, and
// the last is the next total. A reverse scan is the mirror image of that.
void ScanStretches(Call& call, const Tensor& in, const Tensor& out, const Window& lanes,
                   ScanPiece scan, int64_t weight) {
  const int64_t length = in.shape[0], column = lanes.origin[1], width = lanes.shape[1];
  const int64_t step =
      std::max<int64_t>(call.queue().piece() / (kScanCopyWeight * weight) / width, 1);
  const bool reverse = call.flag("reverse"), exclusive = call.flag("exclusive");
  // The exclusive scan of a single row is the operation's identity.
  const Tensor total = call.Temporary(in.dtype, {1, width});
  scan(call, Read(call, in, {{0, column}, {1, width}}), /*axis=*/0, total, /*exclusive=*/true);
  for (int64_t done = 0; done < length; done += step) {
    const int64_t rows = std::min(step, length - done);
    const int64_t first = reverse ? length - done - rows : done;
    const Tensor terms = call.Temporary(in.dtype, {rows + 1, width});
    const int64_t total_row = reverse ? rows : 0, next_total_row = reverse ? 0 : rows;
    const int64_t terms_row = reverse ? 0 : 1;
    const int64_t results_row = exclusive ? 1 - terms_row : terms_row;
    Write(call, total, terms, {total_row, 0});
    Copy(call, in, {{first, column}, {rows, width}}, terms, {terms_row, 0});
    const Tensor sums = scan(call, terms, /*axis=*/0, /*out=*/{}, /*exclusive=*/false);
    Copy(call, sums, {{results_row, 0}, {rows, width}}, out, {first, column});
    Copy(call, sums, {{next_total_row, 0}, {1, width}}, total, {0, 0});
  }
}

// `weight` is how many times the usual memory `scan` takes.
void ScanInPieces(Call& call, ScanPiece scan, int64_t weight) {
  using namespace around;
  using namespace scan_op;
  const Shape shape =
      Around(call.input(kX).shape, AxisIn(call.rank(kX), call.integers(kAxis).at(0)));
  const Tensor in = call.input(kX).View(0, shape), out = call.AllocateOutput().View(0, shape);
  if (shape[kAlong] <= call.queue().piece() / weight / (shape[kInner] > 1 ? kScanCopyWeight : 1)) {
    return Cut(call, weight).In(kX, in, "a.b").Out(out, "a.b").Run([&](Piece& piece) {
      scan(call, piece.input(kX), kAlong, piece.outputs[0], call.flag("exclusive"));
    });
  }
  const Shape plane = {shape[kAlong], shape[kInner]};
  const int64_t most_lanes = DivideUp(call.queue().piece(), kLeastStretchRows);
  for (int64_t first = 0; first < in.size(); first += Product(plane)) {
    ForEachBox({shape[kInner]}, most_lanes, [&](const Box& box) {
      ScanStretches(call, in.View(first, plane), out.View(first, plane),
                    {{0, box.first}, {shape[kAlong], box.shape[0]}}, scan, weight);
    });
  }
}

void Scan(Call& call) { ScanInPieces(call, ScanAsItIs, /*weight=*/1); }

void RunningSum(Call& call) {
  if (call.input(scan_op::kX).dtype != Type::kInt32) return Scan(call);
  ScanInPieces(call, SumInInt64, kInt64Weight);
}

}  // namespace

void AddScanRules(RuleTable& table) {
  table.For("Cumprod CumulativeLogsumexp").Plan("scan", Scan);
  table.For("Cumsum").Plan("scan", RunningSum);
}

}  // namespace tf_int64::plans
