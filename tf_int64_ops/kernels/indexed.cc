#include "kernels/indexed.h"

#include "kernels/axes.h"

namespace tf_int64 {
namespace {

// The axes of the work. The last runs over the units of an entry.
enum { kBatch, kOuter, kEntries, kInner, kWorkAxes };

// A thread takes up to this many units of an entry, which pays for finding its place. The threads
// of an entry still cover whole cache lines. Where it starts anywhere, they are whole warps, since
// each request then touches one sector more.
constexpr int64_t kUnitsPerThread = 8;

int64_t ThreadsPerEntry(int64_t units, int unit, bool is_chunked) {
  const int64_t step = is_chunked
                           ? device::kWarpLanes
                           : std::min<int64_t>(device::kLineBytes / unit, device::kWarpLanes);
  return std::min(units, DivideUp(units, step * kUnitsPerThread) * step);
}

int WidestUnit(const Tensor& table, const Lookup& lookup, const Tensor& dense) {
  const int64_t bytes = table.element_bytes;
  if (dense.size() == 1) return bytes;
  return CommonUnit({AddressOf(table.data), AddressOf(dense.data), lookup.row * bytes,
                     lookup.first_column * bytes, lookup.columns * bytes});
}

// `chunked` is the input, if the kernel moves entries in the chunks that they touch.
void Run(Queue& queue, const std::string& kernel, int unit, const Tensor& table,
         const Tensor& indices, const Lookup& lookup, const Tensor& dense, Combine combine,
         const Tensor* chunked = nullptr) {
  const int64_t depth = lookup.bounds.size(), row_bytes = lookup.row * table.element_bytes;
  const int64_t slab = Product(lookup.bounds) * row_bytes, entry = depth * indices.element_bytes;
  const Shape units = {lookup.batch, lookup.outer, lookup.entries,
                       lookup.columns * table.element_bytes / unit};
  const Shape in_table = {lookup.outer * slab, slab, 0, unit};
  const Shape in_dense = DenseStrides(units, dense.size() == 1 ? 0 : unit);
  const Shape in_indices = {lookup.entries * entry, 0, entry, 0};

  device::IndexedArguments arguments{};
  arguments.depth = depth;
  arguments.wide_indices = indices.element_bytes == sizeof(int64_t);
  arguments.wraps = lookup.wraps;
  arguments.combine = combine;
  std::copy(lookup.bounds.begin(), lookup.bounds.end(), arguments.bound);
  std::copy_n(DenseStrides(lookup.bounds, row_bytes).begin(), depth, arguments.step);
  std::copy_n(in_table.begin(), kWorkAxes, arguments.table_stride);
  std::copy_n(in_dense.begin(), kWorkAxes, arguments.dense_stride);
  std::copy_n(in_indices.begin(), kWorkAxes, arguments.index_stride);
  if (chunked) {
    arguments.input = SpanOf(*chunked);
    arguments.table_stride[kInner] = arguments.dense_stride[kInner] = 0;
  }
  ForEachBox(units, queue.piece(), [&](const Box& box) {
    arguments.table =
        table.data + lookup.first_column * table.element_bytes + Dot(box.origin, in_table);
    arguments.dense = dense.data + Dot(box.origin, in_dense);
    arguments.indices = indices.data + Dot(box.origin, in_indices);
    Shape threads = box.shape;
    arguments.entry_bytes = box.shape[kInner] * unit;
    arguments.inner = chunked ? ChunksOf(arguments.entry_bytes, unit) : box.shape[kInner];
    threads[kInner] = ThreadsPerEntry(arguments.inner, unit, chunked);
    arguments.count = Product(threads);
    for (int axis = 0; axis < kWorkAxes; ++axis) {
      arguments.size[axis] = device::Divisor::Of(threads[axis]);
    }
    queue.NotePiece(arguments.dense);
    queue.Launch("indexed", kernel, DivideUp(arguments.count, device::kBlockThreads), &arguments);
  });
}

// `input` is the table or the dense array.
void Move(Queue& queue, const std::string& name, const Tensor& table, const Tensor& indices,
          const Lookup& lookup, const Tensor& dense, const Tensor& input) {
  const int unit = WidestUnit(table, lookup, dense);
  const bool is_chunked = unit < device::kVectorBytes && dense.size() > 1 &&
                          lookup.columns * table.element_bytes >= kMinChunkedRun;
  Run(queue, name + (is_chunked ? "_runs_" : "_") + std::to_string(unit), unit, table, indices,
      lookup, dense, Combine::kAssign, is_chunked ? &input : nullptr);
}

}  // namespace

void Gather(Queue& queue, const Tensor& table, const Tensor& indices, const Lookup& lookup,
            const Tensor& out) {
  Move(queue, "gather", table, indices, lookup, out, table);
}

void Scatter(Queue& queue, const Tensor& table, const Tensor& indices, const Lookup& lookup,
             const Tensor& updates, Combine combine) {
  if (table.size() == 0) return;
  if (combine == Combine::kAssign) {
    return Move(queue, "assign", table, indices, lookup, updates, updates);
  }
  const Tensor parts = updates.Parts();
  const bool in_pairs =
      Is16BitFloat(parts.dtype) && WidestUnit(table, lookup, updates) >= 2 * parts.element_bytes;
  Run(queue, "scatter_" + TypeName(parts.dtype) + (in_pairs ? "x2" : ""),
      parts.element_bytes * (in_pairs ? 2 : 1), table, indices, lookup, parts, combine);
}

}  // namespace tf_int64
