#include "kernels/resize.h"

#include "kernels/axes.h"

namespace tf_int64 {
namespace {

using device::Divisor;
using device::ResizeArguments;
using device::ResizedAxis;

enum { kBatch, kHeight, kWidth, kChannels };
enum class Method { kNearest, kBilinear };

// Up to this width, float32 places a column to within a quarter of a pixel, as a tile's size needs.
constexpr int kMostTiledColumns = 1 << 22;
// A row of the gradient's tile has at least eight pixels.
constexpr int kMostTiledChannels = device::kGradientTileElements / 8;

// The scale is original / resized. With `align_corners` the first and the last pixels line up, so
// each size counts one less. As in TensorFlow it is a float32, and a side may have up to 2^31 - 1
// pixels.
ResizedAxis MakeAxis(int64_t original, int64_t resized, Sampling sampling, Method method) {
  if (sampling.align_corners && sampling.half_pixel_centers) {
    throw InvalidArgument("If half_pixel_centers is True, align_corners must be False.");
  }
  if (std::min(original, resized) < 1 || std::max(original, resized) > INT32_MAX) {
    throw InvalidArgument("an image's height and width must be between 1 and 2,147,483,647");
  }
  const int inset = sampling.align_corners && resized > 1;
  const float centre = sampling.half_pixel_centers ? 0.5f : 0.f;
  const bool nearest = method == Method::kNearest;
  return {/*scale=*/(original - inset) / static_cast<float>(resized - inset),
          centre,
          /*shift=*/nearest ? 0 : centre,
          /*rounds=*/nearest && sampling.align_corners,
          static_cast<int>(original),
          static_cast<int>(resized)};
}

// What all launches of one call share.
ResizeArguments Common(const Tensor& in, const Shape& original, const Shape& resized,
                       Sampling sampling, Method method) {
  const Shape strides = in.strides();
  ResizeArguments arguments{};
  arguments.in_sample_stride = strides[kBatch];
  arguments.in_row_stride = strides[kHeight];
  arguments.in_column_stride = strides[kWidth];
  arguments.y = MakeAxis(original[kHeight], resized[kHeight], sampling, method);
  arguments.x = MakeAxis(original[kWidth], resized[kWidth], sampling, method);
  return arguments;
}

void PlaceAt(const Box& box, const Tensor& in, ResizeArguments& arguments) {
  arguments.in = in.data + box.origin[kBatch] * arguments.in_sample_stride;
  arguments.count = Product(box.shape);
  arguments.rows = Divisor::Of(box.shape[kHeight]);
  arguments.first_row = box.origin[kHeight];
  arguments.columns = Divisor::Of(box.shape[kWidth]);
  arguments.first_column = box.origin[kWidth];
}

int WidestUnit(const Tensor& in, const Tensor& out) {
  return CommonUnit(
      {AddressOf(in.data), AddressOf(out.data), in.shape[kChannels] * in.element_bytes});
}

// Launches `kernel` over the output, in units that take `unit` bytes of the input.
void Run(Queue& queue, const char* module, const std::string& kernel, int units_per_block, int unit,
         const Tensor& in, const Tensor& out, ResizeArguments arguments) {
  Shape units = out.shape;
  units[kChannels] = units[kChannels] * in.element_bytes / unit;
  ForEachBox(units, queue.piece(), [&](const Box& box) {
    PlaceAt(box, in, arguments);
    arguments.in += box.origin[kChannels] * unit;
    arguments.channels = Divisor::Of(box.shape[kChannels]);
    arguments.out = out.data + box.first * (unit * out.element_bytes / in.element_bytes);
    queue.NotePiece(arguments.out);
    queue.Launch(module, kernel, DivideUp(arguments.count, units_per_block), &arguments);
  });
}

// Launches `kernel` over tiles of at most `most_columns`, whose pixels count units of `unit` bytes.
void RunTiles(Queue& queue, const char* module, const std::string& kernel, int tile_rows,
              int64_t most_columns, int unit, const Tensor& in, const Tensor& out,
              const ResizeArguments& common) {
  const int64_t width = out.shape[kWidth];
  // Tiles are about equally wide, and if they can, start a whole number of vectors into a row.
  const int64_t step = RowsInWholeVectors(out.shape[kChannels] * out.element_bytes);
  const int columns = EvenPart(width, most_columns, step);

  device::ResizeTileArguments arguments{common, SpanOf(in), columns};
  arguments.box.channels = Divisor::Of(in.shape[kChannels] * in.element_bytes / unit);
  const Shape tiles = {out.shape[kBatch], DivideUp(out.shape[kHeight], tile_rows),
                       DivideUp(width, columns)};
  const Shape strides = out.strides();
  const int64_t limit = DivideUp(queue.piece(), tile_rows * columns * out.shape[kChannels]);
  ForEachBox(tiles, limit, [&](const Box& box) {
    PlaceAt(box, in, arguments.box);
    arguments.box.out = out.data + box.origin[kBatch] * strides[kBatch];
    queue.NotePiece(arguments.box.out + box.origin[kHeight] * tile_rows * strides[kHeight] +
                    box.origin[kWidth] * columns * strides[kWidth]);
    queue.Launch(module, kernel, arguments.box.count, &arguments);
  });
}

// The most resized columns in a tile, or 0 if tiles would not serve.
int64_t ResizeTileColumns(const ResizeArguments& arguments, int unit) {
  const int64_t pixel = arguments.in_column_stride;
  const bool skips_sectors = (arguments.x.scale - 1) * pixel > device::kSectorBytes;
  if (unit == device::kVectorBytes || pixel == 0 || skips_sectors ||
      std::max(arguments.x.original, arguments.x.resized) > kMostTiledColumns) {
    return 0;
  }
  // n resized columns come from at most n * scale + 3 original ones.
  const double fitting =
      (device::kResizeSourceBytes / pixel - 3) / std::max(arguments.x.scale, 1e-6f);
  const int64_t columns = std::min<double>(fitting, device::kResizeTileUnits * unit / pixel);
  return std::min<int64_t>(columns, arguments.x.resized) * pixel >= kMinChunkedRun ? columns : 0;
}

void Gradient(Queue& queue, const Tensor& in, const Tensor& out, Sampling sampling, Method method) {
  const ResizeArguments arguments = Common(in, out.shape, in.shape, sampling, method);
  const std::string name = method == Method::kNearest ? "nearest_gradient_" : "bilinear_gradient_";
  const bool in_vectors = WidestUnit(in, out) == device::kVectorBytes;
  // Where pixels are narrow, neighbouring windows are too far apart for a warp to read together.
  const bool is_scattered =
      arguments.in_column_stride < device::kSectorBytes && in.shape[kWidth] > out.shape[kWidth];
  if ((is_scattered || !in_vectors) && in.shape[kChannels] <= kMostTiledChannels &&
      in.shape[kWidth] * in.shape[kChannels] >= device::kBlockThreads / 2) {
    return RunTiles(queue, "resize_gradient", name + TypeName(out.dtype) + "_tile",
                    device::kGradientTileRows, device::kGradientTileElements / out.shape[kChannels],
                    in.element_bytes, in, out, arguments);
  }
  const int unit = in_vectors ? device::kVectorBytes : in.element_bytes;
  Run(queue, "resize_gradient", name + VectorName(out.dtype, unit / in.element_bytes),
      device::kBlockThreads, unit, in, out, arguments);
}

}  // namespace

void ResizeNearest(Queue& queue, const Tensor& in, const Tensor& out, Sampling sampling) {
  const int unit = WidestUnit(in, out);
  const ResizeArguments arguments = Common(in, in.shape, out.shape, sampling, Method::kNearest);
  if (const int64_t columns = ResizeTileColumns(arguments, unit)) {
    return RunTiles(queue, "resize", "resize_tile_" + std::to_string(unit), device::kResizeTileRows,
                    columns, unit, in, out, arguments);
  }
  Run(queue, "resize", "resize_" + std::to_string(unit),
      device::kBlockThreads * device::kCopiesPerThread, unit, in, out, arguments);
}

void ResizeNearestGradient(Queue& queue, const Tensor& in, const Tensor& out, Sampling sampling) {
  Gradient(queue, in, out, sampling, Method::kNearest);
}

void ResizeBilinearGradient(Queue& queue, const Tensor& in, const Tensor& out, Sampling sampling) {
  Gradient(queue, in, out, sampling, Method::kBilinear);
}

}  // namespace tf_int64
