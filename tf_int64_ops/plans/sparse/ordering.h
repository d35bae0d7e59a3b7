// Puts the entries of sparse tensors in row-major order, with memory for a few stretches of them.
#pragma once

#include "plans/core/parts.h"

namespace tf_int64::plans {

struct Entries {
  Tensor indices, values;

  int64_t size() const { return values.size(); }
  Entries Part(int64_t first, int64_t count) const {
    const int64_t rank = indices.shape[1];
    return {indices.View(first * rank, {count, rank}), values.View(first, {count})};
  }
};

// No more entries than a piece has. `shift`, if there is one, is added to each index.
struct EntriesStretch {
  Entries entries;
  Shape shift;
};

// Writes the stretches to `out` one after another.
void JoinEntries(Call& call, const std::vector<EntriesStretch>& stretches, const Entries& out);

// The same in row-major order. Equal indices stay in the order of their coming. Each entry takes
// part in at most three sorts, and in none if all come in order.
void OrderEntries(Call& call, const std::vector<EntriesStretch>& stretches,
                  const Shape& dense_shape, const Entries& out);

}  // namespace tf_int64::plans
