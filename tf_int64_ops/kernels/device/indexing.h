// Index arithmetic that the host prepares and a kernel applies. Both compile this file, and NVRTC
// has no standard headers.
#pragma once

namespace tf_int64::device {

using Index = unsigned;    // A position within one launch: below 2^31.
using Offset = long long;  // A distance in bytes: any size.

constexpr int kBlockThreads = 256;
constexpr int kWarpLanes = 32;
constexpr int kBlockWarps = kBlockThreads / kWarpLanes;
constexpr int kVectorBytes = 16;
constexpr int kSectorBytes = 32;  // The unit in which a device reads and writes its memory.
constexpr int kLineBytes = 128;   // The unit in which its caches hold them.
constexpr int kMaxAxes = 8;

// Division by multiplication, exact for a divisor in [1, 2^31] and a dividend in [0, 2^31).
//
// With s = ceil(log2(d)), the 33-bit m = floor(2^(32+s) / d) + 1 gives n / d = n * m >> (32 + s)
// (Granlund and Montgomery, "Division by invariant integers using multiplication", 1994). `magic`
// is m - 2^32, so n is added back; the bound on n keeps that sum within 32 bits.
struct Divisor {
  Index value, magic, shift;

#ifdef __CUDACC__
  // Returns the remainder, and leaves the quotient in `n`.
  __device__ Index Split(Index& n) const {
    const Index quotient = (__umulhi(n, magic) + n) >> shift;
    const Index remainder = n - quotient * value;
    n = quotient;
    return remainder;
  }
#else
  static Divisor Of(Index d) {
    Index s = 0;
    while ((1ull << s) < d) ++s;
    return {d, static_cast<Index>((1ull << 32) * ((1ull << s) - d) / d + 1), s};
  }
#endif
};

struct Offsets {
  Offset in, out;
};

// Maps a position in a box to a place in two strided arrays. Axis 0 is the innermost.
struct AxisMap {
  int rank;
  Divisor size[kMaxAxes];
  Offsets stride[kMaxAxes];

#ifdef __CUDACC__
  __device__ Offsets operator()(Index position) const {
    Offsets at{0, 0};
#pragma unroll
    for (int axis = 0; axis < kMaxAxes; ++axis) {
      const bool last = axis + 1 >= rank;
      const Index coordinate = last ? position : size[axis].Split(position);
      at.in += coordinate * stride[axis].in;
      at.out += coordinate * stride[axis].out;
      if (last) break;
    }
    return at;
  }
#endif
};

}  // namespace tf_int64::device
