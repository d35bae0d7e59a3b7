// Ops on rows of logits.

#include <cmath>

#include "plans/core/rows.h"
#include "plans/core/rule.h"
#include "plans/core/totals.h"

namespace tf_int64::plans {
namespace {

namespace logits_op {
enum Input { kLogits, kLabels, kK };
enum Output { kLosses, kGradient };  // Of a cross-entropy.
}  // namespace logits_op

// For a kernel that reduces the rows of logits, and has temporaries `spread` times as large.
Rows ReducedRows(Call& call, int64_t spread) {
  return Rows(call, OneColumnBound(call) ? kThreadsPerRow : spread);
}

// Room for two copies of a part in float32, or for one in int64.
int64_t PartOfLongRow(Call& call) { return DivideUp(call.queue().piece(), 8); }

// A tensor with one row stands for all rows.
Tensor RowOf(const Tensor& matrix, int64_t row) {
  const int64_t length = matrix.rank() ? matrix.shape.back() : 1;
  return matrix.View(matrix.size() == length ? 0 : row * length, {length});
}

// In float32 or wider. A row with one element stands for all of its places.
Tensor WidePart(Call& call, const Tensor& row, const Box& box) {
  const Type wide = PartialType(row.dtype);
  if (row.size() > 1) return CastTo(call, row.View(box.first, box.shape), wide);
  const Tensor part = call.Temporary(wide, box.shape);
  Repeat(call, row, part);
  return part;
}

// One row that is too long for the stock kernel takes three passes:
//
//   shift = max(x),  log_sum = log(sum(exp(x - shift))),  log softmax = x - shift - log_sum
//
// No exponent is above 0, so none overflows, and the sum is at least 1. `visit` gets each part of
// the log softmax in float32 or wider, and may overwrite it and that part of the logits.
void ForEachLogSoftmax(Call& call, const Tensor& logits, int64_t length,
                       const std::function<void(const Box&, const Tensor&)>& visit) {
  const int64_t limit = PartOfLongRow(call);
  Total largest("Maximum"), sum;
  ForEachBox(logits.shape, limit, [&](const Box& box) {
    largest.Add(call, Apply(call, "Max", {logits.View(box.first, box.shape), Shape{0}}));
  });
  const Tensor shift = CastTo(call, largest.Finish(call), PartialType(logits.dtype)).View(0, {});
  const auto shifted = [&](const Box& box) {
    return Apply(call, "Sub", {WidePart(call, logits, box), shift});
  };
  ForEachBox({length}, limit, [&](const Box& box) {
    const Tensor part = shifted(box);
    sum.Add(call, Apply(call, "Sum", {Apply(call, "Exp", {part}, part), Shape{0}}));
  });
  const Tensor log_sum = Apply(call, "Log", {sum.Finish(call)}).View(0, {});
  ForEachBox({length}, limit, [&](const Box& box) {
    const Tensor part = shifted(box);
    visit(box, Apply(call, "Sub", {part, log_sum}, part));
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
  for (int64_t row = 0; row < in.size() / length; ++row) {
    ForEachLogSoftmax(call, RowOf(in, row), length, [&](const Box& box, const Tensor& part) {
      if (!logarithm) Apply(call, "Exp", {part}, part);
      CastTo(call, part, out.dtype, RowOf(out, row).View(box.first, box.shape));
    });
  }
}

void CrossEntropy(Call& call) {
  using namespace logits_op;
  const int64_t length = call.output_shape(kGradient).back();
  if (length <= call.limit()) {
    Rows rows(call, /*spread=*/2);
    rows.In(kLogits, PerRow::kVector).In(kLabels, PerRow::kVector);
    return rows.Out(PerRow::kScalar).OutInPlaceOf(kLogits, PerRow::kVector).Run();
  }
  const Tensor logits = call.input(kLogits), losses = call.AllocateOutput(kLosses),
               gradient = call.AllocateOutput(kGradient, {kLogits});
  for (int64_t row = 0; row < losses.size(); ++row) {
    Total loss;
    ForEachLogSoftmax(call, RowOf(logits, row), length, [&](const Box& box, const Tensor& part) {
      const Tensor labels = WidePart(call, RowOf(call.input(kLabels), row), box);
      const Tensor sum = Apply(call, "Sum", {Apply(call, "Mul", {labels, part}), Shape{0}});
      loss.Add(call, Apply(call, "Neg", {sum}));
      Apply(call, "Sub", {Apply(call, "Exp", {part}, part), labels}, part);
      CastTo(call, part, gradient.dtype, RowOf(gradient, row).View(box.first, box.shape));
    });
    loss.Finish(call, losses.View(row, {1}));
  }
}

// On a GPU, a label that is out of range makes its row's loss and gradient NaN.
void SparseCrossEntropy(Call& call) {
  using namespace logits_op;
  const Tensor logits = call.input(kLogits);
  const int64_t length = logits.shape.back();
  if (length <= call.limit()) {
    Rows rows = ReducedRows(call, /*spread=*/1);
    rows.In(kLogits, PerRow::kVector).In(kLabels, PerRow::kScalar);
    return rows.Out(PerRow::kScalar).OutInPlaceOf(kLogits, PerRow::kVector).Run();
  }
  const Tensor losses = call.AllocateOutput(kLosses),
               gradient = call.AllocateOutput(kGradient, {kLogits});
  const Shape labels = DownloadIntegers(call, call.input(kLabels));
  const Tensor one = CastTo(call, Scalar(call, Type::kFloat32, 1.f), PartialType(logits.dtype));
  for (int64_t row = 0; row < losses.size(); ++row) {
    const Tensor loss = losses.View(row, {1}), out = RowOf(gradient, row);
    if (labels[row] < 0 || labels[row] >= length) {
      for (const Tensor& each : {loss, out}) Repeat(call, Scalar(call, Type::kFloat32, NAN), each);
      continue;
    }
    ForEachLogSoftmax(call, RowOf(logits, row), length, [&](const Box& box, const Tensor& part) {
      const int64_t at = labels[row] - box.first;
      const Tensor own = at >= 0 && at < part.size() ? part.View(at, {1}) : Tensor();
      if (own.data) CastTo(call, Apply(call, "Neg", {own}), loss.dtype, loss);
      Apply(call, "Exp", {part}, part);
      if (own.data) Apply(call, "Sub", {own, one}, own);
      CastTo(call, part, out.dtype, out.View(box.first, box.shape));
    });
  }
}

// As in the stock kernel, a row that is not all finite has no class among its top k.
bool IsInTopOfLongRow(Call& call, const Tensor& row, int64_t target, int64_t k) {
  if (target < 0 || target >= row.size()) return false;
  int64_t above = 0;
  bool is_finite = true;
  ForEachBox(row.shape, PartOfLongRow(call), [&](const Box& box) {
    const Tensor part = row.View(box.first, box.shape);
    const Tensor marks =
        CastTo(call, Apply(call, "Greater", {part, row.View(target, {})}), Type::kInt64);
    above += DownloadIntegers(call, Apply(call, "Sum", {marks, Shape{0}}))[0];
    const Tensor all = Apply(call, "All", {Apply(call, "IsFinite", {part}), Shape{0}});
    is_finite &= Download<char>(call, all)[0] != 0;
  });
  return is_finite && above < k;
}

// The kernel marks each class of each row with an int64.
void InTopK(Call& call) {
  using namespace logits_op;
  const Tensor logits = call.input(kLogits);
  if (logits.shape.back() <= call.limit()) {
    Rows rows = ReducedRows(call, /*spread=*/4);
    return rows.In(kLogits, PerRow::kVector)
        .In(kLabels, PerRow::kScalar)
        .Out(PerRow::kScalar)
        .Run();
  }
  if (call.rank(kK)) throw InvalidArgument("k must be a scalar");
  const Tensor out = call.AllocateOutput();
  const int64_t k = DownloadIntegers(call, call.input(kK))[0];
  std::vector<char> answers;
  for (int64_t target : DownloadIntegers(call, call.input(kLabels))) {
    answers.push_back(IsInTopOfLongRow(call, RowOf(logits, answers.size()), target, k));
  }
  call.queue().Upload(out.data, answers.data(), out.bytes());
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
