// Ops that pick elements by their values: the largest, the true ones, or those of a partition.
#include "plans/reductions/selection.h"

#include <cmath>

#include "kernels/indexed.h"
#include "kernels/range.h"
#include "plans/core/cut.h"
#include "plans/core/picks.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"
#include "plans/reductions/cub.h"

namespace tf_int64::plans {
namespace {

namespace top_k {
enum Input { kInput };
enum Output { kValues, kIndices };
}  // namespace top_k

// A sort keeps two copies of the values and two of their indices.
constexpr int64_t kSortSpread = 8;

Tensor Shifted(Call& call, const Tensor& indices, int64_t by, const Tensor& out) {
  const Tensor wide = CastTo(call, indices, Type::kInt64);
  return Apply(call, "AddV2", {wide, Scalar(call, Type::kInt64, by)}, out);
}

// Writes those of the int64 `candidates` that `chosen` names, in the output's type.
void Choose(Call& call, const Tensor& candidates, const Tensor& chosen, const Tensor& out) {
  const Tensor wide = call.Temporary(Type::kInt64, {chosen.size()});
  Gather(call.queue(), candidates, chosen,
         {/*batch=*/1, /*outer=*/1, /*entries=*/chosen.size(), /*bounds=*/{candidates.size()}},
         wide);
  CastTo(call, wide, out.dtype, out);
}

void TopK(Call& call) {
  using namespace top_k;
  const Tensor in = call.input(kInput), values = call.AllocateOutput(kValues),
               indices = call.AllocateOutput(kIndices);
  if (values.size() == 0) return;
  const int64_t length = in.shape.back(), rows = in.size() / length, k = values.shape.back();
  RequireFits(length - 1, indices.dtype, "an index");
  if (length <= call.limit()) {
    Cut cut(call, kSortSpread);
    cut.In(kInput, in.View(0, {rows, length}), "r.").Out(values.View(0, {rows, k}), "r.");
    return cut.Out(indices.View(0, {rows, k}), "r.").Run();
  }
  for (int64_t row = 0; row < rows; ++row) {
    TopOfLongRow(call, in.View(row * length, {length}), values.View(row * k, {k}),
                 indices.View(row * k, {k}));
  }
}

// Outside XLA it is the exact top-k of the last axis, whatever its other attributes say.
void ApproximateTopK(Call& call) {
  using namespace top_k;
  Shape shape = call.input(kInput).shape;
  const int64_t k = call.integer_attribute("k");
  if (shape.empty() || shape.back() < k)
    throw InvalidArgument("a row must have at least k elements");
  shape.back() = k;
  for (int output : {kValues, kIndices}) call.SetOutputShape(output, shape);
  TopK(call);
}

// Only a call with a very long axis comes here. As for TopK, each stretch gives a candidate. The
// kernel gives each stretch a single thread, so they are short.
void ArgExtreme(Call& call) {
  enum { kInput, kDimension };
  using namespace around;
  const Shape shape =
      Around(call.input(kInput).shape, AxisIn(call.rank(kInput), call.integers(kDimension).at(0)));
  const Tensor in = call.input(kInput).View(0, shape), out = call.AllocateOutput();
  constexpr int64_t kSpread = 4;  // Room for a copy of a part.
  const int64_t step = DivideUp(call.queue().piece(), kSpread);
  const auto extreme = [&](const Tensor& part, const Tensor& place) {
    return call.RunStock({{kInput, part}, {kDimension, int64_t{kAlong}}}, {place},
                         {{"output_type", Type::kInt64}})[0];
  };
  RequireFits(shape[kAlong] - 1, out.dtype, "an index");
  if (shape[kAlong] <= step) {
    Cut cut(call);
    cut.In(kInput, in, "a.b").Out(out.View(0, {shape[kOuter], shape[kInner]}), "ab");
    return cut.Run([&](Piece& piece) {
      call.RunStock({{kInput, piece.input(kInput)}, {kDimension, int64_t{kAlong}}}, piece.outputs);
    });
  }
  const int64_t width = std::sqrt(step), stretches = DivideUp(shape[kAlong], width);
  ForEachBox({shape[kOuter], 1, shape[kInner]}, 1, [&](const Box& lane) {
    const Tensor best = call.Temporary(in.dtype, {1, stretches});
    const Tensor places = call.Temporary(Type::kInt64, {stretches});
    // Several whole stretches at a time, as the rows of a matrix. A short last one comes alone.
    for (int64_t done = 0; done < stretches;) {
      const int64_t first = done * width, length = std::min(width, shape[kAlong] - first);
      const int64_t count = std::min(step, shape[kAlong] - first) / length;
      const Window window{{lane.origin[kOuter], first, lane.origin[kInner]},
                          {1, count * length, 1}};
      const Tensor part = Read(call, in, window).View(0, {count, length}), at = extreme(part, {});
      Gather(call.queue(), part, at,
             {/*batch=*/count, /*outer=*/1, /*entries=*/1, /*bounds=*/{length}},
             best.View(done, {count}));
      const Tensor starts = places.View(done, {count});
      Range(call.queue(), &first, &width, starts);
      Apply(call, "AddV2", {starts, at}, starts);
      done += count;
    }
    Choose(call, places, extreme(best, {}), out.View(lane.first, {1}));
  });
}

// Each element can give an int64 for each axis.
void Where(Call& call) {
  const Tensor in = call.input(0);
  const int64_t spread = 2 * in.rank() * DivideUp(sizeof(int64_t), in.element_bytes);
  JoinPicks(call, in.shape, DivideUp(call.queue().piece(), spread), [&](const Box& box) {
    const Tensor found = call.RunStock({{0, in.View(box.first, box.shape)}}, {})[0];
    if (found.size()) Apply(call, "AddV2", {found, Upload(call, Type::kInt64, box.origin)}, found);
    return Tensors{found};
  });
}

void Partition(Call& call) {
  enum { kData, kPartitions };
  const Tensor data = call.input(kData), partitions = call.input(kPartitions);
  if (!partitions.size()) throw Declined();
  const int64_t row = data.size() / partitions.size();
  if (row > kSafeLimit) throw Declined();
  const int64_t rows = std::max<int64_t>(call.queue().piece() / (2 * row + 2 * kSortSpread), 1);
  JoinPicks(call, {partitions.size()}, rows, [&](const Box& box) {
    Shape shape = box.shape;
    shape.insert(shape.end(), data.shape.begin() + partitions.rank(), data.shape.end());
    return call.RunStock({{kData, data.View(box.first * row, shape)},
                          {kPartitions, partitions.View(box.first, box.shape)}},
                         {});
  });
}

bool AxesFit(const Inputs& inputs) { return !inputs.has_long_axis(0); }

// v labels the values that are looked for in a row.
void SearchSorted(Call& call) {
  enum { kSortedInputs, kValues };
  RequireFits(call.dim(kSortedInputs, 1), call.output_type(), "an index");
  Cut(call).In(kSortedInputs, "r.").In(kValues, "rv").Out(call.AllocateOutput(), "rv").Run();
}

}  // namespace

// Each of a row's top k is among the top k of its stretch. Those candidates are kept in their
// order, so that their own top k breaks ties as one run would. A stretch has at least 2k elements,
// so that there are fewer candidates than elements.
void TopOfLongRow(Call& call, const Tensor& row, const Tensor& values, const Tensor& indices) {
  const int64_t k = values.size(), step = std::max(call.queue().piece() / kSortSpread, 2 * k);
  const int64_t count = row.size() / step * k + std::min(row.size() % step, k);
  if (std::max(count, step) > kSafeLimit) throw Declined();
  const Tensor best = call.Temporary(row.dtype, {count});
  const Tensor places = call.Temporary(Type::kInt64, {count});
  const auto top = [&](const Tensor& in, const Tensor& out) {
    return call.Run("TopKV2", {in, out.size()}, {out})[top_k::kIndices];
  };
  for (int64_t first = 0; first < row.size(); first += step) {
    const int64_t length = std::min(step, row.size() - first), at = first / step * k;
    const Shape kept = {std::min(length, k)};
    Shifted(call, top(row.View(first, {length}), best.View(at, kept)), first,
            places.View(at, kept));
  }
  Choose(call, places, top(best, values), indices);
}

void AddSelectionRules(RuleTable& table) {
  table.For("TopKV2").Plan("rows", TopK);
  table.For("ApproxTopK").Plan("rows", ApproximateTopK);
  table.For("ArgMax ArgMin").Plan("reduce", ArgExtreme).PassIf(AxesFit);
  table.For("Where").Plan("rows", Where).Above(kCubLimit);
  table.For("DynamicPartition").Plan("rows", Partition);
  table.For("LowerBound UpperBound").Plan("rows", SearchSorted);
}

}  // namespace tf_int64::plans
