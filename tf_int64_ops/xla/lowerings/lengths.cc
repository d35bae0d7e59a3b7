#include "xla/lowerings/lengths.h"

namespace tf_int64 {
namespace {

using xla::XlaOp;

// len(range(length)[begin:end:stride])
XlaOp SlicedLength(XlaOp length, int64_t begin, int64_t end, int64_t stride) {
  const XlaOp n = xla::ConvertElementType(length, xla::S64);
  const auto number = [&](int64_t value) { return xla::ScalarLike(n, value); };
  const auto position = [&](int64_t index) {
    const XlaOp from_start = index < 0 ? n + number(index) : number(index);
    return xla::Clamp(number(-(stride < 0)), from_start, n - number(stride < 0));
  };
  const XlaOp span = stride > 0 ? position(end) - position(begin) : position(begin) - position(end);
  const XlaOp count = (span + number(std::abs(stride) - 1)) / number(std::abs(stride));
  return xla::ConvertElementType(xla::Max(count, number(0)), xla::S32);
}

}  // namespace

Side Sliced(const Side& whole, const plans::SliceTerm& range, int64_t bound) {
  if (!whole.length.valid()) return {bound};
  constexpr int64_t kFar = int64_t{1} << 40;  // Beyond any length that depends on data.
  const int64_t stride = std::clamp(range.step, -kFar, kFar), far = stride > 0 ? kFar : -kFar;
  const int64_t begin = range.begin.value_or(-far), end = range.end.value_or(far);
  // As in x[-2:3], a shorter axis may give a longer slice.
  const auto [low, high] = stride > 0 ? std::pair(begin, end) : std::pair(end, begin);
  const bool may_grow = -kFar < low && low < 0 && 0 <= high && high < kFar;
  return {may_grow ? whole.bound : bound, SlicedLength(whole.length, begin, end, stride)};
}

}  // namespace tf_int64
