// Strided copy: the bands and diagonals of matrices, run by our kernel.

#include "kernels/band.h"
#include "plans/core/parts.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

// `kOffsets` is TensorFlow's `k`. The first version of each op has only the inputs before that.
namespace matrix_diag {
enum Input { kDiagonal, kOffsets, kNumRows, kNumCols, kPaddingValue };
}

// Diagonal d has min(height + min(d, 0), width - max(d, 0)) elements. The longest in [low, high] is
// the one nearest to the main diagonal.
Band BandOf(int64_t height, int64_t width, int64_t low, int64_t high) {
  const int64_t longest =
      std::min(height + std::min<int64_t>(high, 0), width - std::max<int64_t>(low, 0));
  return {height, width, low, high, longest, /*upper_left=*/true, /*lower_left=*/true};
}

// The later versions of these ops name their diagonals in `k_input`; the first mean the main one.
Band ChosenBand(const Call& call, const Shape& matrices, int k_input, const Shape& packed) {
  const Shape k = call.input_count() > k_input ? call.integers(k_input) : Shape{0};
  const size_t rank = matrices.size();
  if (rank < 2 || packed.empty() || k.empty() || k.size() > 2) {
    throw InvalidArgument("a rank, or k, is wrong");
  }
  Band band = BandOf(matrices[rank - 2], matrices[rank - 1], k.front(), k.back());
  const int64_t rows = Product(matrices, 0, rank - 2) * (band.high - band.low + 1);
  if (band.low > band.high || band.low <= -band.height || band.high >= band.width ||
      packed.back() != band.longest || Product(packed) != rows * band.longest) {
    throw InvalidArgument("the diagonals do not fit the matrices");
  }
  if (call.has_attribute("align")) {
    // LEFT or RIGHT for the superdiagonals, an underscore, and the same for the subdiagonals.
    const std::string align = call.string_attribute("align");
    band.upper_left = align.front() == 'L';
    band.lower_left = align.substr(align.find('_')) == "_LEFT";
  }
  return band;
}

Tensor Padding(Call& call, int input) {
  if (call.input_count() > input && call.size(input) != 1) {
    throw InvalidArgument("the padding must be a scalar");
  }
  return Element(call, /*like=*/call.input(0),
                 call.input_count() > input ? OnHost(call, input) : nullptr);
}

void BandPart(Call& call) {
  enum { kInput, kNumLower, kNumUpper };
  const Tensor in = call.input(kInput);
  if (in.rank() < 2) throw InvalidArgument("the input must have at least 2 axes");
  const int64_t height = in.shape[in.rank() - 2], width = in.shape.back();
  const int64_t lower = call.integers(kNumLower).at(0), upper = call.integers(kNumUpper).at(0);
  if (lower > height || upper > width) throw InvalidArgument("the band is wider than the matrices");
  const Band band = BandOf(height, width, lower < 0 ? -height : -lower, upper < 0 ? width : upper);
  WriteMatrices(call.queue(), band, in, /*packed=*/false, Element(call, in, nullptr),
                call.AllocateOutput(0, {kInput}));
}

void MatrixFromDiagonals(Call& call) {
  using namespace matrix_diag;
  const Tensor in = call.input(kDiagonal), out = call.AllocateOutput();
  WriteMatrices(call.queue(), ChosenBand(call, out.shape, kOffsets, in.shape), in, /*packed=*/true,
                Padding(call, kPaddingValue), out);
}

void SetDiagonals(Call& call) {
  enum { kInput, kDiagonal, kOffsets };
  const Tensor in = call.input(kInput), diagonals = call.input(kDiagonal);
  const Band band = ChosenBand(call, in.shape, kOffsets, diagonals.shape);
  call.SetOutputShape(0, in.shape);
  WriteMatrices(call.queue(), band, diagonals, /*packed=*/true, in,
                call.AllocateOutput(0, {kInput}));
}

void DiagonalsOfMatrix(Call& call) {
  enum { kInput, kOffsets, kPaddingValue };
  const Tensor in = call.input(kInput), out = call.AllocateOutput();
  WriteDiagonals(call.queue(), ChosenBand(call, in.shape, kOffsets, out.shape), in,
                 Padding(call, kPaddingValue), out);
}

// These two take a tensor of any rank for the diagonal of one square matrix.
void TensorFromDiagonal(Call& call) {
  const Tensor in = call.input(0);
  WriteMatrices(call.queue(), BandOf(in.size(), in.size(), /*low=*/0, /*high=*/0), in,
                /*packed=*/true, Element(call, in, nullptr), call.AllocateOutput());
}

void DiagonalOfTensor(Call& call) {
  const Tensor in = call.input(0), out = call.AllocateOutput();
  WriteDiagonals(call.queue(), BandOf(out.size(), out.size(), /*low=*/0, /*high=*/0), in,
                 /*padding=*/in, out);
}

// Diagonals of no length can name matrices that have elements, all of them padding.
void EmptyDiagonals(Call& call) {
  using namespace matrix_diag;

  if (call.size(kPaddingValue) != 1 || !Product(call.output_shape())) throw Declined();
  FillWith(call, call.AllocateOutput(), OnHost(call, kPaddingValue));
}

}  // namespace

void AddDiagonalsRules(RuleTable& table) {
  table.For("MatrixBandPart").Plan("strided copy", BandPart);
  table.For("MatrixDiag MatrixDiagV2 MatrixDiagV3").Plan("strided copy", MatrixFromDiagonals);
  table.For("MatrixDiagV2 MatrixDiagV3").WhenEmpty(EmptyDiagonals);
  table.For("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3").Plan("strided copy", SetDiagonals);
  table.For("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3")
      .Plan("strided copy", DiagonalsOfMatrix);
  table.For("Diag").Plan("strided copy", TensorFromDiagonal);
  table.For("DiagPart").Plan("strided copy", DiagonalOfTensor);
}

}  // namespace tf_int64::plans
