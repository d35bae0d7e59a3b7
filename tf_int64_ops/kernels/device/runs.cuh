// 16-byte accesses to runs of bytes that start and end anywhere, such as the rows of an odd shape.
//
// A chunk is 16 aligned bytes. A load takes whole chunks and drops what it doesn't need. A store
// takes whole chunks too, but for the two at the ends of a run, which it writes by elements.
#pragma once

#include "numbers.cuh"

namespace tf_int64::device {

using Chunk = Unit<kVectorBytes>;

// How far `at` is past a multiple of `kAlignment`.
template <int kAlignment = kVectorBytes>
__device__ __forceinline__ int LeadOf(const char* at) {
  return static_cast<unsigned>(reinterpret_cast<unsigned long long>(at)) % kAlignment;
}

// For the two ends of an array: the bytes that are outside it are zeros.
__device__ __forceinline__ Chunk LoadByBytes(const char* from, const Span& array) {
  unsigned long long low = 0, high = 0;
#pragma unroll 1
  for (const char* at = from + kVectorBytes - 1; at >= from; --at) {
    high = high << 8 | low >> 56;
    low = low << 8 | (at >= array.begin && at < array.end ? Load<Unit<1>>(at) : 0);
  }
  return make_uint4(low, low >> 32, high, high >> 32);
}

// One comparison serves for both ends, since a negative distance becomes a huge one.
__device__ __forceinline__ bool Holds(const Span& array, const char* chunk) {
  return static_cast<unsigned long long>(chunk - array.first_chunk) < array.chunk_bytes;
}

// Whether `LoadShifted` may start at each byte from `first` to `last`.
__device__ __forceinline__ bool HoldsAround(const Span& array, const char* first,
                                            const char* last) {
  return Holds(array, first - LeadOf(first)) && Holds(array, last - LeadOf(last) + kVectorBytes);
}

// The 16 bytes at any address. The second chunk is the next lane's first, so the cache has it.
__device__ __forceinline__ Chunk LoadShifted(const char* from) {
  const int lead = LeadOf(from);
  const char* chunk = from - lead;
  const Chunk low = LoadWithLine<Chunk>(chunk);
  if (!lead) return low;
  const Chunk high = Load<Chunk>(chunk + kVectorBytes);
  unsigned words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
  for (int i = 0; i < 6; ++i) words[i] = lead & 8 ? words[i + 2] : words[i];
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] = lead & 4 ? words[i + 1] : words[i];
#pragma unroll
  for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], 8 * lead);
  return make_uint4(words[0], words[1], words[2], words[3]);
}

// The same, also at the ends of the array.
__device__ __forceinline__ Chunk LoadAnywhere(const char* from, const Span& array) {
  return HoldsAround(array, from, from) ? LoadShifted(from) : LoadByBytes(from, array);
}

// Writes the chunk that holds byte `at` of the run, where `at` is a multiple of 16 that may be up
// to one chunk past the end. `read(offset)` gives the 16 bytes that belong at an offset in the run.
template <int kBytes, class Read>
__device__ __forceinline__ void CopyChunk(char* run, Offset bytes, Offset at, Read read) {
  at -= LeadOf(run);
  if (at >= bytes) return;
  const Chunk chunk = read(at);
  if (at >= 0 && at + kVectorBytes <= bytes) return Store(run + at, chunk);
  const auto units = BitCast<Vector<Unit<kBytes>, kVectorBytes / kBytes>>(chunk);
  const int first = max(-at, Offset{0}), end = min(bytes - at, Offset{kVectorBytes});
#pragma unroll
  for (int i = 0; i < kVectorBytes; i += kBytes) {
    if (i >= first && i < end) Store(run + at + i, units.at[i / kBytes]);
  }
}

// Writes the chunk that starts with element `first` of a run of `count`, from `element(index)`.
template <class T, class Element>
__device__ __forceinline__ void ComposeChunk(char* run, int count, int first, Element element) {
  constexpr int kBytes = sizeof(T), kCount = kVectorBytes / kBytes;
  if (first >= 0 && first + kCount <= count) {
    Vector<T, kCount> chunk;
#pragma unroll
    for (int i = 0; i < kCount; ++i) chunk.at[i] = element(first + i);
    return Store(run + first * kBytes, chunk);
  }
#pragma unroll 1
  for (int i = max(first, 0); i < min(first + kCount, count); ++i)
    Store<T>(run + i * kBytes, element(i));
}

// The same for a whole run, which `threads` threads share.
template <class T, class Element>
__device__ __forceinline__ void ComposeRun(char* run, int count, int thread, int threads,
                                           Element element) {
  constexpr int kBytes = sizeof(T), kCount = kVectorBytes / kBytes;
#pragma unroll 1
  for (int at = thread * kCount - LeadOf(run) / kBytes; at < count; at += threads * kCount)
    ComposeChunk<T>(run, count, at, element);
}

}  // namespace tf_int64::device
