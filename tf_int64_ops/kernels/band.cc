#include "kernels/band.h"

#include "kernels/axes.h"

namespace tf_int64 {
namespace {

// A thread writes `vector` elements at once.
void Run(Queue& queue, const std::string& kernel, int vector, int64_t rows, int64_t columns,
         const Band& band, const Tensor& inside, bool packed, const Tensor& outside,
         const Tensor& out) {
  if (out.size() == 0) return;
  enum { kMatrices, kRows, kColumns };
  const Shape units = {out.size() / rows / columns, rows, columns / vector};
  const int per_block = device::kBlockThreads * (vector > 1 ? 1 : device::kCopiesPerThread);
  ForEachBox(units, DivideUp(queue.piece(), vector), [&](const Box& box) {
    device::BandArguments arguments{inside.data,
                                    out.View(box.first * vector, {}).data,
                                    static_cast<device::Index>(Product(box.shape)),
                                    device::Divisor::Of(box.shape[kRows]),
                                    device::Divisor::Of(box.shape[kColumns]),
                                    box.origin[kMatrices],
                                    box.origin[kRows],
                                    box.origin[kColumns],
                                    band,
                                    packed,
                                    outside.data,
                                    /*outside_stride=*/outside.size() == 1 ? 0 : out.element_bytes};
    queue.NotePiece(arguments.out);
    queue.Launch("band", kernel + std::to_string(out.element_bytes),
                 DivideUp(arguments.count, per_block), &arguments);
  });
}

}  // namespace

void WriteMatrices(Queue& queue, const Band& band, const Tensor& inside, bool packed,
                   const Tensor& outside, const Tensor& out) {
  const int unit = CommonUnit({band.width * out.element_bytes, AddressOf(out.data),
                               packed ? 0 : AddressOf(inside.data),
                               outside.size() == 1 ? 0 : AddressOf(outside.data)});
  const int vector = unit == device::kVectorBytes ? unit / out.element_bytes : 1;
  Run(queue, vector > 1 ? "matrix_vectors_" : "matrices_", vector, band.height, band.width, band,
      inside, packed, outside, out);
}

void WriteDiagonals(Queue& queue, const Band& band, const Tensor& matrices, const Tensor& padding,
                    const Tensor& out) {
  Run(queue, "diagonals_", /*vector=*/1, band.high - band.low + 1, band.longest, band, matrices,
      /*packed=*/false, padding, out);
}

}  // namespace tf_int64
