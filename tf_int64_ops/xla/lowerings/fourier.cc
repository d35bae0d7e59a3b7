// XLA hands a whole batch to cuFFT, and scales an inverse transform with a count in an `int`.
#include <cmath>

#include "xla/lowerings/large.h"
#include "xla/lowerings/loop.h"

namespace tf_int64 {
namespace {

// cuFFT's workspace is up to 8 times a piece.
constexpr int64_t kFourierSpread = 16;

xla::XlaOp TransformInPieces(xla::XlaOp x, xla::FftType type, const Shape& lengths) {
  Shape sizes = SizesOf(ShapeOf(x));
  const size_t first = sizes.size() - lengths.size();
  Shape flat(sizes.begin() + first, sizes.end());
  const int64_t batch = Product(sizes, 0, first);
  flat.insert(flat.begin(), batch);
  const LoopInput input{xla::Reshape(x, flat), 0};
  const int64_t step = DivideUp(PieceSize() / kFourierSpread + 1, Product(lengths));
  const Loop loop{batch, std::min(step, batch), 0};
  const auto piece = x.builder()->CreateSubBuilder("fft");
  const xla::XlaOp part = xla::Parameter(piece.get(), 0, loop.ShapeOfPiece(input), "part");
  xla::Tuple(piece.get(), {xla::Fft(part, type, lengths)});
  sizes.back() = type == xla::RFFT ? lengths.back() / 2 + 1 : lengths.back();
  return xla::Reshape(loop.Run(ValueOf(piece->Build()), {input})[0], sizes);
}

xla::XlaOp SwapWithLast(xla::XlaOp x, size_t axis) {
  Shape order(ShapeOf(x).dimensions().size());
  absl::c_iota(order, 0);
  std::swap(order[axis], order.back());
  return xla::Transpose(x, order);
}

// The largest factor of `length` that is at most its square root.
int64_t LesserFactor(int64_t length) {
  int64_t factor = std::sqrt(length);
  while (length % factor) --factor;
  return factor;
}

// exp(-2 pi i row column / (rows columns)), or its inverse, for each matrix of that shape.
xla::XlaOp Twiddles(xla::XlaOp matrices, xla::FftType type) {
  const xla::Shape shape = ShapeOf(matrices);
  const Shape sizes = SizesOf(shape);
  const auto place = [&](int axis) {
    const xla::Shape places = xla::ShapeUtil::MakeShape(xla::S64, sizes);
    return xla::Iota(matrices.builder(), places, axis);
  };
  const xla::XlaOp product = xla::ConvertElementType(place(1) * place(2), xla::F64);
  const double turn = type == xla::FFT ? -2 * M_PI : 2 * M_PI;
  const xla::XlaOp angle = product * xla::ScalarLike(product, turn / sizes[1] / sizes[2]);
  return xla::ConvertElementType(xla::Complex(xla::Cos(angle), xla::Sin(angle)),
                                 shape.element_type());
}

// A complex transform. One above a piece is taken as a matrix: its columns, and then its rows.
xla::XlaOp TransformAxis(xla::XlaOp x, size_t axis, xla::FftType type) {
  x = SwapWithLast(x, axis);
  const Shape sizes = SizesOf(ShapeOf(x));
  const int64_t length = sizes.back(), rows = length > PieceSize() ? LesserFactor(length) : 1;
  if (rows == 1) return SwapWithLast(TransformInPieces(x, type, {length}), axis);
  x = TransformAxis(xla::Reshape(x, {Product(sizes) / length, rows, length / rows}), 1, type);
  x = TransformAxis(x * Twiddles(x, type), 2, type);
  return SwapWithLast(xla::Reshape(SwapWithLast(x, 1), sizes), axis);
}

}  // namespace

bool LowerFourier(Translation& call, const xla::Shape& given) {
  const std::string& op = call.op_kernel().type_string();
  const bool is_inverse = op[0] == 'I', is_real = op[is_inverse] == 'R';
  const size_t rank = op.back() == 'D' ? op.end()[-2] - '0' : 1;
  Shape sizes = SizesOf(given);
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
    call.SetOutput(0, TransformInPieces(x, type, lengths));
    return true;
  }
  if (type == xla::RFFT) x = TransformInPieces(x, type, {lengths.back()});
  for (size_t axis = sizes.size() - rank; axis < sizes.size() - is_real; ++axis) {
    x = TransformAxis(x, axis, complex);
  }
  call.SetOutput(0, type == xla::IRFFT ? TransformInPieces(x, type, {lengths.back()}) : x);
  return true;
}

}  // namespace tf_int64
