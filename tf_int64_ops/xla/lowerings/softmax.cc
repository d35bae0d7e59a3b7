// Softmax and the cross-entropies of float16 rows that are so long that their sums may overflow.
#include "xla/lowerings/large.h"

namespace tf_int64 {
namespace {

using xla::XlaOp;

constexpr int64_t kLargestHalf = 65504;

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
