#include "kernels/copy.h"

#include "kernels/transpose.h"

namespace tf_int64 {
namespace {

using device::Divisor;
using device::Index;

// A launch walks only the last `most` axes, and the host the others, so those are to be short. The
// innermost axis keeps its place.
Axes ShortestOutside(Axes axes, size_t most) {
  for (auto first = axes.begin(); static_cast<size_t>(axes.end() - first) > most; ++first) {
    const auto shortest =
        std::min_element(first, axes.end() - 1, [](Axis a, Axis b) { return a.size < b.size; });
    std::rotate(first, shortest, shortest + 1);
  }
  return axes;
}

void CopyDirectly(Queue& queue, const char* in, char* out, const Axes& axes, int unit) {
  const Shape sizes = SizesOf(axes);
  ForEachBox(sizes, LaunchLimit(sizes, queue.piece()), [&](const Box& box) {
    const device::Offsets at = OffsetsOf(axes, box.origin);
    const Index count = Product(box.shape);
    device::CopyArguments arguments{in + at.in, out + at.out, count, MapOf(axes, box.shape)};
    queue.NotePiece(arguments.out);
    queue.Launch("copy", "copy_" + std::to_string(unit),
                 DivideUp(count, device::kBlockThreads * device::kCopiesPerThread), &arguments);
  });
}

// The last axis is contiguous in the output. In the input it is too, or stays on one unit.
void CopyRuns(Queue& queue, const char* in, char* out, const Axes& axes, int unit) {
  const Shape sizes = SizesOf(axes);
  const device::Span input = SpanOf(in, axes, unit);
  ForEachBox(sizes, LaunchLimit(sizes, queue.piece()), [&](const Box& box) {
    const device::Offsets at = OffsetsOf(axes, box.origin);
    Shape runs = box.shape;
    runs.back() = 1;
    const int64_t bytes = box.shape.back() * unit, chunks = ChunksOf(bytes, unit);
    const Index count = Product(runs) * chunks;
    device::RunCopyArguments arguments{in + at.in,          out + at.out,     input, count, bytes,
                                       Divisor::Of(chunks), MapOf(axes, runs)};
    queue.NotePiece(arguments.out);
    queue.Launch("copy", (axes.back().in ? "copy_runs_" : "fill_runs_") + std::to_string(unit),
                 DivideUp(count, device::kBlockThreads), &arguments);
  });
}

}  // namespace

void StridedCopy(Queue& queue, const char* in, char* out, Axes axes, int element_bytes) {
  if (Product(SizesOf(axes)) == 0) return;
  // The bytes that are contiguous on both sides move in the widest units that all offsets allow.
  axes = Simplify(axes);
  int64_t run = element_bytes;
  if (!axes.empty() && axes.back().in == run && axes.back().out == run) {
    run *= axes.back().size;
    axes.pop_back();
  }
  if (axes.empty()) {
    queue.NotePiece(out);
    return queue.CopyBytes(out, in, run);
  }
  const int unit = CommonUnit(axes, {AddressOf(in), AddressOf(out), run});
  if (run > unit) axes.push_back({run / unit, unit, unit});
  const Axis b = axes.back();
  const bool is_run = b.out == unit && (b.in == unit || b.in == 0);
  if (unit < device::kVectorBytes && is_run && b.size * unit >= kMinChunkedRun) {
    return CopyRuns(queue, in, out, ShortestOutside(axes, device::kMaxAxes), unit);
  }

  // It is a transpose if the output is contiguous along the last axis, b, and the input along
  // another, a.
  const auto found =
      std::find_if(axes.begin(), axes.end() - 1, [&](Axis x) { return x.in == unit; });
  if (b.out != unit || b.in == unit || b.in == 0 || found == axes.end() - 1 ||
      !IsWorthTiles(*found, b, unit)) {
    return CopyDirectly(queue, in, out, ShortestOutside(axes, device::kMaxAxes), unit);
  }
  const Axis a = *found;
  axes.erase(found);
  axes.pop_back();
  Transpose(queue, {in, out, ShortestOutside(axes, device::kMaxAxes - 2), a, b, unit});
}

Axes DenseOutput(const Shape& shape, const Shape& in_strides, int element_bytes) {
  const Shape out_strides = DenseStrides(shape, element_bytes);
  Axes axes;
  for (size_t i = 0; i < shape.size(); ++i) {
    axes.push_back({shape[i], in_strides[i], out_strides[i]});
  }
  return axes;
}

Axes TransposeAxes(const Tensor& in, const Shape& permutation) {
  Shape identity(in.shape.size());
  std::iota(identity.begin(), identity.end(), 0);
  if (!std::is_permutation(identity.begin(), identity.end(), permutation.begin(),
                           permutation.end())) {
    throw InvalidArgument("perm must name each of the " + std::to_string(identity.size()) +
                          " axes once");
  }
  Shape shape, strides;
  for (int64_t axis : permutation) {
    shape.push_back(in.shape[axis]);
    strides.push_back(in.strides()[axis]);
  }
  return DenseOutput(shape, strides, in.element_bytes);
}

Axes TileAxes(const Tensor& in, const Shape& multiples) {
  Shape shape, strides;
  for (size_t axis = 0; axis < in.shape.size(); ++axis) {
    shape.insert(shape.end(), {multiples.at(axis), in.shape[axis]});
    strides.insert(strides.end(), {0, in.strides()[axis]});
  }
  return DenseOutput(shape, strides, in.element_bytes);
}

}  // namespace tf_int64
