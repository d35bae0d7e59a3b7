// XLA hands a whole batch to cuFFT, and scales an inverse transform with a count in an `int`.
#include "runtime/settings.h"
#include "xla/lowerings/large.h"

namespace tf_int64 {
namespace {

// cuFFT's workspace is up to 8 times a piece.
constexpr int64_t kFourierSpread = 16;

// `sizes` are those of `x`, and become those of the result.
xla::XlaOp TransformInPieces(xla::XlaOp x, Shape& sizes, xla::FftType type, const Shape& lengths) {
  const size_t first = sizes.size() - lengths.size();
  Shape flat(sizes.begin() + first, sizes.end());
  const int64_t batch = Product(sizes, 0, first);
  flat.insert(flat.begin(), batch);
  x = xla::Reshape(x, flat);
  const int64_t step = DivideUp(PieceSize() / kFourierSpread + 1, Product(lengths));
  std::vector<xla::XlaOp> parts;
  for (int64_t at = 0; at < batch; at += step) {
    parts.push_back(
        xla::Fft(xla::SliceInDim(x, at, std::min(at + step, batch), 1, 0), type, lengths));
  }
  sizes.back() = type == xla::RFFT ? lengths.back() / 2 + 1 : lengths.back();
  return xla::Reshape(xla::ConcatInDim(x.builder(), parts, 0), sizes);
}

xla::XlaOp TransformAxis(xla::XlaOp x, Shape sizes, size_t axis, xla::FftType type) {
  Shape swap(sizes.size());
  absl::c_iota(swap, 0);
  std::swap(swap[axis], swap.back());
  std::swap(sizes[axis], sizes.back());
  return xla::Transpose(TransformInPieces(xla::Transpose(x, swap), sizes, type, {sizes.back()}),
                        swap);
}

}  // namespace

bool LowerFourier(tensorflow::XlaOpKernelContext& call, const xla::Shape& given) {
  const std::string& op = call.op_kernel().type_string();
  const bool is_inverse = op[0] == 'I', is_real = op[is_inverse] == 'R';
  const size_t rank = op.back() == 'D' ? op.end()[-2] - '0' : 1;
  Shape sizes(given.dimensions().begin(), given.dimensions().end());
  if (!given.is_static() || sizes.size() < rank) return false;
  Shape lengths(sizes.end() - rank, sizes.end());
  if (is_real) lengths.clear();
  if (is_real && !call.ConstantInputAsIntVector(1, &lengths).ok()) return false;
  if (lengths.size() != rank || *absl::c_min_element(lengths) < 1) return false;
  absl::c_copy(lengths, sizes.end() - rank);
  if (is_real && is_inverse) sizes.back() = lengths.back() / 2 + 1;
  if (!absl::c_equal(sizes, given.dimensions(), std::less_equal<>())) return false;

  xla::XlaOp x = xla::Slice(call.Input(0), Shape(sizes.size(), 0), sizes, Shape(sizes.size(), 1));
  const xla::FftType complex = is_inverse ? xla::IFFT : xla::FFT;
  const xla::FftType type = !is_real ? complex : is_inverse ? xla::IRFFT : xla::RFFT;
  if (Product(lengths) <= PieceSize()) {
    call.SetOutput(0, TransformInPieces(x, sizes, type, lengths));
    return true;
  }
  if (!is_inverse) x = TransformInPieces(x, sizes, type, {lengths.back()});
  for (size_t axis = sizes.size() - rank; axis + 1 < sizes.size(); ++axis)
    x = TransformAxis(x, sizes, axis, complex);
  call.SetOutput(0, is_inverse ? TransformInPieces(x, sizes, type, {lengths.back()}) : x);
  return true;
}

}  // namespace tf_int64
