// What would become of a call, from its shapes, types and attributes alone.
#include "runtime/call/describe.h"
#include "runtime/dispatch/guard.h"
#include "runtime/settings.h"
#include "xla/lowerings/rules.h"

namespace tf_int64 {
namespace {

// If one input's shape is unknown, each is taken for a scalar, of which no rule makes anything.
class SketchSizes final : public CallSizes {
 public:
  explicit SketchSizes(const Sketch& sketch)
      : sketch_(sketch), is_known_(absl::c_all_of(sketch.inputs, [](const auto& input) {
          return input.shape.has_value();
        })) {}

  int input_count() const override { return sketch_.inputs.size(); }
  int rank(int input) const override { return shape(input).size(); }
  int64_t dim(int input, int axis) const override { return shape(input).at(axis); }
  int64_t size(int input) const override { return Product(shape(input)); }
  Type input_type(int input) const override { return TypeOf(data_type(input)); }

  int64_t integer(int input, int64_t index) const override {
    const Shape& values = sketch_.inputs.at(input).integers;
    return is_known_ && static_cast<size_t>(index) < values.size() ? values[index] : 0;
  }

  bool flag(const char* name) const override { return Attribute(name, false); }
  bool has_attribute(const char* name) const override { return sketch_.attributes.count(name); }
  std::string string_attribute(const char* name) const override {
    return Attribute(name, std::string());
  }
  int64_t limit() const override { return threshold; }

  std::optional<Inputs> described_inputs() const override {
    if (!is_known_) return std::nullopt;
    Inputs inputs{{}, /*deterministic=*/false, Attribute("batch_dims", int64_t{0}), threshold};
    inputs.axis = Attribute("axis", inputs.axis);
    inputs.padding = string_attribute("padding");
    inputs.uses_nccl = string_attribute("communication_hint") == "nccl";
    for (int i = 0; i < input_count(); ++i) {
      inputs.push_back({nullptr, shape(i), tf::DataTypeSize(data_type(i)), input_type(i)});
      inputs.integers.push_back(integer(i, 0));
    }
    return inputs;
  }

 private:
  Shape shape(int input) const { return is_known_ ? *sketch_.inputs.at(input).shape : Shape(); }
  tf::DataType data_type(int input) const {
    return static_cast<tf::DataType>(sketch_.inputs.at(input).type);
  }

  template <class T>
  T Attribute(const char* name, T otherwise) const {
    const T* value = has_attribute(name) ? std::get_if<T>(&sketch_.attributes.at(name)) : nullptr;
    return value ? *value : otherwise;
  }

  const Sketch& sketch_;
  const bool is_known_;
};

}  // namespace

std::optional<std::string> Forecast(const Sketch& sketch) {
  const SketchSizes call(sketch);
  if (sketch.is_compiled && IsRefusedByXlaRule(sketch.op, call)) return "guard";
  const Stage stage = sketch.is_compiled ? Stage::kCompiled : Stage::kFirstTry;
  switch (DecideCall(sketch.op, call, sketch.largest, stage).route) {
    case Route::kPass:
      return "pass";
    case Route::kPlan:
      return std::string(RuleOf(sketch.op).kind);
    case Route::kRefusal:
      return "guard";
    default:
      return std::nullopt;
  }
}

}  // namespace tf_int64
