// Strided axes on the host: simplifying them, and cutting them into the boxes of single launches.
#pragma once

#include "kernels/boxes.h"

namespace tf_int64 {

// One axis of a walk over two arrays, with its stride in bytes in each. Lists are outermost first.
struct Axis {
  int64_t size, in, out;
};
using Axes = std::vector<Axis>;

// The same walk, without axes of size 1 and with neighbours joined where their strides allow.
Axes Simplify(const Axes& axes);

Shape SizesOf(const Axes& axes);
device::Offsets OffsetsOf(const Axes& axes, const Shape& origin);
// The map of a box with these sizes, of which at most kMaxAxes are above 1.
device::AxisMap MapOf(const Axes& axes, const Shape& sizes);

// The largest limit, up to `limit`, for which the boxes of `sizes` span at most kMaxAxes axes.
int64_t LaunchLimit(const Shape& sizes, int64_t limit);

// The largest power of two, up to a vector's 16 bytes, that divides all of `numbers`.
int CommonUnit(std::initializer_list<int64_t> numbers);
int CommonUnit(const Axes& axes, std::initializer_list<int64_t> numbers);

// The fewest rows of `bytes` that together are whole vectors. To join them pays if that leaves at
// least kMinJoinedRows.
constexpr int64_t kMinJoinedRows = 8;
inline int RowsInWholeVectors(int64_t bytes) { return device::kVectorBytes / CommonUnit({bytes}); }

// A run of this many bytes is worth moving in the aligned 16-byte chunks that it touches.
constexpr int64_t kMinChunkedRun = 128;

// All that a walk from `in` reads, where each position has `bytes`.
device::Span SpanOf(const char* in, const Axes& axes, int64_t bytes);
inline device::Span SpanOf(const Tensor& in) { return SpanOf(in.data, {}, in.bytes()); }

inline int64_t AddressOf(const void* pointer) { return reinterpret_cast<int64_t>(pointer); }
inline int64_t DivideUp(int64_t count, int64_t by) { return (count + by - 1) / by; }
// The size of the fewest parts, about equal, that cover `count`. It is at most `most`, and a
// multiple of `step` unless `most` is less than that.
inline int64_t EvenPart(int64_t count, int64_t most, int64_t step) {
  if (most >= step) most -= most % step;
  return std::min(DivideUp(DivideUp(count, DivideUp(count, most)), step) * step, most);
}
// The most chunks that a run can touch, if it starts on a multiple of `unit`.
inline int64_t ChunksOf(int64_t bytes, int unit) {
  return DivideUp(bytes + device::kVectorBytes - unit, device::kVectorBytes);
}
inline int Log2Up(int64_t count) { return count > 1 ? 64 - __builtin_clzll(count - 1) : 0; }

}  // namespace tf_int64
