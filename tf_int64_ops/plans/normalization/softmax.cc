// Ops on rows of logits.

#include "plans/core/rows.h"
#include "plans/core/rule.h"
#include "plans/core/totals.h"

namespace tf_int64::plans {
namespace {

namespace logits_op {
enum Input { kLogits, kLabels };
}

// For a kernel that reduces the rows of logits, and has temporaries `spread` times as large.
Rows ReducedRows(Call& call, int64_t spread) {
  return Rows(call, OneColumnBound(call) ? kThreadsPerRow : spread);
}

// One row that is too long for the stock kernel takes three passes, in float32 or wider:
//
//   shift = max(x),  log_sum = log(sum(exp(x - shift))),  log softmax = x - shift - log_sum
//
// No exponent is above 0, so none overflows, and the sum is at least 1.
void SoftmaxOfLongRow(Call& call, const Tensor& in, const Tensor& out, bool logarithm) {
  const Type wide = PartialType(in.dtype);
  constexpr int64_t kSpread = 8;  // Room for two copies of a part in float32.
  const int64_t limit = DivideUp(call.queue().piece(), kSpread);
  Total largest("Maximum"), sum;
  ForEachBox(in.shape, limit, [&](const Box& box) {
    largest.Add(call, Apply(call, "Max", {in.View(box.first, box.shape), Shape{0}}));
  });
  const Tensor shift = CastTo(call, largest.Finish(call), wide).View(0, {});
  const auto shifted = [&](const Box& box) {
    return Apply(call, "Sub", {CastTo(call, in.View(box.first, box.shape), wide), shift});
  };
  ForEachBox(in.shape, limit, [&](const Box& box) {
    const Tensor part = shifted(box);
    sum.Add(call, Apply(call, "Sum", {Apply(call, "Exp", {part}, part), Shape{0}}));
  });
  const Tensor log_sum = Apply(call, "Log", {sum.Finish(call)}).View(0, {});
  ForEachBox(in.shape, limit, [&](const Box& box) {
    const Tensor part = shifted(box);
    Apply(call, "Sub", {part, log_sum}, part);
    if (!logarithm) Apply(call, "Exp", {part}, part);
    CastTo(call, part, out.dtype, out.View(box.first, box.shape));
  });
}

void SoftmaxOrItsLog(Call& call, bool logarithm) {
  using namespace logits_op;
  const Tensor in = call.input(kLogits);
  const int64_t length = in.shape.back();
  // The kernel has two temporaries of its input's shape, in float32 or wider.
  const int64_t spread = in.element_bytes == 2 ? 4 : 2;
  if (length <= call.limit()) {
    return ReducedRows(call, spread)
        .In(kLogits, PerRow::kVector)
        .OutInPlaceOf(kLogits, PerRow::kVector)
        .Run();
  }
  const Tensor out = call.AllocateOutput(0, {kLogits});
  for (int64_t first = 0; first < in.size(); first += length) {
    SoftmaxOfLongRow(call, in.View(first, {length}), out.View(first, {length}), logarithm);
  }
}

// The outputs are each row's loss, and its gradient.
void CrossEntropy(Call& call) {
  using namespace logits_op;
  Rows rows(call, /*spread=*/2);
  rows.In(kLogits, PerRow::kVector).In(kLabels, PerRow::kVector);
  rows.Out(PerRow::kScalar).OutInPlaceOf(kLogits, PerRow::kVector).Run();
}

void SparseCrossEntropy(Call& call) {
  using namespace logits_op;
  Rows rows = ReducedRows(call, /*spread=*/1);
  rows.In(kLogits, PerRow::kVector).In(kLabels, PerRow::kScalar);
  rows.Out(PerRow::kScalar).OutInPlaceOf(kLogits, PerRow::kVector).Run();
}

// The kernel marks each class of each row with an int64.
void InTopK(Call& call) {
  using namespace logits_op;
  Rows rows = ReducedRows(call, /*spread=*/4);
  rows.In(kLogits, PerRow::kVector).In(kLabels, PerRow::kScalar).Out(PerRow::kScalar).Run();
}

}  // namespace

void AddSoftmaxRules(RuleTable& table) {
  table.For("Softmax").Plan("rows", With(SoftmaxOrItsLog, /*logarithm=*/false));
  table.For("LogSoftmax").Plan("rows", With(SoftmaxOrItsLog, /*logarithm=*/true));
  table.For("SoftmaxCrossEntropyWithLogits").Plan("rows", CrossEntropy).WhenEmpty(AllZeros);
  table.For("SparseSoftmaxCrossEntropyWithLogits").Plan("rows", SparseCrossEntropy);
  table.For("InTopKV2").Plan("rows", InTopK).WhenEmpty(AllZeros);
  table.For("InTopKV2 LogSoftmax Softmax SparseSoftmaxCrossEntropyWithLogits")
      .WorkBound(OneColumnBound, Screening::kSizes);
}

}  // namespace tf_int64::plans
