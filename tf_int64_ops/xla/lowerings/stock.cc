#include "xla/lowerings/stock.h"

namespace tf_int64 {

Operands OperandsOf(Translation& call) {
  Operands operands;
  for (int i = 0; i < call.num_inputs(); ++i) {
    Operand& operand = operands.emplace_back(Operand{call.Input(i), call.input_type(i)});
    const xla::Shape shape = ShapeOf(operand.value);
    if (!tf::DataTypeIsInteger(operand.type) || !shape.is_static() ||
        xla::ShapeUtil::ElementsIn(shape) > tf::TensorShape::MaxDimensions()) {
      continue;
    }
    const absl::StatusOr<tf::Tensor> known = call.ConstantInputTensor(i);
    if (known.ok()) operand.constant = *known;
  }
  return operands;
}

xla::XlaComputation StockComputation(Translation& call, const tf::NodeDef& node,
                                     const Operands& operands,
                                     const std::vector<xla::Shape>& shapes) {
  using Compiler = tf::XlaCompiler;
  std::vector<Compiler::Argument> arguments(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    Compiler::Argument& argument = arguments[i];
    argument.type = operands[i].type;
    argument.kind = Compiler::Argument::kParameter;
    argument.shape = shapes[i];
    if (!operands[i].constant) continue;
    argument.kind = Compiler::Argument::kConstant;
    argument.constant_value = *operands[i].constant;
    argument.shape = argument.constant_value.shape();
  }

  Compiler::SingleOpCompileArgument op;
  op.node_def = node;
  const tf::OpDef* definition;
  tf::DataTypeVector types;
  Require(tf::OpRegistry::Global()->LookUpOpDef(node.op(), &definition));
  Require(tf::OutputTypesForNode(node, *definition, &types));
  op.output_dtypes.assign(types.begin(), types.end());

  Compiler::CompileOptions options;
  options.is_entry_computation = false;
  Compiler::CompilationResult result;
  Require(call.compiler()->CompileSingleOp(options, op, arguments, &result));
  return std::move(*result.computation);
}

std::vector<xla::XlaOp> LowerByStock(Translation& call, const tf::NodeDef& node,
                                     const Operands& operands) {
  std::vector<xla::Shape> shapes;
  std::vector<xla::XlaOp> given;
  for (const Operand& operand : operands) {
    shapes.push_back(ShapeOf(operand.value));
    if (!operand.constant) given.push_back(operand.value);
  }
  const xla::XlaOp tuple =
      xla::Call(call.builder(), StockComputation(call, node, operands, shapes), given);
  std::vector<xla::XlaOp> outputs(ShapeOf(tuple).tuple_shapes().size());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = xla::GetTupleElement(tuple, i);
  return outputs;
}

void SetOutputs(Translation& call, const std::vector<xla::XlaOp>& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) call.SetOutput(i, outputs[i]);
}

}  // namespace tf_int64
