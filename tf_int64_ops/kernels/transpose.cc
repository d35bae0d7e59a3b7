#include "kernels/transpose.h"

namespace tf_int64 {
namespace {

using device::Divisor;
using device::Index;
using device::kSectorBytes;
using device::kVectorBytes;

// A tile that would be less than this part full is not worth its barrier.
constexpr int kEmptiestTile = 8;
// An axis of an odd shape is long from this many bytes of the input's rows, or this many rows.
constexpr int64_t kLongAxis = 64;
// A tile that holds all of a short axis is about this large, and one of long axes at most that.
constexpr int64_t kNarrowTileBytes = 16 << 10, kOddTileBytes = 46 << 10;
// Tiles are grouped if an input's row has more than this many, and the groups are at least 2.
constexpr int64_t kUngroupedTiles = 4;

int TileElements(int unit) {
  return unit <= 4 ? device::kTileElements<4> : device::kTileElements<8>;
}

// The tiles of one launch, which start at elements `first_a` and `first_b`.
struct Tiles {
  const char* in;  // Both are at the start of the axes a and b.
  char* out;
  int64_t first_a, first_b, count;
  device::TileGrid grid;
};

// The tiles cover axis a, and `overhang` more than axis b.
template <class Launch>
void ForEachLaunch(Queue& queue, const Transposition& work, int64_t tile_a, int64_t tile_b,
                   int64_t overhang, Launch launch) {
  const int most = work.a.size > kUngroupedTiles * tile_a ? device::kLogTileGroup : 0;
  const Index log_group = std::min(Log2Up(work.b.size / tile_b / 2), most);
  const int64_t group = tile_b << log_group;
  Shape sizes = SizesOf(work.batch);
  sizes.push_back(DivideUp(work.b.size + overhang, group));
  sizes.push_back(DivideUp(work.a.size, tile_a));
  const size_t axis_b = work.batch.size(), axis_a = axis_b + 1;
  ForEachBox(sizes, LaunchLimit(sizes, queue.piece() / (tile_a * group)), [&](const Box& box) {
    const device::Offsets at = OffsetsOf(work.batch, box.origin);
    const device::TileGrid grid{log_group, Divisor::Of(box.shape[axis_a]),
                                Divisor::Of(box.shape[axis_b]), MapOf(work.batch, box.shape)};
    const Tiles tiles{work.in + at.in,
                      work.out + at.out,
                      box.origin[axis_a] * tile_a,
                      box.origin[axis_b] * group,
                      Product(box.shape) << log_group,
                      grid};
    queue.NotePiece(tiles.out + tiles.first_a * work.a.out +
                    std::min(tiles.first_b, work.b.size - 1) * work.unit);
    launch(tiles);
  });
}

// Each access is of `access` bytes, or else of one element.
void TransposeEvenly(Queue& queue, const Transposition& work, int access) {
  const Axis &a = work.a, &b = work.b;
  // A tile is square, unless one axis is shorter than that.
  const int log_tile = Log2Up(TileElements(work.unit));
  const auto side = [&](const Axis& axis) {
    return std::clamp(Log2Up(axis.size), Log2Up(device::kMinTileSide), log_tile / 2);
  };
  const Index log_a = a.size < b.size ? side(a) : log_tile - side(b), log_b = log_tile - log_a;
  const std::string kernel = "transpose_" + std::to_string(work.unit) + "x" +
                             std::to_string(access >= 8 ? access / work.unit : 1);
  ForEachLaunch(queue, work, 1 << log_a, 1 << log_b, /*overhang=*/0, [&](const Tiles& tiles) {
    device::TransposeArguments arguments{tiles.in + tiles.first_a * a.in + tiles.first_b * b.in,
                                         tiles.out + tiles.first_a * a.out + tiles.first_b * b.out,
                                         a.size - tiles.first_a,
                                         b.size - tiles.first_b,
                                         a.out,
                                         b.in,
                                         log_a,
                                         log_b,
                                         tiles.grid};
    queue.Launch("transpose", kernel, tiles.count, &arguments);
  });
}

// With a short axis a, the input's tile is one run. With a short axis b, the output's is.
enum class OddForm { kLongAxes, kShortA, kShortB };

std::optional<OddForm> OddFormOf(const Transposition& work, int access) {
  const auto& [in, out, batch, a, b, unit] = work;
  if (access == kVectorBytes) return std::nullopt;
  const bool long_a = a.size * unit >= kLongAxis, long_b = b.size >= kLongAxis;
  if (long_a && long_b) return OddForm::kLongAxes;
  // A short axis of 8 or 24 bytes would put most of a warp's reads into the same few banks.
  if (access == 8 && unit < 8) return std::nullopt;
  if (a.size * b.size * unit * kEmptiestTile < kNarrowTileBytes) return std::nullopt;
  if (long_b && b.in == a.size * unit) return OddForm::kShortA;
  if (long_a && a.out == b.size * unit) return OddForm::kShortB;
  return std::nullopt;
}

// The sides of a tile along a and b. An output's row of it is whole sectors, or all of the row.
std::pair<int64_t, int64_t> OddTileOf(const Transposition& work, OddForm form) {
  const auto& [in, out, batch, a, b, unit] = work;
  const auto fitting = [&](const Axis& whole) {
    return kNarrowTileBytes / (whole.size * work.unit) / kSectorBytes * kSectorBytes;
  };
  if (form == OddForm::kShortA) return {a.size, fitting(a)};
  if (form == OddForm::kShortB) return {fitting(b), b.size};
  const int64_t tile_a = EvenPart(a.size, device::kOddTileRowBytes / unit, kVectorBytes / unit);
  // A staged row also has a spare chunk, its offset within a chunk, and its share of a gap.
  const int64_t rows = kOddTileBytes / (tile_a * unit + 2 * kVectorBytes + unit);
  const int64_t sector = kSectorBytes / unit;
  return {tile_a, EvenPart(b.size + sector - 1, rows - sector, sector)};
}

void TransposeOddly(Queue& queue, const Transposition& work, OddForm form) {
  const auto& [in, out, batch, a, b, unit] = work;
  const auto [tile_a, tile_b] = OddTileOf(work, form);
  const int64_t overhang = form == OddForm::kShortB ? 0 : kSectorBytes / unit;

  Axes all = batch;
  all.insert(all.end(), {a, b});
  device::OddTransposeArguments arguments{};
  arguments.input = SpanOf(in, all, unit);
  arguments.size_a = a.size;
  arguments.size_b = b.size;
  arguments.out_stride_a = a.out;
  arguments.in_stride_b = b.in;
  arguments.tile_a = Divisor::Of(tile_a);
  arguments.tile_b = Divisor::Of(tile_b);
  arguments.dense_input = form == OddForm::kShortA;
  const int64_t run = tile_a * unit * (arguments.dense_input ? tile_b + overhang : 1);
  const int64_t chunks = ChunksOf(run, unit);
  arguments.in_chunks = Divisor::Of(chunks);
  arguments.out_chunks = Divisor::Of(DivideUp(tile_b * unit, kVectorBytes));
  // A staged row keeps the offset within a chunk that it has in the input.
  arguments.pitch =
      arguments.dense_input ? b.in : chunks * kVectorBytes + (b.in & (kVectorBytes - 1));
  arguments.gap = form == OddForm::kLongAxes && arguments.pitch / unit % 2 == 0 ? kVectorBytes : 0;
  // The first row has a lead, and the last chunk may start at the last row's end.
  const int64_t rows = tile_b + overhang;
  const int shared_bytes =
      rows * arguments.pitch + rows * unit / kVectorBytes * arguments.gap + 2 * kVectorBytes;

  const std::string kernel =
      (form == OddForm::kShortB ? "interleave_" : "odd_transpose_") + std::to_string(unit);
  // A row moves back by less than a sector.
  ForEachLaunch(queue, work, tile_a, tile_b, std::max<int64_t>(overhang - 1, 0),
                [&](const Tiles& tiles) {
                  arguments.in = tiles.in;
                  arguments.out = tiles.out;
                  arguments.first_a = tiles.first_a;
                  arguments.first_b = tiles.first_b;
                  arguments.grid = tiles.grid;
                  queue.Launch("transpose", kernel, tiles.count, &arguments, shared_bytes);
                });
}

}  // namespace

bool IsWorthTiles(const Axis& a, const Axis& b, int unit) {
  return a.size * b.size * kEmptiestTile >= TileElements(unit);
}

void Transpose(Queue& queue, const Transposition& work) {
  const auto& [in, out, batch, a, b, unit] = work;
  const int access =
      CommonUnit(batch, {AddressOf(in), AddressOf(out), a.size * unit, b.size * unit, a.out, b.in});
  if (const auto form = OddFormOf(work, access)) return TransposeOddly(queue, work, *form);
  TransposeEvenly(queue, work, access);
}

}  // namespace tf_int64
