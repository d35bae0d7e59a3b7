#include "kernels/band.h"

#include "kernels/axes.h"

namespace tf_int64 {
namespace {

void Run(Queue& queue, const std::string& kernel, int64_t rows, int64_t columns, const Band& band,
         const Tensor& inside, bool packed, const Tensor& outside, const Tensor& out) {
  if (out.size() == 0) return;
  ForEachBox({out.size() / rows / columns, rows, columns}, queue.piece(), [&](const Box& box) {
    device::BandArguments arguments{inside.data,
                                    out.View(box.first, {}).data,
                                    static_cast<device::Index>(Product(box.shape)),
                                    device::Divisor::Of(box.shape[1]),
                                    device::Divisor::Of(box.shape[2]),
                                    box.origin[0],
                                    box.origin[1],
                                    box.origin[2],
                                    band,
                                    packed,
                                    AddressOf(outside.data) - AddressOf(inside.data),
                                    outside.size() == 1 ? 0 : out.element_bytes};
    queue.NotePiece(arguments.out);
    queue.Launch("band", kernel + std::to_string(out.element_bytes),
                 DivideUp(arguments.count, device::kBlockThreads * device::kCopiesPerThread),
                 &arguments);
  });
}

}  // namespace

void WriteMatrices(Queue& queue, const Band& band, const Tensor& inside, bool packed,
                   const Tensor& outside, const Tensor& out) {
  Run(queue, "matrices_", band.height, band.width, band, inside, packed, outside, out);
}

void WriteDiagonals(Queue& queue, const Band& band, const Tensor& matrices, const Tensor& padding,
                    const Tensor& out) {
  Run(queue, "diagonals_", band.high - band.low + 1, band.longest, band, matrices, false, padding,
      out);
}

}  // namespace tf_int64
