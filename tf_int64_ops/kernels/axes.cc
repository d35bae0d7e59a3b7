#include "kernels/axes.h"

namespace tf_int64 {

Axes Simplify(const Axes& axes) {
  Axes simple;
  for (const Axis& axis : axes) {
    if (axis.size == 1) continue;
    if (!simple.empty() && simple.back().in == axis.in * axis.size &&
        simple.back().out == axis.out * axis.size) {
      simple.back() = {simple.back().size * axis.size, axis.in, axis.out};
    } else {
      simple.push_back(axis);
    }
  }
  return simple;
}

Shape SizesOf(const Axes& axes) {
  Shape sizes;
  for (const Axis& axis : axes) sizes.push_back(axis.size);
  return sizes;
}

device::Offsets OffsetsOf(const Axes& axes, const Shape& origin) {
  device::Offsets at{0, 0};
  for (size_t i = 0; i < axes.size(); ++i) {
    at.in += origin[i] * axes[i].in;
    at.out += origin[i] * axes[i].out;
  }
  return at;
}

device::AxisMap MapOf(const Axes& axes, const Shape& sizes) {
  device::AxisMap map{};
  for (size_t i = axes.size(); i-- > 0;) {
    if (sizes[i] == 1) continue;
    map.size[map.rank] = device::Divisor::Of(sizes[i]);
    map.stride[map.rank++] = {axes[i].in, axes[i].out};
  }
  return map;
}

int64_t LaunchLimit(const Shape& sizes, int64_t limit) {
  const size_t outer = sizes.size() - std::min<size_t>(sizes.size(), device::kMaxAxes);
  return std::max<int64_t>(std::min(limit, Product(sizes, outer)), 1);
}

device::Span SpanOf(const char* in, const Axes& axes, int64_t bytes) {
  const char *begin = in, *end = in + bytes;
  for (const Axis& axis : axes) {
    const int64_t reach = (axis.size - 1) * axis.in;
    if (axis.in < 0) {
      begin += reach;
    } else {
      end += reach;
    }
  }
  // In two's complement, the low bits of -address are the distance to the next multiple.
  const char* first_chunk = begin + (-AddressOf(begin) & (device::kVectorBytes - 1));
  const uint64_t chunks = std::max<int64_t>(end - first_chunk, 0) / device::kVectorBytes;
  return {begin, end, first_chunk, chunks * device::kVectorBytes};
}

int CommonUnit(std::initializer_list<int64_t> numbers) {
  int64_t bits = device::kVectorBytes;
  for (int64_t number : numbers) bits |= number;
  return bits & -bits;  // The lowest bit that is set in any of them.
}

int CommonUnit(const Axes& axes, std::initializer_list<int64_t> numbers) {
  int unit = CommonUnit(numbers);
  for (const Axis& axis : axes) unit = CommonUnit({unit, axis.in, axis.out});
  return unit;
}

}  // namespace tf_int64
