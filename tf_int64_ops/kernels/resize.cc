#include "kernels/resize.h"

#include "kernels/axes.h"

namespace tf_int64 {
namespace {

using device::Divisor;
using device::NearestAxis;

NearestAxis MakeAxis(int64_t original, int64_t resized, Sampling sampling) {
  if (sampling.align_corners && sampling.half_pixel_centers) {
    throw InvalidArgument("If half_pixel_centers is True, align_corners must be False.");
  }
  if (std::min(original, resized) < 1 || std::max(original, resized) > INT32_MAX) {
    throw InvalidArgument("an image's height and width must be between 1 and 2,147,483,647");
  }
  const int inset = sampling.align_corners && resized > 1;
  return {(original - inset) / static_cast<float>(resized - inset),
          sampling.half_pixel_centers ? 0.5f : 0.f, sampling.align_corners,
          static_cast<int>(original), static_cast<int>(resized)};
}

int WidestUnit(const Tensor& in, const Tensor& out) {
  return CommonUnit({AddressOf(in.data), AddressOf(out.data), in.shape[3] * in.element_bytes});
}

// Launches `kernel` over the output, in units of `unit` bytes.
void Run(Queue& queue, const std::string& kernel, int units_per_block, int unit, const Tensor& in,
         const Tensor& out, const Shape& original, const Shape& resized, Sampling sampling) {
  const NearestAxis y = MakeAxis(original[1], resized[1], sampling);
  const NearestAxis x = MakeAxis(original[2], resized[2], sampling);
  const Shape strides = in.strides();
  Shape units = out.shape;
  units[3] = units[3] * out.element_bytes / unit;
  ForEachBox(units, queue.piece(), [&](const Box& box) {
    device::ResizeArguments arguments{in.data + box.origin[0] * strides[0] + box.origin[3] * unit,
                                      out.data + box.first * unit,
                                      static_cast<device::Index>(Product(box.shape)),
                                      Divisor::Of(box.shape[1]),
                                      Divisor::Of(box.shape[2]),
                                      Divisor::Of(box.shape[3]),
                                      static_cast<int>(box.origin[1]),
                                      static_cast<int>(box.origin[2]),
                                      strides[0],
                                      strides[1],
                                      strides[2],
                                      y,
                                      x};
    queue.NotePiece(arguments.out);
    queue.Launch("resize", kernel, DivideUp(arguments.count, units_per_block), &arguments);
  });
}

}  // namespace

void ResizeNearest(Queue& queue, const Tensor& in, const Tensor& out, Sampling sampling) {
  const int unit = WidestUnit(in, out);
  Run(queue, "resize_" + std::to_string(unit), device::kBlockThreads * device::kCopiesPerThread,
      unit, in, out, in.shape, out.shape, sampling);
}

void ResizeNearestGradient(Queue& queue, const Tensor& in, const Tensor& out, Sampling sampling) {
  const int unit =
      WidestUnit(in, out) == device::kVectorBytes ? device::kVectorBytes : in.element_bytes;
  Run(queue, "resize_gradient_" + VectorName(in.dtype, unit / in.element_bytes),
      device::kBlockThreads, unit, in, out, out.shape, in.shape, sampling);
}

}  // namespace tf_int64
