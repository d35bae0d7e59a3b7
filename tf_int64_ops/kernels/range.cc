#include "kernels/range.h"

#include <cstring>

#include "kernels/axes.h"

namespace tf_int64 {

void Range(Queue& queue, const void* start, const void* delta, const Tensor& out) {
  device::RangeArguments arguments{};
  std::memcpy(arguments.start, start, out.element_bytes);
  std::memcpy(arguments.delta, delta, out.element_bytes);
  ForEachBox({out.size()}, queue.piece(), [&](const Box& box) {
    char* const part = out.View(box.first, {}).data;
    arguments.out = part;
    arguments.count = box.shape[0];
    arguments.first = box.first;
    queue.NotePiece(part);
    queue.Launch("range", "range_" + TypeName(out.dtype),
                 DivideUp(arguments.count * int64_t{out.element_bytes},
                          device::kBlockThreads * device::kVectorBytes),
                 &arguments);
  });
}

}  // namespace tf_int64
