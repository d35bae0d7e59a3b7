// The gradients of nearest-neighbour and bilinear resize. Each original pixel gathers the resized
// ones that were made from it, in a fixed order and with no atomics.
#include "runs.cuh"
#include "sampling.cuh"

namespace tf_int64::device {

// The resized pixels along one axis that an original one went into.
template <bool kLinear>
struct Window {
  __device__ Window(const ResizedAxis& along, int pixel)
      : axis(along),
        original(pixel),
        first(FirstReaching(along, pixel - kLinear)),
        end(FirstReaching(along, pixel + 1)) {}
  // `edges` are FirstReaching's results for the pixels from `pixel - kLinear` on.
  __device__ Window(const ResizedAxis& along, int pixel, const int* edges)
      : axis(along), original(pixel), first(edges[0]), end(edges[1 + kLinear]) {}

  // Beyond the outer pixels' centres, those have all the weight.
  __device__ float Weight(int resized) const {
    if (!kLinear) return 1;
    const float at = fminf(fmaxf(Source(axis, resized), 0), axis.original - 1);
    const int below = min(static_cast<int>(at), axis.original - 1);
    return below == original ? 1 - (at - below) : at - below;
  }

  const ResizedAxis& axis;
  const int original, first, end;
};

template <class In, class Out, int kCount, bool kLinear>
__device__ __forceinline__ void Gradient(const ResizeArguments& a) {
  const Index position = blockIdx.x * kBlockThreads + threadIdx.x;
  if (position >= a.count) return;
  const Pixel p = Locate<sizeof(In) * kCount>(a, position);
  const Window<kLinear> rows(a.y, p.row), columns(a.x, p.column);
  const char* row = a.in + p.in + rows.first * a.in_row_stride + columns.first * a.in_column_stride;
  Sums<Out, kCount> total;
  // Two rows at a time have more loads under way, where they weigh the same.
  constexpr int kRows = kLinear ? 1 : 2;
#pragma unroll 1
  for (int left = rows.end - rows.first; left > 0; left -= kRows, row += kRows * a.in_row_stride) {
    // Summing by rows keeps the rounding error of a wide window small.
    Sums<Out, kCount> sums;
    const char* in = row;
#pragma unroll 2 / kRows
    for (int x = columns.first; x < columns.end; ++x, in += a.in_column_stride) {
      Vector<In, kCount> terms[kRows] = {};
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        if (i < left) terms[i] = Load<Vector<In, kCount>>(in + i * a.in_row_stride);
      }
#pragma unroll
      for (int i = 0; i < kRows; ++i) sums.Add(terms[i], columns.Weight(x));
    }
    total.Add(sums, rows.Weight(rows.end - left));
  }
  total.StoreTo(reinterpret_cast<Out*>(a.out) + Offset{position} * kCount);
}

// A warp adds up a window's rows, for `count` neighbouring terms of each from `top` on.
template <class In, class Out, bool kLinear, class Read>
__device__ __forceinline__ void AddRows(const Window<kLinear>& rows, const char* top, Offset stride,
                                        int count, typename Out::Wide* to, Read read) {
  constexpr int kCount = kVectorBytes / sizeof(In);
  using Terms = Vector<In, kCount>;
#pragma unroll 1
  for (int at = threadIdx.x % kWarpLanes * kCount; at < count; at += kWarpLanes * kCount) {
    const char* in = top + at * sizeof(In);
    Sums<Out, kCount> sums;
    int y = rows.first;
#pragma unroll 1
    for (; y < rows.end - 1; y += 2, in += 2 * stride) {
      const Chunk upper = read(in), lower = read(in + stride);
      sums.Add(BitCast<Terms>(upper), rows.Weight(y));
      sums.Add(BitCast<Terms>(lower), rows.Weight(y + 1));
    }
    if (y < rows.end) sums.Add(BitCast<Terms>(read(in)), rows.Weight(y));
    sums.StoreTo(reinterpret_cast<Native<typename Out::Wide>*>(to + at));
  }
}

// The same, with the cheapest loads that the rows allow.
template <class In, class Out, bool kLinear>
__device__ __forceinline__ void AddRowsOf(const Span& input, const Window<kLinear>& rows,
                                          const char* top, Offset stride, int count,
                                          typename Out::Wide* to) {
  // A lane's loads wait for each other. Where there are few, the first two rows are fetched into
  // the cache at once; for a taller window that only slows them.
  constexpr int kTallestFetched = 4;
  const int height = rows.end - rows.first, bytes = count * sizeof(In);
  const int line = threadIdx.x % kWarpLanes * kLineBytes;
#pragma unroll
  for (int y = 0; y < 2; ++y) {
    if (y < height && height <= kTallestFetched && line < bytes)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(top + line + y * stride));
  }
  const bool is_inner = HoldsAround(input, top, top + (height - 1) * stride + bytes);
  if (is_inner && !LeadOf(top) && stride % kVectorBytes == 0) {
    return AddRows<In, Out>(rows, top, stride, count, to,
                            [](const char* in) { return Load<Chunk>(in); });
  }
  AddRows<In, Out>(rows, top, stride, count, to, [&](const char* in) {
    return is_inner ? LoadShifted(in) : LoadByBytes(in, input);
  });
}

// For pixels that are narrower than a sector or are not whole vectors. Each warp adds up the window
// of one row into shared memory. Then each thread adds up the window of a column and channel, in
// all of those rows.
template <class In, class Out, bool kLinear>
__device__ __forceinline__ void GradientTile(const ResizeTileArguments& arguments) {
  using Wide = typename Out::Wide;
  constexpr int kTerms = kGradientTermBytes / sizeof(Wide);
  constexpr int kOwn = kGradientTileElements / kBlockThreads;
  __shared__ alignas(kVectorBytes) Wide terms[kGradientTileRows][kTerms];
  __shared__ int column_edges[kGradientTileElements + 2], row_edges[kGradientTileRows + 2];
  const ResizeArguments& a = arguments.box;
  const ImageTile tile(arguments, kGradientTileRows, a.y.original, a.x.original);
#pragma unroll 1
  for (int i = threadIdx.x; i <= tile.columns + kLinear; i += kBlockThreads)
    column_edges[i] = FirstReaching(a.x, tile.left - kLinear + i);
  // The last warp has the fewest of those.
  if (const int i = kBlockThreads - 1 - threadIdx.x; i <= tile.rows + kLinear)
    row_edges[i] = FirstReaching(a.y, tile.top - kLinear + i);
  __syncthreads();

  const int warp = threadIdx.x / kWarpLanes;
  const int channels = a.channels.value, elements = tile.columns * channels;
  Index most_columns = kTerms;
  a.channels.Split(most_columns);
  Wide totals[kOwn][kGradientTileRows] = {};
  const int begin = column_edges[0], end = column_edges[tile.columns + kLinear];
#pragma unroll 1
  for (int first = begin, width; first < end; first += width) {
    width = min(most_columns, end - first);
    if (first != begin) __syncthreads();
    if (warp < tile.rows) {
      const Window<kLinear> rows(a.y, tile.top + warp, row_edges + warp);
      const char* top = tile.in + rows.first * a.in_row_stride + first * a.in_column_stride;
      AddRowsOf<In, Out>(arguments.input, rows, top, a.in_row_stride, width * channels,
                         terms[warp]);
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      Index column = threadIdx.x + i * kBlockThreads;
      if (column >= elements) break;
      const int channel = a.channels.Split(column);
      const Window<kLinear> columns(a.x, tile.left + column, column_edges + column);
#pragma unroll 1
      for (int x = max(columns.first, first); x < min(columns.end, first + width); ++x) {
        const float weight = columns.Weight(x);
#pragma unroll
        for (int row = 0; row < kGradientTileRows; ++row)
          totals[i][row] += terms[row][(x - first) * channels + channel] * weight;
      }
    }
  }

  // The cache joins these narrow stores, for less than it costs to compose chunks of them.
#pragma unroll
  for (int i = 0; i < kOwn; ++i) {
    const int element = threadIdx.x + i * kBlockThreads;
    if (element >= elements) break;
    Out* out = reinterpret_cast<Out*>(a.out) + tile.first_pixel * channels + element;
#pragma unroll
    for (int row = 0; row < kGradientTileRows; ++row, out += Offset{a.x.original} * channels) {
      if (row < tile.rows) *out = Out::From(totals[i][row]);
    }
  }
}

}  // namespace tf_int64::device

#define NEAREST(name, T, count) \
  TF_INT64_KERNEL(nearest_gradient_##name##x##count, ResizeArguments, Gradient<T, T, count, false>)
TF_INT64_FOR_EACH_REAL(NEAREST)

// The bilinear resize's result, and so its gradient, is always float32.
#define GRADIENTS(name, T)                                                                        \
  TF_INT64_KERNEL(nearest_gradient_##name##_tile, ResizeTileArguments, GradientTile<T, T, false>) \
  TF_INT64_KERNEL(bilinear_gradient_##name##x1, ResizeArguments, Gradient<Float32, T, 1, true>)   \
  TF_INT64_KERNEL(bilinear_gradient_##name##x4, ResizeArguments, Gradient<Float32, T, 4, true>)   \
  TF_INT64_KERNEL(bilinear_gradient_##name##_tile, ResizeTileArguments,                           \
                  GradientTile<Float32, T, true>)
GRADIENTS(f16, Float16)
GRADIENTS(bf16, Bfloat16)
GRADIENTS(f32, Float32)
GRADIENTS(f64, Float64)
