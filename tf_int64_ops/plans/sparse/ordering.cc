// A sample sort. Each stretch is sorted by itself, and evenly spaced samples of all of them give
// the bounds of buckets that are at most twice as long as a stretch. Each stretch is then dealt out
// to the buckets, and each bucket sorted.
#include "plans/sparse/ordering.h"

#include <tuple>

#include "plans/sparse/arguments.h"

namespace tf_int64::plans {
namespace {

Entries ShiftedEntries(Call& call, const EntriesStretch& stretch) {
  const auto& [entries, shift] = stretch;
  if (shift == Shape(shift.size())) return entries;
  return {Apply(call, "AddV2", {entries.indices, Upload(call, Type::kInt64, shift)}),
          entries.values};
}

void PutEntries(Call& call, const Entries& entries, const Entries& out, int64_t at) {
  Write(call, entries.indices, out.indices, {at, 0});
  Write(call, entries.values, out.values, {at});
}

class SampleSort {
 public:
  SampleSort(Call& call, const std::vector<EntriesStretch>& stretches, const Shape& dense_shape,
             const Entries& out)
      : call_(call),
        stretches_(stretches),
        out_(out),
        sides_(dense_shape),
        dense_shape_(Upload(call, Type::kInt64, dense_shape)) {
    for (const EntriesStretch& stretch : stretches) {
      starts_.push_back(starts_.back() + stretch.entries.size());
      longest_ = std::max(longest_, stretch.entries.size());
    }
    spacing_ = DivideUp(longest_, std::max<int64_t>(stretches.size(), 1));
  }

  void Run() {
    if (SortEachStretch()) return;
    const std::vector<Sample> bounds = BucketBounds();
    std::vector<Shape> cuts;
    Shape buckets(bounds.size() + 2);  // Where each starts, and the last ends.
    for (size_t number = 0; number < stretches_.size(); ++number) {
      cuts.push_back(Cuts(number, bounds));
      for (size_t i = 0; i < buckets.size(); ++i) buckets[i] += cuts.back()[i];
    }
    Deal(cuts, buckets);
    for (size_t i = 0; i + 1 < buckets.size(); ++i) {
      PutEntries(call_, Sorted(out_.Part(buckets[i], buckets[i + 1] - buckets[i])), out_,
                 buckets[i]);
    }
  }

 private:
  // An entry's flat index, its stretch and its place in that once sorted. No two are equal.
  using Sample = std::tuple<int64_t, size_t, int64_t>;

  // Column by column: a stock sum would spend a warp on each entry.
  Tensor Keys(const Entries& entries) {
    const auto column = [&](int64_t axis) {
      return Read(call_, entries.indices, {{0, axis}, {entries.size(), 1}}).Flat();
    };
    Tensor keys = column(0);
    for (size_t axis = 1; axis < sides_.size(); ++axis) {
      keys = Apply(call_, "Mul", {keys, Scalar(call_, Type::kInt64, sides_[axis])});
      Apply(call_, "AddV2", {keys, column(axis)}, keys);
    }
    return keys;
  }

  bool IsOrdered(const Entries& entries) {
    if (entries.size() < 2) return true;
    const Tensor keys = Keys(entries);
    const Shape pairs = {keys.size() - 1};
    const Tensor rises = Apply(call_, "LessEqual", {keys.View(0, pairs), keys.View(1, pairs)});
    return Download<char>(call_, Apply(call_, "All", {rises, Shape{0}}))[0];
  }

  Entries Sorted(const Entries& entries) {
    if (IsOrdered(entries)) return entries;
    const Tensors sorted =
        call_.Run("SparseReorder", {entries.indices, entries.values, dense_shape_});
    return {sorted[sparse_op::kOutputIndices], sorted[sparse_op::kOutputValues]};
  }

  // A sorted stretch, between the first pass and the dealing.
  Entries Placed(size_t number) const {
    return out_.Part(starts_[number], stretches_[number].entries.size());
  }

  // Whether that has put all entries in order.
  bool SortEachStretch() {
    bool is_done = true;
    for (size_t number = 0; number < stretches_.size(); ++number) {
      const int64_t at = starts_[number];
      PutEntries(call_, Sorted(ShiftedEntries(call_, stretches_[number])), out_, at);
      is_done = is_done && (!at || IsOrdered(out_.Part(at - 1, 2)));
    }
    return is_done;
  }

  // Each is the first entry of a bucket but the first.
  std::vector<Sample> BucketBounds() {
    std::vector<Sample> samples, bounds;
    for (size_t number = 0; number < stretches_.size(); ++number) {
      const Entries all = Placed(number);
      const Entries some = all.Part(0, DivideUp(all.size(), spacing_));
      const Tensor indices = TemporaryLike(call_, some.indices);
      const Shape strides = all.indices.strides();
      Place(call_, all.indices.data, indices.shape, {strides[0] * spacing_, strides[1]}, indices,
            {0, 0});
      const Shape keys = Download<int64_t>(call_, Keys({indices, some.values}));
      for (size_t i = 0; i < keys.size(); ++i) samples.emplace_back(keys[i], number, i * spacing_);
    }
    std::sort(samples.begin(), samples.end());
    const size_t step = longest_ / spacing_;
    for (size_t i = step; i < samples.size(); i += step) bounds.push_back(samples[i]);
    return bounds;
  }

  // Where each bucket's part of a sorted stretch starts, and the last one's ends.
  Shape Cuts(size_t number, const std::vector<Sample>& bounds) {
    const Tensor keys = Keys(Placed(number));
    if (bounds.empty()) return {0, keys.size()};
    Shape wanted;
    for (const Sample& bound : bounds) wanted.push_back(std::get<0>(bound));
    const Tensor values = Upload(call_, Type::kInt64, wanted);
    const auto search = [&](const char* op) {
      const Tensors places =
          call_.Run(op, {keys.View(0, {1, keys.size()}), values.View(0, {1, values.size()})}, {},
                    {{"out_type", Type::kInt64}});
      return Download<int64_t>(call_, places[0]);
    };
    const Shape before = search("LowerBound"), after = search("UpperBound");
    Shape cuts = {0};
    for (size_t i = 0; i < bounds.size(); ++i) {
      const auto& [key, stretch, place] = bounds[i];
      cuts.push_back(number < stretch ? after[i] : number > stretch ? before[i] : place);
    }
    cuts.push_back(keys.size());
    return cuts;
  }

  // The output has no room for both forms, so each stretch is sorted again from the input.
  void Deal(const std::vector<Shape>& cuts, Shape ends) {
    for (size_t number = 0; number < stretches_.size(); ++number) {
      const Entries sorted = Sorted(ShiftedEntries(call_, stretches_[number]));
      for (size_t i = 0; i + 1 < ends.size(); ++i) {
        const int64_t first = cuts[number][i], count = cuts[number][i + 1] - first;
        if (count) PutEntries(call_, sorted.Part(first, count), out_, ends[i]);
        ends[i] += count;
      }
    }
  }

  Call& call_;
  const std::vector<EntriesStretch>& stretches_;
  const Entries out_;
  const Shape sides_;
  const Tensor dense_shape_;
  Shape starts_ = {0};
  int64_t longest_ = 1, spacing_;
};

}  // namespace

void JoinEntries(Call& call, const std::vector<EntriesStretch>& stretches, const Entries& out) {
  int64_t filled = 0;
  for (const EntriesStretch& stretch : stretches) {
    PutEntries(call, ShiftedEntries(call, stretch), out, filled);
    filled += stretch.entries.size();
  }
}

void OrderEntries(Call& call, const std::vector<EntriesStretch>& stretches,
                  const Shape& dense_shape, const Entries& out) {
  SampleSort(call, stretches, dense_shape, out).Run();
}

}  // namespace tf_int64::plans
