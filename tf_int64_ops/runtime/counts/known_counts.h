// The numbers that come from the shapes of large tensors, by which a count is told from a hash.
//
// They are known by their values. A record of where each came from would end where Python takes a
// side as a plain number, and where Grappler or XLA folds a shape into a constant.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

namespace tf_int64 {

// Until it is set, no arithmetic is looked at.
inline std::atomic<bool> knows_counts{false};

// For the self-test: sets that flag while it lives.
struct AsIfCountsWereKnown {
  AsIfCountsWereKnown();
  ~AsIfCountsWereKnown();
};

// Learns every product of these sides, if all of them together pass int32. The latest tensors'
// counts are kept.
void LearnShape(std::vector<int64_t> sides);
// Learns a number that was computed from a count of a tensor with this many `elements`.
void LearnDerived(int64_t value, int64_t elements);

// The size of the largest tensor of which `value` is a count, or 0 if it is none.
int64_t ElementsBehind(int64_t value);
// The same for a number beyond int32 that is close to a count, a simple fraction of a size, or a
// whole number of rows. The int64 arithmetic that gave it was not seen.
int64_t ElementsNear(int64_t value);
int64_t LargestKnownSize();

}  // namespace tf_int64
