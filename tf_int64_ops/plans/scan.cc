// Scan: the stock kernel takes some lanes at a time, or a stretch of them after their running
// total.
#include "plans/cut.h"
#include "plans/plans.h"
#include "plans/views.h"

namespace tf_int64::plans {
namespace {

// `in` and `out` are [length, width]. Each stretch is scanned with one more row at its start, which
// holds the total so far.
void ScanStretches(Call& call, const Tensor& in, const Tensor& out, const Window& lanes) {
  const int64_t length = in.shape[0], column = lanes.origin[1], width = lanes.shape[1];
  const int64_t step = std::max<int64_t>(call.queue().piece() / 4 / width, 1);
  const bool reverse = call.flag("reverse"), exclusive = call.flag("exclusive");
  // The exclusive scan of a single row is the operation's identity.
  const Tensor total = call.Temporary(in.dtype, {1, width});
  call.RunStock({{0, Read(call, in, {{0, column}, {1, width}})}, {1, int64_t{0}}}, {total},
                {{"exclusive", true}});
  for (int64_t done = 0; done < length; done += step) {
    const int64_t rows = std::min(step, length - done),
                  first = reverse ? length - done - rows : done;
    const Tensor terms = call.Temporary(in.dtype, {rows + 1, width});
    Write(call, total, terms, {reverse ? rows : 0, 0});
    Copy(call, in, {{first, column}, {rows, width}}, terms, {!reverse, 0});
    const Tensor sums = call.RunStock({{0, terms}, {1, int64_t{0}}}, {}, {{"exclusive", false}})[0];
    Copy(call, sums, {{reverse == exclusive, 0}, {rows, width}}, out, {first, column});
    Copy(call, sums, {{reverse ? 0 : rows, 0}, {1, width}}, total, {0, 0});
  }
}

}  // namespace

void Scan(Call& call) {
  const Shape shape = Around(call.input(0).shape, AxisIn(call.rank(0), call.integers(1).at(0)));
  const Tensor in = call.input(0).View(0, shape), out = call.AllocateOutput().View(0, shape);
  if (shape[1] <= call.queue().piece() / (shape[2] > 1 ? 4 : 1)) {
    return Cut(call).In(0, in, "a.b").Out(out, "a.b").Run([&](Piece& piece) {
      piece.inputs.emplace_back(1, int64_t{1});
      call.RunStock(piece.inputs, piece.outputs);
    });
  }
  const Shape plane = {shape[1], shape[2]};
  for (int64_t first = 0; first < in.size(); first += Product(plane)) {
    ForEachBox({shape[2]}, DivideUp(call.queue().piece(), 64), [&](const Box& box) {
      ScanStretches(call, in.View(first, plane), out.View(first, plane),
                    {{0, box.first}, {shape[1], box.shape[0]}});
    });
  }
}

}  // namespace tf_int64::plans
