#include "xla/lowerings/loop.h"

namespace tf_int64 {
namespace {

// XLA moves a window back that would pass the end.
std::vector<xla::XlaOp> CornerAt(xla::XlaOp first, int axis, size_t rank) {
  std::vector<xla::XlaOp> corner(rank, xla::ZerosLike(first));
  corner[axis] = first;
  return corner;
}

}  // namespace

xla::Shape Loop::ShapeOfPiece(const LoopInput& input) const {
  xla::Shape shape = ShapeOf(input.value);
  if (input.axis != kWhole) shape.set_dimensions(input.axis, step);
  return shape;
}

std::vector<xla::XlaOp> Loop::Run(const xla::XlaComputation& piece,
                                  const std::vector<LoopInput>& inputs) const {
  xla::XlaBuilder* builder = inputs[0].value.builder();
  const xla::Shape parts = ValueOf(piece.GetProgramShape()).result();
  // The state is the place of the next piece, the inputs and the results.
  std::vector<xla::XlaOp> start = {xla::Zero(builder, xla::S64)};
  for (const LoopInput& input : inputs) start.push_back(input.value);
  std::vector<bool> is_cut;
  for (const xla::Shape& part : parts.tuple_shapes()) {
    Shape sizes = SizesOf(part);
    is_cut.push_back(result_axis < int(sizes.size()) && sizes[result_axis] == step);
    if (is_cut.back()) sizes[result_axis] = length;
    start.push_back(xla::Broadcast(xla::Zero(builder, part.element_type()), sizes));
  }
  const xla::XlaOp first_state = xla::Tuple(builder, start);

  const auto condition = builder->CreateSubBuilder("pieces_are_left");
  const xla::XlaOp reached =
      xla::GetTupleElement(xla::Parameter(condition.get(), 0, ShapeOf(first_state), "state"), 0);
  xla::Lt(reached, xla::ScalarLike(reached, length));

  const auto body = builder->CreateSubBuilder("piece");
  const xla::XlaOp state = xla::Parameter(body.get(), 0, ShapeOf(first_state), "state");
  const xla::XlaOp first = xla::GetTupleElement(state, 0);
  std::vector<xla::XlaOp> next = {first + xla::ScalarLike(first, step)}, given;
  for (const LoopInput& input : inputs) {
    const xla::XlaOp whole = next.emplace_back(xla::GetTupleElement(state, next.size()));
    const Shape sizes = SizesOf(ShapeOfPiece(input));
    given.push_back(
        input.axis == kWhole
            ? whole
            : xla::DynamicSlice(whole, CornerAt(first, input.axis, sizes.size()), sizes));
  }
  const xla::XlaOp made = xla::Call(body.get(), piece, given);
  for (size_t i = 0; i < is_cut.size(); ++i) {
    const xla::XlaOp part = xla::GetTupleElement(made, i);
    const size_t rank = parts.tuple_shapes(i).dimensions().size();
    next.push_back(is_cut[i] ? xla::DynamicUpdateSlice(xla::GetTupleElement(state, next.size()),
                                                       part, CornerAt(first, result_axis, rank))
                             : part);
  }
  xla::Tuple(body.get(), next);

  const xla::XlaOp last_state =
      xla::While(ValueOf(condition->Build()), ValueOf(body->Build()), first_state);
  std::vector<xla::XlaOp> results;
  for (size_t i = 1 + inputs.size(); i < start.size(); ++i) {
    results.push_back(xla::GetTupleElement(last_state, i));
  }
  return results;
}

}  // namespace tf_int64
