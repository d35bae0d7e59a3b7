// The optimizers' updates. Their first input is a variable, and so are their slots. Each piece is
// aligned, or goes through memory that was allocated before the first was written.

#include "kernels/range.h"
#include "plans/core/parts.h"
#include "plans/core/rule.h"
#include "plans/core/updates.h"

namespace tf_int64::plans {
namespace {

constexpr int64_t kLeastRowWeight = 4;  // A short row still has its index in int64.

// The rows of a tensor, `step` at a time, in aligned memory.
class AlignedRows {
 public:
  AlignedRows(Call& call, const Tensor& all, int64_t step) : queue_(call.queue()), all_(all) {
    if (step >= all.shape[0] || IsAligned(View(step, 0))) return;
    buffer_ = TemporaryLike(call, View(0, step));
  }

  Tensor At(const Box& rows) const {
    const Tensor view = View(rows.first, rows.shape[0]);
    if (!buffer_.data) return view;
    queue_.CopyBytes(buffer_.data, view.data, view.bytes());
    return buffer_.View(0, view.shape);
  }

 private:
  Tensor View(int64_t first, int64_t count) const {
    Shape shape = all_.shape;
    shape[0] = count;
    return all_.View(first * Product(shape, 1), shape);
  }

  Queue& queue_;
  const Tensor all_;
  Tensor buffer_;
};

// Every input that is not a scalar is like the variable.
void DenseUpdate(Call& call) {
  call.Lock(/*writes=*/true);
  constexpr int kVariable = 0;
  const Shape shape = call.input(kVariable).shape;
  std::vector<int> arrays;
  for (int i = 0; i < call.input_count(); ++i) {
    // After the variables come the settings, of which some kernels take one in any shape.
    const bool is_setting = i > kVariable && call.rank(i - 1) == 0 && call.size(i) == 1;
    if (call.rank(i) == 0 || is_setting) continue;
    if (call.input(i).shape != shape) {
      throw InvalidArgument("a slot or the gradient does not have the variable's shape");
    }
    arrays.push_back(i);
  }
  if (arrays.size() < 2) throw InvalidArgument("the gradient does not have the variable's shape");
  ForEachBox({Product(shape)}, std::max(call.queue().piece(), kAlignment), [&](const Box& box) {
    Replaced parts;
    for (int i : arrays) parts.emplace_back(i, call.input(i).View(box.first, box.shape));
    call.RunStock(parts, {});
  });
}

// The variables and the gradient become vectors, so that each element is a row to the stock kernel.
// It skips an index that is out of range.
void UpdateLongRows(Call& call, int gradient_input, int indices_input) {
  const Tensor gradient = call.input(gradient_input);
  const Shape table = call.input(0).shape;
  const int64_t entries = call.size(indices_input);
  RequireUpdatesFit(call.input(0), RowsOf(call.input(0), entries), {entries}, gradient);
  Replaced inputs(2);
  for (int i = 0; i < gradient_input; ++i) {
    if (call.rank(i) == 0) continue;
    if (call.input(i).shape != table)
      throw InvalidArgument("a slot does not have the variable's shape");
    inputs.emplace_back(i, call.input(i).Flat());
  }
  const int64_t row = Product(table, 1), one = 1;
  const int64_t step = std::min(DivideUp(call.queue().piece(), kLeastRowWeight + 1), row);
  const Tensor places = call.Temporary(Type::kInt64, {step});
  const Tensor values = call.Temporary(gradient.dtype, {step});
  const Shape indices = DownloadIntegers(call, call.input(indices_input));
  for (size_t entry = 0; entry < indices.size(); ++entry) {
    if (indices[entry] < 0 || indices[entry] >= table[0]) continue;
    ForEachBox({row}, step, [&](const Box& box) {
      const int64_t first = indices[entry] * row + box.first;
      Range(call.queue(), &first, &one, places.View(0, box.shape));
      Write(call, gradient.View(entry * row + box.first, box.shape), values, {0});
      inputs[0] = {gradient_input, values.View(0, box.shape)};
      inputs[1] = {indices_input, places.View(0, box.shape)};
      call.RunStock(inputs, {}, {{"Tindices", Type::kInt64}});
    });
  }
}

// The stock kernel finds its place in the variable in the type of the indices, so they are widened.
// They are the last input that is not a scalar, and follow the gradient.
void SparseUpdate(Call& call) {
  call.Lock(/*writes=*/true);
  int indices_input = call.input_count() - 1;
  while (indices_input > 1 && call.rank(indices_input) == 0) --indices_input;
  const Tensor indices = call.input(indices_input), gradient = call.input(indices_input - 1);
  if (indices.rank() != 1 || gradient.rank() == 0 || gradient.shape[0] != indices.size() ||
      (indices.dtype != Type::kInt32 && indices.dtype != Type::kInt64)) {
    throw InvalidArgument("the indices must be a vector, with a row of the gradient for each");
  }
  const int64_t row = Product(gradient.shape, 1);
  if (row > call.limit()) return UpdateLongRows(call, indices_input - 1, indices_input);
  const int64_t step =
      StepWithin(std::max<int64_t>(call.queue().piece() / std::max(row, kLeastRowWeight), 1));
  const AlignedRows gradients(call, gradient, step);
  const AlignedRows wide_indices(call, CastInPieces(call, indices, Type::kInt64), step);
  ForEachBox(indices.shape, step, [&](const Box& rows) {
    call.RunStock({{indices_input - 1, gradients.At(rows)}, {indices_input, wide_indices.At(rows)}},
                  {}, {{"Tindices", Type::kInt64}});
  });
}

}  // namespace

void AddOptimizersRules(RuleTable& table) {
  table
      .For(
          "ApplyAdaMax ApplyAdadelta ApplyAdagrad ApplyAdagradV2 ApplyAdam ApplyAddSign "
          "ApplyCenteredRMSProp ApplyFtrl ApplyFtrlV2 ApplyGradientDescent ApplyMomentum "
          "ApplyPowerSign ApplyProximalAdagrad ApplyRMSProp ResourceApplyAdaMax "
          "ResourceApplyAdadelta ResourceApplyAdagrad ResourceApplyAdagradV2 ResourceApplyAdam "
          "ResourceApplyAdamWithAmsgrad ResourceApplyAddSign ResourceApplyCenteredRMSProp "
          "ResourceApplyFtrl ResourceApplyFtrlV2 ResourceApplyGradientDescent "
          "ResourceApplyKerasMomentum ResourceApplyMomentum ResourceApplyPowerSign "
          "ResourceApplyProximalAdagrad ResourceApplyRMSProp")
      .Plan("map", DenseUpdate);
  table
      .For(
          "ResourceSparseApplyAdadelta ResourceSparseApplyAdagrad ResourceSparseApplyAdagradV2 "
          "ResourceSparseApplyFtrl ResourceSparseApplyFtrlV2 ResourceSparseApplyKerasMomentum "
          "ResourceSparseApplyProximalAdagrad SparseApplyAdadelta SparseApplyAdagrad "
          "SparseApplyAdagradV2 SparseApplyFtrl SparseApplyFtrlV2 SparseApplyProximalAdagrad")
      .Plan("rows", SparseUpdate);
}

}  // namespace tf_int64::plans
