// Gathers and scatters. An index outside the table reads zeros and writes nothing.
#include "runs.cuh"

namespace tf_int64::device {

// Calls `move(table, dense, unit)` with the places of each of this thread's units, and its number
// in the entry. `table` is null if an index is outside it.
template <class Move>
__device__ __forceinline__ void ForEachUnit(const IndexedArguments& a, Move move) {
  Index position = blockIdx.x * kBlockThreads + threadIdx.x;
  if (position >= a.count) return;
  char *table = a.table, *dense = a.dense;
  const char* indices = a.indices;
  Index unit = 0;
#pragma unroll
  for (int axis = 3; axis >= 0; --axis) {
    const Index coordinate = axis ? a.size[axis].Split(position) : position;
    if (axis == 3) unit = coordinate;
    table += coordinate * a.table_stride[axis];
    dense += coordinate * a.dense_stride[axis];
    indices += coordinate * a.index_stride[axis];
  }
  bool inside = true;
#pragma unroll
  for (int i = 0; i < kMaxAxes; ++i) {
    if (i >= a.depth) break;
    Offset index = a.wide_indices ? Load<Offset>(indices + 8 * i) : Load<int>(indices + 4 * i);
    if (index < 0 || index >= a.bound[i]) {
      inside = i == 0 && a.wraps;
      if (!inside) break;
      index = (index % a.bound[0] + a.bound[0]) % a.bound[0];
    }
    table += index * a.step[i];
  }
  const Index threads = a.size[3].value;
  const Offset table_step = threads * a.table_stride[3], dense_step = threads * a.dense_stride[3];
#pragma unroll 1
  for (; unit < a.inner; unit += threads, table += table_step, dense += dense_step)
    move(inside ? table : nullptr, dense, unit);
}

template <int kBytes>
__device__ __forceinline__ void Gather(const IndexedArguments& a) {
  ForEachUnit(a, [](char* table, char* dense, Index) {
    Store(dense, table ? Load<Unit<kBytes>>(table) : Unit<kBytes>{});
  });
}

template <int kBytes>
__device__ __forceinline__ void Assign(const IndexedArguments& a) {
  ForEachUnit(a, [](char* table, char* dense, Index) {
    if (table) Store(table, Load<Unit<kBytes>>(dense));
  });
}

// In these two, the strides of the units are 0, so the places are those of the entry.
template <int kBytes>
__device__ __forceinline__ void GatherRuns(const IndexedArguments& a) {
  ForEachUnit(a, [&](char* table, char* dense, Offset chunk) {
    CopyChunk<kBytes>(dense, a.entry_bytes, chunk * kVectorBytes, [&](Offset at) {
      return table ? LoadAnywhere(table + at, a.input) : Chunk{};
    });
  });
}

template <int kBytes>
__device__ __forceinline__ void AssignRuns(const IndexedArguments& a) {
  ForEachUnit(a, [&](char* table, char* dense, Offset chunk) {
    if (!table) return;
    CopyChunk<kBytes>(table, a.entry_bytes, chunk * kVectorBytes,
                      [&](Offset at) { return LoadAnywhere(dense + at, a.input); });
  });
}

template <class T>
constexpr bool kKeepsNan = false;
template <>
constexpr bool kKeepsNan<Float16> = true;

template <class T>
__device__ __forceinline__ T Combined(Combine how, T old, T update) {
  const auto x = old.Widen(), y = update.Widen();
  // As in TensorFlow's atomics, a NaN loses a comparison, but for one that a float16 table holds.
  const bool old_loses = x != x && !kKeepsNan<T>;
  switch (how) {
    case Combine::kAdd:
      return T::From(x + y);
    case Combine::kSubtract:
      return T::From(x - y);
    case Combine::kMultiply:
      return T::From(x * y);
    case Combine::kDivide:
      return T::From(x / y);
    case Combine::kMin:
      return y < x || old_loses ? update : old;
    default:
      return y > x || old_loses ? update : old;
  }
}

template <class T>
__device__ __forceinline__ Vector<T, 2> Combined(Combine how, Vector<T, 2> old,
                                                 Vector<T, 2> update) {
  return {{Combined(how, old.at[0], update.at[0]), Combined(how, old.at[1], update.at[1])}};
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
__device__ __forceinline__ bool AddsAtOnce(char* place, Vector<Float16, 2> x, bool negated) {
  const unsigned pair = (x.at[0].bits | unsigned{x.at[1].bits} << 16) ^ (negated ? 0x80008000 : 0);
  asm volatile("red.add.noftz.f16x2 [%0], %1;" ::"l"(place), "r"(pair) : "memory");
  return true;
}

// No atomic is wider than a word, so a warp's are coalesced only if each thread takes one word.
template <class T>
__device__ __forceinline__ void Scatter(const IndexedArguments& a) {
  const bool subtracts = a.combine == Combine::kSubtract;
  const bool adds = subtracts || a.combine == Combine::kAdd;
  ForEachUnit(a, [&](char* table, char* dense, Index) {
    if (!table) return;
    const T update = Load<T>(dense);
    if (!adds || !AddsAtOnce(table, update, subtracts)) CombineAtomically(a.combine, table, update);
  });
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

#define RUNS(bytes)                                                         \
  TF_INT64_KERNEL(gather_runs_##bytes, IndexedArguments, GatherRuns<bytes>) \
  TF_INT64_KERNEL(assign_runs_##bytes, IndexedArguments, AssignRuns<bytes>)
RUNS(1)
RUNS(2)
RUNS(4)
RUNS(8)

#define SCATTER(name, ...) TF_INT64_KERNEL(scatter_##name, IndexedArguments, Scatter<__VA_ARGS__>)
SCATTER(f16, Float16)
SCATTER(bf16, Bfloat16)
SCATTER(f16x2, Vector<Float16, 2>)
SCATTER(bf16x2, Vector<Bfloat16, 2>)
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
