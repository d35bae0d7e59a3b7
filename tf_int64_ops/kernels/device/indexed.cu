// Gathers and scatters. An index outside the table reads zeros and writes nothing.
#include "numbers.cuh"

namespace tf_int64::device {

struct Places {
  char *table, *dense;  // `table` is null if an index is outside it.
};

__device__ __forceinline__ Places Locate(const IndexedArguments& a, Index position) {
  Places at{a.table, a.dense};
  const char* indices = a.indices;
#pragma unroll
  for (int axis = 3; axis >= 0; --axis) {
    const Index coordinate = axis ? a.size[axis].Split(position) : position;
    at.table += coordinate * a.table_stride[axis];
    at.dense += coordinate * a.dense_stride[axis];
    indices += coordinate * a.index_stride[axis];
  }
#pragma unroll
  for (int i = 0; i < kMaxAxes; ++i) {
    if (i >= a.depth) break;
    Offset index = a.wide_indices ? Load<Offset>(indices + 8 * i) : Load<int>(indices + 4 * i);
    if (i == 0 && a.wraps) index = (index % a.bound[0] + a.bound[0]) % a.bound[0];
    if (index < 0 || index >= a.bound[i]) return {nullptr, at.dense};
    at.table += index * a.step[i];
  }
  return at;
}

template <int kBytes>
__device__ __forceinline__ void Gather(const IndexedArguments& a) {
  const Index position = blockIdx.x * kBlockThreads + threadIdx.x;
  if (position >= a.count) return;
  const Places at = Locate(a, position);
  Store(at.dense, at.table ? Load<Unit<kBytes>>(at.table) : Unit<kBytes>{});
}

template <int kBytes>
__device__ __forceinline__ void Assign(const IndexedArguments& a) {
  const Index position = blockIdx.x * kBlockThreads + threadIdx.x;
  if (position >= a.count) return;
  const Places at = Locate(a, position);
  if (at.table) Store(at.table, Load<Unit<kBytes>>(at.dense));
}

template <class T>
__device__ __forceinline__ T Combined(Combine how, T old, T update) {
  const auto x = old.Widen(), y = update.Widen();
  switch (how) {
    case Combine::kAdd:
      return T::From(x + y);
    case Combine::kSubtract:
      return T::From(x - y);
    case Combine::kMultiply:
      return T::From(x * y);
    case Combine::kDivide:
      return T::From(x / y);
    case Combine::kMin:  // As in TensorFlow's atomics, a NaN loses.
      return y < x || x != x ? update : old;
    default:
      return y > x || x != x ? update : old;
  }
}

template <int kBytes>
struct WordOf {
  using Type = unsigned;
};
template <>
struct WordOf<8> {
  using Type = unsigned long long;
};

// Swaps the aligned word around the element, until no other thread has changed it meanwhile.
template <class T>
__device__ __forceinline__ void CombineAtomically(Combine how, char* place, T update) {
  using Word = typename WordOf<sizeof(T)>::Type;
  const unsigned within = reinterpret_cast<unsigned long long>(place) % sizeof(Word);
  Word* const word = reinterpret_cast<Word*>(place - within);
  const Word mask = ~Word{0} >> 8 * (sizeof(Word) - sizeof(T)) << 8 * within;
  for (Word seen = *word;;) {
    Unit<sizeof(T)> bits;
    const Word shifted = seen >> 8 * within;
    memcpy(&bits, &shifted, sizeof bits);
    T value;
    memcpy(&value, &bits, sizeof value);
    value = Combined(how, value, update);
    Word changed = 0;
    memcpy(&changed, &value, sizeof value);
    const Word found = atomicCAS(word, seen, (seen & ~mask) | changed << 8 * within);
    if (found == seen) return;
    seen = found;
  }
}

template <class T>
__device__ __forceinline__ bool AddsAtOnce(char*, T, bool) {
  return false;
}
__device__ __forceinline__ bool AddsAtOnce(char* place, Float32 x, bool negated) {
  return atomicAdd(reinterpret_cast<float*>(place), negated ? -x.value : x.value), true;
}
__device__ __forceinline__ bool AddsAtOnce(char* place, Float64 x, bool negated) {
  return atomicAdd(reinterpret_cast<double*>(place), negated ? -x.value : x.value), true;
}

template <class T>
__device__ __forceinline__ void Scatter(const IndexedArguments& a) {
  const Index position = blockIdx.x * kBlockThreads + threadIdx.x;
  if (position >= a.count) return;
  const Places at = Locate(a, position);
  if (!at.table) return;
  const T update = Load<T>(at.dense);
  const bool subtracts = a.combine == Combine::kSubtract;
  if ((subtracts || a.combine == Combine::kAdd) && AddsAtOnce(at.table, update, subtracts)) return;
  CombineAtomically(a.combine, at.table, update);
}

}  // namespace tf_int64::device

#define MOVES(bytes)                                               \
  TF_INT64_KERNEL(gather_##bytes, IndexedArguments, Gather<bytes>) \
  TF_INT64_KERNEL(assign_##bytes, IndexedArguments, Assign<bytes>)
MOVES(1)
MOVES(2)
MOVES(4)
MOVES(8)
MOVES(16)

#define SCATTER(name, ...) TF_INT64_KERNEL(scatter_##name, IndexedArguments, Scatter<__VA_ARGS__>)
SCATTER(f16, Float16)
SCATTER(bf16, Bfloat16)
SCATTER(f32, Float32)
SCATTER(f64, Float64)
SCATTER(s8, Native<signed char>)
SCATTER(s16, Native<short>)
SCATTER(s32, Native<int>)
SCATTER(s64, Native<long long>)
SCATTER(u8, Native<unsigned char>)
SCATTER(u16, Native<unsigned short>)
SCATTER(u32, Native<unsigned>)
SCATTER(u64, Native<unsigned long long>)
