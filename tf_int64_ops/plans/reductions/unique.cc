// Unique takes a stretch at a time, and looks its distinct values up among those found before.
// The stock kernel does both: of `[known, new]` it keeps the known ones in their places. That gives
// the indices. The values are then dropped, to make room for the outputs, and found again.

#include "kernels/indexed.h"
#include "plans/core/parts.h"
#include "plans/core/rule.h"
#include "plans/core/updates.h"
#include "plans/reductions/cub.h"

namespace tf_int64::plans {
namespace {

namespace unique {
enum Output { kValues, kIndices, kCounts };
// The kernel sorts its values with their positions, and keeps several arrays of those.
constexpr int64_t kSpread = 32;
}  // namespace unique

Tensors UniqueIn(Call& call, const Tensor& values, Type index_type) {
  return call.Run("Unique", {values}, {}, {{"out_idx", index_type}});
}

// The distinct values so far, in their order, as blocks that are each small enough to sort.
class DistinctValues {
 public:
  DistinctValues(Call& call, int64_t block_size) : call_(call), block_size_(block_size) {}

  int64_t size() const {
    return blocks_.empty() ? 0 : blocks_.back().first + blocks_.back().values.size();
  }

  // Takes in the distinct values of a stretch, and returns the int64 number of each.
  Tensor Add(Tensor rest) {
    using namespace unique;
    Tensor numbers = Counting(call_, rest.size());
    // A number from a block's first on stands for a place in `rest`.
    for (auto block = blocks_.begin(); block != blocks_.end() && rest.size(); ++block) {
      const int64_t known = block->values.size();
      const Tensors both = UniqueIn(call_, Concatenated(call_, block->values, rest), Type::kInt64);
      const Tensor first = Scalar(call_, Type::kInt64, block->first);
      const Tensor places = RowsAt(call_, both[kIndices].View(known, {rest.size(), 1}),
                                   Apply(call_, "Sub", {numbers, first}));
      numbers = Apply(call_, "AddV2", {Apply(call_, "Minimum", {numbers, first}), places.Flat()});
      rest = both[kValues].View(known, {both[kValues].size() - known});
    }
    if (rest.size()) Append(rest);
    return numbers;
  }

 private:
  struct Block {
    int64_t first;
    Tensor values;
  };

  void Append(const Tensor& values) {
    if (blocks_.empty() || blocks_.back().values.size() + values.size() > block_size_) {
      return blocks_.push_back({size(), Clone(call_, values)});
    }
    blocks_.back().values = Concatenated(call_, blocks_.back().values, values);
  }

  Call& call_;
  const int64_t block_size_;
  std::vector<Block> blocks_;
};

// Some of the input, and the numbers of the values that first come in it.
struct UniqueStretch {
  Tensor x, indices;
  int64_t first_new, end_new;
};

std::vector<UniqueStretch> NumberValues(Call& call, const Tensor& x, const Tensor& indices) {
  using namespace unique;
  const int64_t step = DivideUp(call.queue().piece(), kSpread);
  DistinctValues distinct(call, step);
  std::vector<UniqueStretch> stretches;
  ForEachBox(x.shape, step, [&](const Box& box) {
    const Tensor part = x.View(box.first, box.shape), out = indices.View(box.first, box.shape);
    const int64_t known = distinct.size();
    const Tensors found = UniqueIn(call, part, Type::kInt32);
    const Tensor numbers = CastTo(call, distinct.Add(found[kValues]), indices.dtype);
    RequireFits(distinct.size() - 1, indices.dtype, "an index");
    call.queue().NotePiece(out.data);
    Gather(call.queue(), numbers, found[kIndices], RowsOf(numbers, out.size()), out);
    stretches.push_back({part, out, known, distinct.size()});
  });
  return stretches;
}

// No number is repeated.
void AddCounts(Call& call, const Tensor& counts, const Tensor& numbers, const Tensor& more) {
  const Tensor before = RowsAt(call, counts.View(0, {counts.size(), 1}), numbers).Flat();
  const Tensor sums =
      Apply(call, "AddV2", {CastTo(call, before, Type::kInt64), CastTo(call, more, Type::kInt64)});
  RequireFits(Download<int64_t>(call, Apply(call, "Max", {sums, Shape{0}}))[0], counts.dtype,
              "a count");
  Scatter(call.queue(), counts, numbers, RowsOf(counts, numbers.size()),
          CastTo(call, sums, counts.dtype), Combine::kAssign);
}

void Unique(Call& call) {
  using namespace unique;
  if (call.rank(0) != 1) throw InvalidArgument("the input must be a vector");
  const auto stretches = NumberValues(call, call.input(0), call.AllocateOutput(kIndices));
  const Shape shape = {stretches.empty() ? 0 : stretches.back().end_new};
  call.SetOutputShape(kValues, shape);
  const bool has_counts = call.output_count() > kCounts;
  const Tensor values = call.AllocateOutput(kValues);
  const Tensor counts = has_counts ? Zeros(call, kCounts, shape) : Tensor{};
  for (const auto& [x, indices, first_new, end_new] : stretches) {
    if (!has_counts && first_new == end_new) continue;
    const Tensors found = call.RunStock({{0, x}}, {});
    const Tensor numbers = call.Temporary(indices.dtype, found[kValues].shape);
    Scatter(call.queue(), numbers, found[kIndices], RowsOf(numbers, x.size()), indices,
            Combine::kAssign);
    if (has_counts) AddCounts(call, counts, numbers, found[kCounts]);
    if (first_new == end_new) continue;
    // An older value keeps its first form, which may be the other zero.
    const Tensor fresh = values.View(first_new, {end_new - first_new});
    const Tensor places = Apply(
        call, "Sub", {CastTo(call, numbers, Type::kInt64), Scalar(call, Type::kInt64, first_new)});
    Scatter(call.queue(), fresh, places, RowsOf(fresh, places.size()), found[kValues],
            Combine::kAssign);
  }
}

}  // namespace

void AddUniqueRules(RuleTable& table) {
  table.For("Unique UniqueWithCounts").Plan("merge", Unique).Above(kCubLimit);
}

}  // namespace tf_int64::plans
