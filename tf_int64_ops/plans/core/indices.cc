#include "plans/core/indices.h"

#include <unordered_map>

#include "plans/core/parts.h"

namespace tf_int64::plans {
namespace {

// How many entries the host holds at a time.
constexpr int64_t kEntriesAtOnce = 1 << 22;

[[noreturn]] void RejectEntry(int64_t entry, const std::string& fault) {
  throw InvalidArgument("indices[" + std::to_string(entry) + "] is " + fault);
}

int64_t CountEntries(const Tensor& indices, const Shape& bounds) {
  return bounds.empty() ? Product(indices.shape, 0, indices.rank() - 1)
                        : indices.size() / bounds.size();
}

Shape FlatIndices(Call& call, const Tensor& indices, const Shape& bounds, const Box& entries) {
  const int64_t depth = bounds.size(), count = entries.shape[0];
  const Shape part = DownloadIntegers(call, indices.View(entries.first * depth, {count, depth}));
  Shape flat(count);
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t axis = 0; axis < depth; ++axis) {
      const int64_t index = part[i * depth + axis];
      if (index < 0 || index >= bounds[axis]) {
        RejectEntry(entries.first + i, "out of bounds: " + std::to_string(index) +
                                           " is not in [0, " + std::to_string(bounds[axis]) + ")");
      }
      flat[i] = flat[i] * bounds[axis] + index;
    }
  }
  return flat;
}

}  // namespace

Tensor DeviceIndices(Call& call, int input) {
  const Tensor given = call.input(input);
  if (call.on_host(input)) {
    return Upload(call, Type::kInt64, call.integers(input)).View(0, given.shape);
  }
  return given.element_bytes < BytesOf(Type::kInt32) ? CastInPieces(call, given, Type::kInt32)
                                                     : given;
}

Distinct DistinctIn(Call& call, const Tensor& indices) {
  const Tensors found = call.Run("Unique", {CastTo(call, indices.Flat(), Type::kInt64)}, {},
                                 {{"out_idx", Type::kInt64}});
  return {found[0], found[1]};
}

void RequireInside(Call& call, const Tensor& indices, const Shape& bounds) {
  ForEachBox({CountEntries(indices, bounds)}, kEntriesAtOnce,
             [&](const Box& entries) { FlatIndices(call, indices, bounds, entries); });
}

void RequireSortedInside(Call& call, const Tensor& indices, const Shape& bounds) {
  int64_t previous = -1;
  ForEachBox({CountEntries(indices, bounds)}, kEntriesAtOnce, [&](const Box& entries) {
    int64_t entry = entries.first;
    for (int64_t flat : FlatIndices(call, indices, bounds, entries)) {
      if (flat == previous) RejectEntry(entry, "repeated");
      if (flat < previous) RejectEntry(entry, "out of order. Use `tf.sparse.reorder`.");
      previous = flat;
      ++entry;
    }
  });
}

void DropSuperseded(Shape& indices, std::vector<bool>& taken) {
  for (auto index = indices.rbegin(); index != indices.rend(); ++index) {
    if (*index < 0) throw InvalidArgument("an index is negative");
    if (taken[*index]) {
      *index = -1;
    } else {
      taken[*index] = true;
    }
  }
}

Tensor LastOfEach(Call& call, const Tensor& indices, const Shape& bounds) {
  const int64_t count = CountEntries(indices, bounds);
  const Tensor kept = call.Temporary(Type::kInt64, {count});
  std::vector<bool> taken(Product(bounds));
  for (int64_t end = count; end > 0; end -= kEntriesAtOnce) {
    const int64_t first = std::max<int64_t>(end - kEntriesAtOnce, 0);
    Shape flat = FlatIndices(call, indices, bounds, {{first}, {end - first}, first});
    DropSuperseded(flat, taken);
    const Tensor part = kept.View(first, {end - first});
    call.queue().Upload(part.data, flat.data(), part.bytes());
  }
  return kept;
}

Rounds InRounds(Call& call, const Tensor& indices, const Shape& bounds) {
  const int64_t count = CountEntries(indices, bounds);
  const Shape flat = FlatIndices(call, indices, bounds, {{0}, {count}, 0});
  std::unordered_map<int64_t, int64_t> seen;
  Shape rounds(count), starts(1);
  for (int64_t i = 0; i < count; ++i) {
    rounds[i] = seen[flat[i]]++;
    starts.resize(std::max<size_t>(starts.size(), rounds[i] + 2));
    ++starts[rounds[i] + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const Shape ends(starts.begin() + 1, starts.end());
  Shape entries(count), places(count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t at = starts[rounds[i]]++;
    entries[at] = i;
    places[at] = flat[i];
  }
  return {Upload(call, Type::kInt64, entries), Upload(call, Type::kInt64, places), ends};
}

}  // namespace tf_int64::plans
