#include "kernels/range.h"

#include <cstring>

#include "kernels/axes.h"

namespace tf_int64 {

void Range(Queue& queue, const void* start, const void* delta, const Tensor& out) {
  device::RangeArguments a{};
  std::memcpy(a.start, start, out.element_bytes);
  std::memcpy(a.delta, delta, out.element_bytes);
  ForEachBox({out.size()}, queue.piece(), [&](const Box& box) {
    char* const part = out.View(box.first, {}).data;
    a.out = part;
    a.count = box.shape[0];
    a.first = box.first;
    queue.NotePiece(part);
    queue.Launch("range", "range_" + TypeName(out.dtype),
                 DivideUp(a.count * int64_t{out.element_bytes},
                          device::kBlockThreads * device::kVectorBytes),
                 &a);
  });
}

}  // namespace tf_int64
