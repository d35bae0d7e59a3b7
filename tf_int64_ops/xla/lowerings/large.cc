#include "xla/lowerings/large.h"

#include "runtime/settings.h"

namespace tf_int64 {
namespace {

using Translation = tensorflow::XlaOpKernelContext;
using xla::XlaOp;

constexpr int64_t kLargestHalf = 65504;

Shape SizesOf(const xla::Shape& shape) {
  return Shape(shape.dimensions().begin(), shape.dimensions().end());
}

XlaOp Sum(XlaOp x, xla::PrimitiveType type, absl::Span<const int64_t> axes) {
  return xla::Reduce(x, xla::Zero(x.builder(), type),
                     xla::CreateScalarAddComputation(type, x.builder()), axes);
}

// In float32.
XlaOp LogSoftmax(XlaOp logits, int64_t last_axis) {
  xla::XlaBuilder* builder = logits.builder();
  std::vector<int64_t> others(last_axis);
  absl::c_iota(others, 0);
  const XlaOp x = xla::ConvertElementType(logits, xla::F32);
  const XlaOp largest =
      xla::Reduce(x, xla::MinValue(builder, xla::F32),
                  xla::CreateScalarMaxComputation(xla::F32, builder), {last_axis});
  const XlaOp shifted = xla::Sub(x, largest, others);
  return xla::Sub(shifted, xla::Log(Sum(xla::Exp(shifted), xla::F32, {last_axis})), others);
}

// The rows that class numbers stand for. One that is out of range gives NaN, as it does on stock.
XlaOp OneHot(XlaOp labels, const Shape& sizes) {
  xla::XlaBuilder* builder = labels.builder();
  const XlaOp wanted = xla::BroadcastInDim(xla::ConvertElementType(labels, xla::S64), sizes, {0});
  const XlaOp classes = xla::Iota(builder, xla::ShapeUtil::MakeShape(xla::S64, sizes), 1);
  const XlaOp is_valid = xla::And(xla::Ge(wanted, xla::ScalarLike(wanted, 0)),
                                  xla::Lt(wanted, xla::ScalarLike(wanted, sizes[1])));
  return xla::Select(is_valid, xla::ConvertElementType(xla::Eq(wanted, classes), xla::F32),
                     xla::Broadcast(xla::NanValue(builder, xla::F32), sizes));
}

// Stock rounds a row's sum to float16, where that of a long row is infinite.
bool SumMayOverflow(const xla::Shape& x) {
  return x.element_type() == xla::F16 && x.dimensions().back() > Lowered(kLargestHalf);
}

void SetFloat16(Translation& call, int output, XlaOp y) {
  call.SetOutput(output, xla::ConvertElementType(y, xla::F16));
}

bool CrossEntropy(Translation& call, const xla::Shape& x, bool is_sparse) {
  const Shape sizes = SizesOf(x);
  const absl::StatusOr<xla::Shape> given = call.InputXlaShape(1);
  if (!SumMayOverflow(x) || sizes.size() != 2 || !given.ok() ||
      SizesOf(*given) != (is_sparse ? Shape{sizes[0]} : sizes)) {
    return false;
  }
  if (!x.is_static() || !given->is_static()) {
    call.CtxFailure(absl::ResourceExhaustedError(absl::StrCat(
        call.op_kernel().type_string(), ": a row's sum may pass float16, and the shape ",
        x.ToString(), " depends on data. Cast the logits to float32, or turn jit_compile off.")));
    return true;
  }
  const XlaOp logs = LogSoftmax(call.Input(0), 1);
  const XlaOp labels =
      is_sparse ? OneHot(call.Input(1), sizes) : xla::ConvertElementType(call.Input(1), xla::F32);
  // A class that is masked with -inf adds nothing.
  const XlaOp zeros = xla::ZerosLike(logs);
  SetFloat16(call, 0,
             Sum(xla::Select(xla::Eq(labels, zeros), zeros, -labels * logs), xla::F32, {1}));
  SetFloat16(call, 1, xla::Exp(logs) - labels);
  return true;
}

}  // namespace

// Stock takes an axis's length as an int32.
bool LowerMean(Translation& call, const xla::Shape& x) {
  std::vector<int64_t> axes;
  bool keeps = false;
  if (!x.is_static() || !xla::ShapeUtil::ElementIsFloating(x) ||
      !call.ConstantInputReshapedToIntVector(1, &axes).ok() ||
      !TryGetNodeAttr(call.op_kernel().def(), "keep_dims", &keeps)) {
    return false;
  }
  const int64_t rank = x.dimensions().size();
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  std::vector<int64_t> reduced, result;
  int64_t count = 1, longest = 0;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t length = x.dimensions(axis);
    const bool is_reduced = absl::c_linear_search(axes, axis);
    if (keeps || !is_reduced) result.push_back(is_reduced ? 1 : length);
    if (!is_reduced) continue;
    reduced.push_back(axis);
    count *= length;
    longest = std::max(longest, length);
  }
  if (longest <= Lowered(kStockLimit) || reduced.size() != axes.size()) return false;

  const xla::PrimitiveType type = x.element_type() == xla::F64 ? xla::F64 : xla::F32;
  const XlaOp sum = Sum(xla::ConvertElementType(call.Input(0), type), type, reduced);
  const XlaOp mean = sum / xla::ScalarLike(sum, static_cast<double>(count));
  call.SetOutput(0, xla::Reshape(xla::ConvertElementType(mean, x.element_type()), result));
  return true;
}

// XLA's top-k kernel and CUB's sort count the whole batch in an int.
bool LowerTopK(Translation& call, const xla::Shape& x) {
  if (!x.is_static()) return false;
  Shape sizes = SizesOf(x);
  const int64_t width = sizes.back(), rows = xla::ShapeUtil::ElementsIn(x) / width;
  int64_t k = 0;
  if (width > kStockLimit || !call.ConstantInputAsIntScalar(1, &k).ok() || k < 0 || k > width) {
    return false;
  }
  const XlaOp all = xla::Reshape(call.Input(0), {rows, width});
  const int64_t step = std::max<int64_t>(PieceSize() / width, 1);
  std::vector<XlaOp> parts[2];
  for (int64_t first = 0; first < rows; first += step) {
    const XlaOp piece = xla::SliceInDim(all, first, std::min(first + step, rows), 1, 0);
    const XlaOp found = xla::TopK(piece, k, call.output_xla_type(1));
    for (int i : {0, 1}) parts[i].push_back(xla::GetTupleElement(found, i));
  }
  sizes.back() = k;
  for (int i : {0, 1}) {
    call.SetOutput(i, xla::Reshape(xla::ConcatInDim(call.builder(), parts[i], 0), sizes));
  }
  return true;
}

bool LowerSoftmax(Translation& call, const xla::Shape& x) {
  if (!SumMayOverflow(x)) return false;
  SetFloat16(call, 0, xla::Exp(LogSoftmax(call.Input(0), x.dimensions().size() - 1)));
  return true;
}

bool LowerLogSoftmax(Translation& call, const xla::Shape& x) {
  if (!SumMayOverflow(x)) return false;
  SetFloat16(call, 0, LogSoftmax(call.Input(0), x.dimensions().size() - 1));
  return true;
}

bool LowerCrossEntropy(Translation& call, const xla::Shape& x) {
  return CrossEntropy(call, x, /*is_sparse=*/false);
}

bool LowerSparseCrossEntropy(Translation& call, const xla::Shape& x) {
  return CrossEntropy(call, x, /*is_sparse=*/true);
}

}  // namespace tf_int64
