#include "kernels/sum.h"

#include "kernels/axes.h"

namespace tf_int64 {
namespace {

using device::Index;

// A row gets lanes to cover a sector, and another for each this many loads, up to a warp.
constexpr int64_t kLoadsPerLane = 2;
// A row that starts anywhere is read in vectors if it holds this many. Its loose elements are then
// fewer than twice its vectors, so that a launch can count them too.
constexpr int64_t kMinRowVectors = 8;
// A row that starts anywhere is short up to this many bytes, so that a warp's rows can be staged.
constexpr int64_t kShortRowBytes = 1024;
// Joined rows leave at most this many partial sums, which bounds the scratch memory.
constexpr int64_t kMostJoinedSums = 1 << 20;

// How one sum is laid out over threads. Sizes count vectors along the innermost axis.
struct Layout {
  Layout(const Tensor& in, const std::vector<bool>& summed, const Tensor& out) {
    const Shape strides = in.strides();
    for (size_t i = 0; i < strides.size(); ++i) {
      Axes& axes = summed[i] ? terms : kept;
      axes.push_back({in.shape[i], strides[i], 0});
    }
    kept = Simplify(kept);
    terms = Simplify(terms);
    by_rows = !terms.empty() && terms.back().in == in.element_bytes;
    Axes& inner = by_rows ? terms : kept;
    const int64_t out_address = by_rows ? 0 : AddressOf(out.data);
    if (!inner.empty() &&
        CommonUnit({AddressOf(in.data), out_address, inner.back().size * in.element_bytes}) ==
            device::kVectorBytes) {
      vector = device::kVectorBytes / in.element_bytes;
      inner.back() = {inner.back().size / vector, device::kVectorBytes, 0};
    } else if (by_rows) {
      const int64_t per_vector = device::kVectorBytes / in.element_bytes;
      // Up to per_vector - 1 elements lie before the first aligned vector of a row.
      const int64_t vectors = (terms.back().size - (per_vector - 1)) / per_vector;
      if (vectors >= kMinRowVectors) {
        vector = per_vector;
        loose = terms.back().size - vectors * vector;
        terms.back() = {vectors, device::kVectorBytes, 0};
      }
    }
    if (by_rows) {
      const int64_t loads = Product(SizesOf(terms));
      const int64_t of_sector = std::min<int64_t>(loads, device::kSectorBytes / terms.back().in);
      log_lanes = std::min(Log2Up(std::max(DivideUp(loads, kLoadsPerLane), of_sector)),
                           Log2Up(device::kWarpLanes));
    }
  }

  // Few results would leave the card idle, so their terms are dealt out to several slices.
  int64_t WantedSlices(int64_t results) const {
    const int64_t slices = device::kBusyThreads / (results << log_lanes);
    if (slices <= 1) return slices;
    // A row's slices cost little memory, and many short ones end closer together. That gains
    // nothing where rows start anywhere.
    if (by_rows) return loose ? slices : slices << log_lanes;
    // With one term of each slice in whole cache lines, no warp reads a line more than it must.
    const int64_t in_line = device::kLineBytes / device::kVectorBytes;
    const int64_t step = in_line / std::gcd(results, in_line);
    return DivideUp(slices, step) * step;
  }

  Axes kept, terms;
  bool by_rows;
  int vector = 1;
  int64_t loose = 0;  // The elements of a row that are in none of its vectors.
  Index log_lanes = 0;
};

enum class Terms { kPlain, kSquares };

Tensor PartialSums(Queue& queue, const Tensor& in, Shape shape) {
  const Type type = Is16BitFloat(in.dtype) ? Type::kFloat32 : in.dtype;
  Tensor sums{nullptr, std::move(shape), BytesOf(type), type};
  sums.data = queue.Scratch(sums.bytes());
  return sums;
}

void AddUp(Queue& queue, const Tensor& in, const std::vector<bool>& summed, const Tensor& out,
           double scale, Terms terms_are, bool root);

// Sums the columns of [..., rows, columns], where a row is not whole vectors but a few together
// are. Those are summed as one, and their columns added afterwards. False if it does not apply.
bool AddUpJoinedRows(Queue& queue, const Tensor& in, const std::vector<bool>& summed,
                     const Tensor& out, double scale, Terms terms_are, bool root) {
  // From the last axis back, the kept ones make the columns and then the summed ones the rows.
  int end = in.rank();
  int64_t columns = 1, rows = 1;
  while (end && (!summed[end - 1] || in.shape[end - 1] == 1)) columns *= in.shape[--end];
  while (end && (summed[end - 1] || in.shape[end - 1] == 1)) rows *= in.shape[--end];
  const int64_t joined = RowsInWholeVectors(columns * in.element_bytes), rest = rows % joined;
  if (columns == 1 || joined == 1 || rows < joined * kMinJoinedRows || (rest && end) ||
      out.size() * joined > kMostJoinedSums || AddressOf(in.data) % device::kVectorBytes) {
    return false;
  }
  Shape shape(in.shape.begin(), in.shape.begin() + end);
  std::vector<bool> marks(summed.begin(), summed.begin() + end);
  shape.insert(shape.end(), {rows / joined, joined * columns});
  marks.insert(marks.end(), {true, false});
  const Tensor sums =
      PartialSums(queue, in, {out.size() / columns, rest ? joined + 1 : joined, columns});
  AddUp(queue, in.View(0, shape), marks, sums, /*scale=*/1, terms_are, /*root=*/false);
  if (rest) {
    AddUp(queue, in.View((rows - rest) * columns, {rest, columns}), /*summed=*/{true, false},
          sums.View(joined * columns, {columns}), /*scale=*/1, terms_are, /*root=*/false);
  }
  AddUp(queue, sums, /*summed=*/{false, true, false}, out, scale, Terms::kPlain, root);
  return true;
}

// `in` is a row for each result.
void AddUpShortRows(Queue& queue, const Tensor& in, const Tensor& out, double scale,
                    Terms terms_are, bool root) {
  const Index length = in.size() / out.size(), row_bytes = length * in.element_bytes;
  const Index block_rows =
      std::max<Index>(device::kShortSumBytes / row_bytes / device::kWarpLanes, 1) *
      device::kWarpLanes;
  ForEachBox({out.size()}, DivideUp(queue.piece(), length), [&](const Box& box) {
    char* const results = out.View(box.first, {}).data;
    device::ShortSumArguments arguments{
        in.data + box.first * row_bytes,
        SpanOf(in),
        {results, out.dtype, /*squares=*/terms_are != Terms::kPlain, root, scale},
        static_cast<Index>(box.shape[0]),
        length,
        block_rows};
    queue.NotePiece(results);
    queue.Launch("sum", "sum_short_rows_" + TypeName(in.dtype),
                 DivideUp(arguments.count, block_rows), &arguments,
                 block_rows * row_bytes + device::kVectorBytes);
  });
}

void AddUp(Queue& queue, const Tensor& in, const std::vector<bool>& summed, const Tensor& out,
           double scale, Terms terms_are, bool root) {
  if (in.size() == 0) return queue.FillBytes(out.data, 0, out.bytes());
  if (AddUpJoinedRows(queue, in, summed, out, scale, terms_are, root)) return;
  const Layout layout(in, summed, out);
  const bool is_odd = layout.vector == 1 || layout.loose;
  if (layout.by_rows && layout.terms.size() == 1 && is_odd &&
      in.bytes() / out.size() <= kShortRowBytes) {
    return AddUpShortRows(queue, in, out, scale, terms_are, root);
  }
  const std::string kernel =
      (layout.by_rows ? "sum_rows_" : "sum_columns_") + VectorName(in.dtype, layout.vector);
  const Shape kept = SizesOf(layout.kept), terms = SizesOf(layout.terms);
  // A launch must add up several terms, or summing its partial results would never end.
  std::vector<Box> runs;
  ForEachBox(terms, LaunchLimit(terms, std::max(queue.piece(), kMinTermsPerThread)),
             [&](const Box& run) { runs.push_back(run); });

  ForEachBox(kept, LaunchLimit(kept, queue.piece() >> layout.log_lanes), [&](const Box& box) {
    const int64_t count = Product(box.shape), threads = count << layout.log_lanes;
    const int64_t per_position = layout.by_rows ? 1 : layout.vector, width = count * per_position;
    const int64_t most_slices = (Product(runs[0].shape) >> layout.log_lanes) / kMinTermsPerThread;
    const int64_t slices = std::max<int64_t>(std::min(layout.WantedSlices(count), most_slices), 1);
    const int64_t parts = slices * runs.size();

    const Tensor result = out.View(box.first * per_position, {width});
    const Tensor partial = parts > 1 ? PartialSums(queue, in, {parts, width}) : result;
    queue.NotePiece(result.data);
    for (size_t i = 0; i < runs.size(); ++i) {
      device::SumArguments arguments{in.data + OffsetsOf(layout.kept, box.origin).in +
                                         OffsetsOf(layout.terms, runs[i].origin).in,
                                     {partial.View(i * slices * width, {}).data, partial.dtype,
                                      /*squares=*/terms_are != Terms::kPlain,
                                      /*root=*/parts == 1 && root,
                                      /*scale=*/parts > 1 ? 1 : scale},
                                     device::Divisor::Of(count),
                                     static_cast<Index>(Product(runs[i].shape)),
                                     static_cast<Index>(slices),
                                     layout.log_lanes,
                                     MapOf(layout.kept, box.shape),
                                     MapOf(layout.terms, runs[i].shape),
                                     /*loose=*/{},
                                     /*loose_count=*/0,
                                     /*row_terms=*/0,
                                     /*row_vector_bytes=*/0};
      // Where a row takes several launches, the first adds its loose elements.
      if (layout.loose && runs[i].origin.back() == 0) {
        arguments.loose = device::Divisor::Of(layout.loose);
        arguments.row_terms = runs[i].shape.back();
        arguments.loose_count = arguments.term_count / arguments.row_terms * layout.loose;
        arguments.row_vector_bytes = terms.back() * device::kVectorBytes;
      }
      queue.Launch("sum", kernel, DivideUp(threads * slices, device::kBlockThreads), &arguments);
    }
    if (parts > 1) {
      AddUp(queue, partial, /*summed=*/{true, false}, result, scale, Terms::kPlain, root);
    }
  });
}

}  // namespace

void Sum(Queue& queue, const Tensor& in, const std::vector<bool>& summed, const Tensor& out,
         double scale) {
  AddUp(queue, in, summed, out, scale, Terms::kPlain, /*root=*/false);
}

void SumOfSquares(Queue& queue, const Tensor& in, const std::vector<bool>& summed,
                  const Tensor& out, double scale, bool root) {
  AddUp(queue, in, summed, out, scale, Terms::kSquares, root);
}

std::vector<bool> MarkAxes(size_t rank, const Shape& axes) {
  const int64_t count = rank;
  std::vector<bool> marked(rank);
  for (int64_t axis : axes) {
    if (axis < -count || axis >= count) {
      throw InvalidArgument("axis " + std::to_string(axis) + " is out of range for rank " +
                            std::to_string(rank));
    }
    marked[(axis + count) % count] = true;
  }
  return marked;
}

}  // namespace tf_int64
