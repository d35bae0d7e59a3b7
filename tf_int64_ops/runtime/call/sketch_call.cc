#include "runtime/call/sketch_call.h"

#include "runtime/call/describe.h"
#include "runtime/settings.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tensorflow/core/public/version.h"
#include "tensorflow/core/util/determinism.h"

namespace tf_int64 {
namespace {

// Aligned, and never read.
char* Nowhere() {
  alignas(kAlignment) static char place;
  return &place;
}

bool IsWhole(const std::optional<Shape>& shape) {
  return shape && !absl::c_linear_search(*shape, -1);
}

const std::optional<Shape>& ShapeOfValue(const Sketch::Value& value) {
  return value.held ? value.held : value.shape;
}

void RequireValid(const absl::Status& status) {
  if (!status.ok()) throw InvalidArgument(std::string(status.message()));
}

tf::PartialTensorShape Partial(const std::optional<Shape>& shape) {
  tf::PartialTensorShape made;
  if (shape) RequireValid(tf::PartialTensorShape::BuildPartialTensorShape(*shape, &made));
  return made;
}

tf::NodeDef NodeOf(const Sketch& sketch) {
  tf::NodeDef node;
  if (!node.ParseFromString(sketch.node)) throw InvalidArgument("it is no NodeDef");
  return node;
}

}  // namespace

std::vector<std::optional<Shape>> ShapesOfOutputs(const Sketch& sketch) {
  const tf::NodeDef node = NodeOf(sketch);
  const tf::OpRegistrationData* op;
  RequireValid(tf::OpRegistry::Global()->LookUp(node.op(), &op));
  if (!op->shape_inference_fn) return {};
  const size_t count = sketch.inputs.size();
  std::vector<tf::PartialTensorShape> shapes;
  std::vector<tf::Tensor> known(count);
  std::vector<const tf::Tensor*> values(count);
  using Handles = std::vector<std::pair<tf::PartialTensorShape, tf::DataType>>;
  std::vector<std::unique_ptr<Handles>> handles(count);
  for (size_t i = 0; i < count; ++i) {
    const Sketch::Value& input = sketch.inputs[i];
    const auto type = static_cast<tf::DataType>(input.type);
    shapes.push_back(Partial(input.shape));
    if (input.held) handles[i] = std::make_unique<Handles>(1, std::pair(Partial(input.held), type));
    if (!input.bytes) continue;
    values[i] = &(known[i] = tf::Tensor(type, tf::TensorShape(*input.shape)));
    input.bytes->copy(static_cast<char*>(known[i].data()), known[i].TotalBytes());
  }
  tf::shape_inference::InferenceContext inference(TF_GRAPH_DEF_VERSION, node, op->op_def, shapes,
                                                  values, {}, handles);
  RequireValid(inference.construction_status());
  RequireValid(inference.Run(op->shape_inference_fn));
  std::vector<std::optional<Shape>> found(inference.num_outputs());
  for (int i = 0; i < inference.num_outputs(); ++i) {
    const auto output = inference.output(i);
    if (!inference.RankKnown(output)) continue;
    found[i].emplace();
    for (int axis = 0; axis < inference.Rank(output); ++axis) {
      found[i]->push_back(inference.Value(inference.Dim(output, axis)));
    }
    Partial(found[i]);
  }
  return found;
}

SketchCall::SketchCall(const Sketch& sketch)
    : Queue(nullptr, PieceSize()),
      sketch_(sketch),
      outputs_(sketch.outputs),
      node_(NodeOf(sketch)),
      is_known_(absl::c_all_of(sketch.inputs,
                               [](const auto& input) { return IsWhole(ShapeOfValue(input)); })) {}

Tensor SketchCall::Described(const Sketch::Value& value) {
  const auto type = static_cast<tf::DataType>(value.type);
  return {Nowhere(), IsWhole(ShapeOfValue(value)) ? *ShapeOfValue(value) : Shape(),
          tf::DataTypeSize(type), TypeOf(type)};
}

int64_t SketchCall::largest() const {
  int64_t largest = 0;
  for (const auto* values : {&sketch_.inputs, &sketch_.outputs}) {
    for (const Sketch::Value& value : *values) {
      if (!value.on_host || value.held || sketch_.is_compiled)
        largest = std::max(largest, Described(value).size());
    }
  }
  return largest;
}

int64_t SketchCall::integer(int input, int64_t index) const {
  const auto& bytes = sketch_.inputs.at(input).bytes;
  if (!is_known_ || !bytes || !IsInteger(input_type(input)) || index >= size(input)) return 0;
  return IntegerAt(bytes->data(), input_type(input), index);
}

int64_t SketchCall::limit() const { return threshold; }
bool SketchCall::deterministic() const { return tf::OpDeterminismRequired(); }

std::optional<Inputs> SketchCall::described_inputs() const {
  if (!is_known_) return std::nullopt;
  Inputs inputs{{}, deterministic(), integer_attribute("batch_dims"), threshold};
  inputs.axis = Attribute("axis", inputs.axis);
  inputs.padding = string_attribute("padding");
  inputs.uses_nccl = string_attribute("communication_hint") == "nccl";
  for (int i = 0; i < input_count(); ++i) {
    inputs.push_back(Described(sketch_.inputs[i]));
    inputs.products.push_back(size(i) ? product(i) : 0);
  }
  return inputs;
}

Tensor SketchCall::input(int index) const {
  const Sketch::Value& value = sketch_.inputs.at(index);
  Tensor described = Described(value);
  if (!value.on_host || value.held) return described;
  if (!value.bytes) throw WouldRun();
  described.data = const_cast<char*>(value.bytes->data());
  return described;
}

Shape SketchCall::integers(int index) const {
  if (!sketch_.inputs.at(index).bytes) throw WouldRun();
  Shape values(size(index));
  for (size_t i = 0; i < values.size(); ++i) values[i] = integer(index, i);
  return values;
}

const Shape& SketchCall::output_shape(int index) const {
  if (!IsWhole(outputs_.at(index).shape)) throw WouldRun();
  return *outputs_[index].shape;
}

Tensor SketchCall::AllocateOutput(int index, const std::vector<int>&) {
  output_shape(index);
  if (outputs_[index].on_host) throw WouldRun();  // The plan would write to it.
  return Described(outputs_[index]);
}

Tensor SketchCall::Temporary(Type type, const Shape& shape) {
  Tensor made{Nowhere(), shape, BytesOf(type), type};
  const int64_t bytes = made.bytes();
  most_scratch_ = std::max(most_scratch_, scratch_ += bytes);
  made.owner = {made.data, [this, bytes](void*) { scratch_ -= bytes; }};
  return made;
}

bool SketchCall::Admits(bool reads) {
  if (reads) throw WouldRun();
  return false;
}

}  // namespace tf_int64
