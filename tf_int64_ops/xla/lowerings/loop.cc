#include "xla/lowerings/loop.h"

#include "plans/core/views.h"

namespace tf_int64 {
namespace {

// The loop holds each tensor as the three axes around the one that is cut. A layout that a piece
// wants for its matrices then can't spread to the whole tensor, which would cost a copy of that.
xla::XlaOp Folded(xla::XlaOp x, int axis) {
  return axis == kWhole ? x : xla::Reshape(x, plans::Around(SizesOf(ShapeOf(x)), axis));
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
  for (const LoopInput& input : inputs) start.push_back(Folded(input.value, input.axis));
  std::vector<Shape> shapes;
  std::vector<int> axes;
  for (const xla::Shape& part : parts.tuple_shapes()) {
    Shape& sizes = shapes.emplace_back(SizesOf(part));
    const bool is_cut = result_axis < int(sizes.size()) && sizes[result_axis] == step;
    if (is_cut) sizes[result_axis] = length;
    axes.push_back(is_cut ? result_axis : kWhole);
    start.push_back(
        Folded(xla::Broadcast(xla::Zero(builder, part.element_type()), sizes), axes.back()));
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
  // XLA moves a window back that would pass the end.
  const std::vector<xla::XlaOp> corner = {xla::ZerosLike(first), first, xla::ZerosLike(first)};
  for (const LoopInput& input : inputs) {
    xla::XlaOp part = next.emplace_back(xla::GetTupleElement(state, next.size()));
    if (input.axis != kWhole) {
      const Shape sizes = SizesOf(ShapeOfPiece(input));
      part = xla::Reshape(xla::DynamicSlice(part, corner, plans::Around(sizes, input.axis)), sizes);
    }
    given.push_back(part);
  }
  const xla::XlaOp made = xla::Call(body.get(), piece, given);
  for (size_t i = 0; i < axes.size(); ++i) {
    const xla::XlaOp part = Folded(xla::GetTupleElement(made, i), axes[i]);
    const xla::XlaOp whole = xla::GetTupleElement(state, next.size());
    next.push_back(axes[i] == kWhole ? part : xla::DynamicUpdateSlice(whole, part, corner));
  }
  xla::Tuple(body.get(), next);

  const xla::XlaOp last_state =
      xla::While(ValueOf(condition->Build()), ValueOf(body->Build()), first_state);
  std::vector<xla::XlaOp> results;
  for (size_t i = 0; i < shapes.size(); ++i) {
    results.push_back(
        xla::Reshape(xla::GetTupleElement(last_state, 1 + inputs.size() + i), shapes[i]));
  }
  return results;
}

}  // namespace tf_int64
