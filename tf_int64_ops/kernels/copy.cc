#include "kernels/copy.h"

namespace tf_int64 {
namespace {

using device::Divisor;
using device::Index;

// A tile that would be less than this part full is not worth its barrier.
constexpr int kEmptiestTile = 8;

int TileElements(int unit) {
  return unit <= 4 ? device::kTileElements<4> : device::kTileElements<8>;
}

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

// The input is contiguous along `a`, and the output along `b`.
void CopyThroughTiles(Queue& queue, const char* in, char* out, const Axes& batch, const Axis& a,
                      const Axis& b, int unit) {
  // A tile is square, unless one axis is shorter than that.
  const int log_tile = Log2Up(TileElements(unit));
  const auto side = [&](const Axis& axis) {
    return std::clamp(Log2Up(axis.size), Log2Up(device::kMinTileSide), log_tile / 2);
  };
  const Index log_a = a.size < b.size ? side(a) : log_tile - side(b), log_b = log_tile - log_a;
  const int access =
      CommonUnit(batch, {AddressOf(in), AddressOf(out), a.size * unit, b.size * unit, a.out, b.in});
  const std::string kernel =
      "transpose_" + std::to_string(unit) + "x" + std::to_string(access >= 8 ? access / unit : 1);

  Axes tiles = batch;
  tiles.push_back({DivideUp(b.size, 1 << log_b), b.in * (1 << log_b), b.out << log_b});
  tiles.push_back({DivideUp(a.size, 1 << log_a), a.in << log_a, a.out * (1 << log_a)});
  const Shape sizes = SizesOf(tiles);
  const size_t axis_b = batch.size(), axis_a = axis_b + 1;
  ForEachBox(sizes, LaunchLimit(sizes, queue.piece() >> log_tile), [&](const Box& box) {
    const device::Offsets at = OffsetsOf(tiles, box.origin);
    device::TransposeArguments arguments{in + at.in,
                                         out + at.out,
                                         a.size - (box.origin[axis_a] << log_a),
                                         b.size - (box.origin[axis_b] << log_b),
                                         a.out,
                                         b.in,
                                         log_a,
                                         log_b,
                                         Divisor::Of(box.shape[axis_a]),
                                         Divisor::Of(box.shape[axis_b]),
                                         MapOf(batch, box.shape)};
    queue.NotePiece(arguments.out);
    queue.Launch("copy", kernel, Product(box.shape), &arguments);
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
  const auto found =
      std::find_if(axes.begin(), axes.end() - 1, [&](Axis x) { return x.in == unit; });
  if (b.out != unit || b.in == unit || b.in == 0 || found == axes.end() - 1 ||
      found->size * b.size * kEmptiestTile < TileElements(unit)) {
    return CopyDirectly(queue, in, out, ShortestOutside(axes, device::kMaxAxes), unit);
  }
  const Axis a = *found;
  axes.erase(found);
  axes.pop_back();
  CopyThroughTiles(queue, in, out, ShortestOutside(axes, device::kMaxAxes - 2), a, b, unit);
}

Axes DenseOutput(const Shape& shape, const Shape& in_strides, int element_bytes) {
  const Shape out_strides = DenseStrides(shape, element_bytes);
  Axes axes;
  for (size_t i = 0; i < shape.size(); ++i)
    axes.push_back({shape[i], in_strides[i], out_strides[i]});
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
