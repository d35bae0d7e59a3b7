// TensorFlow's own lowering of an op, for other operands or attributes than the call's. The hook
// sees that op too, and corrects it further if need be. These functions throw Failure.
#pragma once

#include "release/xla.h"
#include "runtime/call/op_sizes.h"

namespace tf_int64 {

using Translation = tf::XlaOpKernelContext;

template <class T>
T ValueOf(absl::StatusOr<T> result) {
  Require(result.status());
  return std::move(*result);
}

inline xla::Shape ShapeOf(xla::XlaOp x) { return ValueOf(x.builder()->GetShape(x)); }
inline Shape SizesOf(const xla::Shape& shape) {
  return Shape(shape.dimensions().begin(), shape.dimensions().end());
}

// Each side at its longest.
inline const tf::TensorShape& BoundsOf(Translation& call, int input) {
  return call.op_kernel_context()->input(input).shape();
}

struct Operand {
  xla::XlaOp value;
  tf::DataType type;
  // The values of a few integers that are known, which a lowering may need.
  std::optional<tf::Tensor> constant = {};
};
using Operands = std::vector<Operand>;

Operands OperandsOf(Translation& call);

// It takes the operands that are not constant, in these `shapes`, and returns a tuple.
xla::XlaComputation StockComputation(Translation& call, const tf::NodeDef& node,
                                     const Operands& operands,
                                     const std::vector<xla::Shape>& shapes);
std::vector<xla::XlaOp> LowerByStock(Translation& call, const tf::NodeDef& node,
                                     const Operands& operands);

void SetOutputs(Translation& call, const std::vector<xla::XlaOp>& outputs);

}  // namespace tf_int64
