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
  for (int y = rows.first; y < rows.end; ++y, row += a.in_row_stride) {
    Sums<Out, kCount> sums;  // Summing by rows keeps the rounding error of a wide window small.
    const char* in = row;
#pragma unroll 2
    for (int x = columns.first; x < columns.end; ++x, in += a.in_column_stride) {
      const auto terms = Load<Vector<In, kCount>>(in);
      const float weight = columns.Weight(x);
#pragma unroll
      for (int i = 0; i < kCount; ++i) sums.at[i] += terms.at[i].Widen() * weight;
    }
    const float weight = rows.Weight(y);
#pragma unroll
    for (int i = 0; i < kCount; ++i) total.at[i] += sums.at[i] * weight;
  }
  total.StoreTo(reinterpret_cast<Out*>(a.out) + Offset{position} * kCount);
}

// For pixels that are narrower than a sector or are not whole vectors. Each warp adds up the window
// of one row into shared memory. Then each thread adds up the window of one column and channel.
template <class In, class Out, bool kLinear>
__device__ __forceinline__ void GradientTile(const ResizeTileArguments& arguments) {
  using Wide = typename Out::Wide;
  constexpr int kCount = kVectorBytes / sizeof(In);
  __shared__ alignas(kVectorBytes) Wide terms[kGradientTileRows][kGradientTileTerms];
  __shared__ int column_edges[kBlockThreads + 2], row_edges[kGradientTileRows + 2];
  const ResizeArguments& a = arguments.box;
  const ImageTile tile(arguments, kGradientTileRows, a.y.original, a.x.original);
#pragma unroll 1
  for (int i = threadIdx.x; i <= tile.columns + kLinear; i += kBlockThreads)
    column_edges[i] = FirstReaching(a.x, tile.left - kLinear + i);
  // The last warp has the fewest of those.
  if (const int i = kBlockThreads - 1 - threadIdx.x; i <= tile.rows + kLinear)
    row_edges[i] = FirstReaching(a.y, tile.top - kLinear + i);
  __syncthreads();

  const int warp = threadIdx.x / kWarpLanes, lane = threadIdx.x % kWarpLanes;
  Index column = threadIdx.x, most_columns = kGradientTileTerms;
  const int channels = a.channels.value, channel = a.channels.Split(column);
  a.channels.Split(most_columns);
  Wide totals[kGradientTileRows] = {};
  const int end = column_edges[tile.columns + kLinear];
#pragma unroll 1
  for (int first = column_edges[0], width; first < end; first += width) {
    width = min(most_columns, end - first);
    if (warp < tile.rows) {
      const Window<kLinear> rows(a.y, tile.top + warp, row_edges + warp);
      const char* top = tile.in + rows.first * a.in_row_stride + first * a.in_column_stride;
#pragma unroll 1
      for (int at = lane * kCount; at < width * channels; at += kWarpLanes * kCount) {
        const char* in = top + at * sizeof(In);
        Sums<Out, kCount> sums;
#pragma unroll 1
        for (int y = rows.first; y < rows.end; ++y, in += a.in_row_stride) {
          const auto values = BitCast<Vector<In, kCount>>(LoadAnywhere(in, arguments.input));
          const float weight = rows.Weight(y);
#pragma unroll
          for (int i = 0; i < kCount; ++i) sums.at[i] += values.at[i].Widen() * weight;
        }
        sums.StoreTo(reinterpret_cast<Native<Wide>*>(terms[warp] + at));
      }
    }
    __syncthreads();
    if (column < tile.columns) {
      const Window<kLinear> columns(a.x, tile.left + column, column_edges + column);
#pragma unroll 1
      for (int x = max(columns.first, first); x < min(columns.end, first + width); ++x) {
        const float weight = columns.Weight(x);
#pragma unroll
        for (int row = 0; row < kGradientTileRows; ++row)
          totals[row] += terms[row][(x - first) * channels + channel] * weight;
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int row = 0; row < kGradientTileRows; ++row) terms[row][threadIdx.x] = totals[row];
  __syncthreads();
  if (warp >= tile.rows) return;
  char* out = a.out + (tile.first_pixel + Offset{warp} * a.x.original) * channels * sizeof(Out);
  ComposeRun<Out>(out, tile.columns * channels, lane, kWarpLanes,
                  [&](int at) { return Out::From(terms[warp][at]); });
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
