// Unique takes a stretch at a time, and looks its distinct values up among those found before.
// The stock kernel does both: of `[known, new]` it keeps the known ones in their places.

#include "kernels/indexed.h"
#include "plans/core/parts.h"
#include "plans/core/rule.h"
#include "plans/reductions/cub.h"

namespace tf_int64::plans {
namespace {

namespace unique {
enum Output { kValues, kIndices, kCounts };
// The kernel sorts its values with their positions, and keeps several arrays of those.
constexpr int64_t kSpread = 32;
}  // namespace unique

// The distinct values so far, in their order, as blocks that are each small enough to sort.
class DistinctValues {
 public:
  DistinctValues(Call& call, int64_t block_size) : call_(call), block_size_(block_size) {}

  int64_t size() const {
    return blocks_.empty() ? 0 : blocks_.back().first + blocks_.back().values.size();
  }

  // Takes in what the op has made of a stretch, and returns the int64 number of each of its values.
  Tensor Add(const Tensors& found) {
    using namespace unique;
    Tensor rest = found[kValues], numbers = Counting(call_, rest.size());
    // A number from a block's first on stands for a place in `rest`.
    for (auto block = blocks_.begin(); block != blocks_.end() && rest.size(); ++block) {
      const int64_t known = block->values.size();
      const Tensors both = Distinct(Concatenated(call_, block->values, rest));
      const Tensor first = Scalar(call_, Type::kInt64, block->first);
      const Tensor places =
          Look(both[kIndices].View(known, rest.shape), Apply(call_, "Sub", {numbers, first}),
               TemporaryLike(call_, numbers));
      numbers = Apply(call_, "AddV2", {Apply(call_, "Minimum", {numbers, first}), places});
      rest = both[kValues].View(known, {both[kValues].size() - known});
    }
    if (rest.size()) Append(rest);
    if (found.size() > kCounts) Count(numbers, found[kCounts]);
    return numbers;
  }

  // `table[places]`, and 0 where a place is outside.
  Tensor Look(const Tensor& table, const Tensor& places, const Tensor& out) {
    Gather(call_.queue(), table, places, {/*batch=*/1, /*outer=*/1, places.size(), {table.size()}},
           out);
    return out;
  }

  void WriteOutputs() {
    using namespace unique;
    call_.SetOutputShape(kValues, {size()});
    const Tensor values = call_.AllocateOutput(kValues);
    for (Block& block : blocks_) Write(call_, block.values, values, {block.first});
    if (call_.output_count() <= kCounts) return;
    call_.SetOutputShape(kCounts, values.shape);
    const Tensor counts = call_.AllocateOutput(kCounts);
    for (const Block& block : blocks_) {
      const Tensor most = Apply(call_, "Max", {block.counts, Shape{0}});
      RequireFits(Download<int64_t>(call_, most)[0], counts.dtype, "a count");
      CastTo(call_, block.counts, counts.dtype, counts.View(block.first, block.counts.shape));
    }
  }

 private:
  struct Block {
    int64_t first;
    Tensor values, counts;
  };

  Tensors Distinct(const Tensor& values) {
    return call_.Run("Unique", {values}, {}, {{"out_idx", Type::kInt64}});
  }

  void Append(const Tensor& values) {
    Tensor counts =
        call_.Temporary(Type::kInt64, {call_.output_count() > unique::kCounts ? values.size() : 0});
    FillWith(call_, counts, nullptr);
    if (blocks_.empty() || blocks_.back().values.size() + values.size() > block_size_) {
      return blocks_.push_back({size(), Clone(call_, values), counts});
    }
    Block& last = blocks_.back();
    last = {last.first, Concatenated(call_, last.values, values),
            Concatenated(call_, last.counts, counts)};
  }

  void Count(const Tensor& numbers, const Tensor& counts) {
    for (const Block& block : blocks_) {
      const Tensor places =
          Apply(call_, "Sub", {numbers, Scalar(call_, Type::kInt64, block.first)});
      Scatter(call_.queue(), block.counts, places,
              {/*batch=*/1, /*outer=*/1, places.size(), {block.counts.size()}},
              CastTo(call_, counts, Type::kInt64), Combine::kAdd);
    }
  }

  Call& call_;
  const int64_t block_size_;
  std::vector<Block> blocks_;
};

void Unique(Call& call) {
  using namespace unique;
  if (call.rank(0) != 1) throw InvalidArgument("the input must be a vector");
  const Tensor x = call.input(0), indices = call.AllocateOutput(kIndices);
  const int64_t step = DivideUp(call.queue().piece(), kSpread);
  DistinctValues distinct(call, step);
  ForEachBox(x.shape, step, [&](const Box& box) {
    const Tensors found = call.RunStock({{0, x.View(box.first, box.shape)}}, {});
    const Tensor numbers = distinct.Add(found), out = indices.View(box.first, box.shape);
    RequireFits(distinct.size() - 1, indices.dtype, "an index");
    call.queue().NotePiece(out.data);
    distinct.Look(CastTo(call, numbers, indices.dtype), found[kIndices], out);
  });
  distinct.WriteOutputs();
}

}  // namespace

void AddUniqueRules(RuleTable& table) {
  table.For("Unique UniqueWithCounts").Plan("merge", Unique).Above(kCubLimit);
}

}  // namespace tf_int64::plans
