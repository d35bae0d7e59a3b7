// A call that is not going to run, behind the interface that rules and plans use.
#pragma once

#include "plans/core/call.h"
#include "runtime/hook/hook.h"
#include "runtime/runtime.h"

namespace tf_int64 {

// Ends a plan that has checked its call and starts to compute, or needs a value that isn't known.
struct WouldRun {};

// Its memory has no addresses, and its queue does nothing. If one input's shape is unknown, each is
// taken for a scalar, of which no rule makes anything.
class SketchCall final : public Call, Queue {
 public:
  explicit SketchCall(const Sketch& sketch);

  const std::string& op() const { return node_.op(); }
  bool is_known() const { return is_known_; }
  // The largest input, variable or output in device memory.
  int64_t largest() const;
  // The most that the plan's temporaries have taken at once.
  int64_t scratch_bytes() const { return most_scratch_; }

  int input_count() const override { return sketch_.inputs.size(); }
  int rank(int input) const override { return shape(input).size(); }
  int64_t dim(int input, int axis) const override { return shape(input).at(axis); }
  int64_t size(int input) const override { return Product(shape(input)); }
  int64_t integer(int input, int64_t index) const override;
  bool flag(const char* name) const override { return Attribute(name, false); }
  bool has_attribute(const char* name) const override { return tf::HasNodeAttr(node_, name); }
  std::string string_attribute(const char* name) const override {
    return Attribute(name, std::string());
  }
  int64_t limit() const override;
  std::optional<Inputs> described_inputs() const override;
  Type input_type(int input) const override { return Described(sketch_.inputs.at(input)).dtype; }
  bool deterministic() const override;
  Shape variable_shape() const override { return sketch_.inputs.at(0).held ? shape(0) : Shape(); }

  Tensor input(int index) const override;
  bool on_host(int input) const override { return sketch_.inputs.at(input).on_host; }
  Shape integers(int index) const override;
  Containers& containers() override { throw WouldRun(); }
  void Lock(bool) override {}
  int64_t integer_attribute(const char* name) const override { return Attribute(name, int64_t{0}); }
  Shape integers_attribute(const char* name) const override { return Attribute(name, Shape()); }
  float float_attribute(const char* name) const override { return Attribute(name, 0.0f); }
  int output_count() const override { return outputs_.size(); }
  Type output_type(int index) const override { return Described(outputs_.at(index)).dtype; }
  const Shape& output_shape(int index) const override;
  void SetOutputShape(int index, const Shape& shape) override { outputs_.at(index).shape = shape; }
  Tensor AllocateOutput(int index, const std::vector<int>& reusable) override;
  void AliasOutput(int, int, int64_t) override {}
  Tensor Temporary(Type type, const Shape& shape) override;
  Tensors RunStock(const Replaced&, const Tensors&, const Attributes&) override {
    throw WouldRun();
  }
  Tensors Run(const char*, const std::vector<Argument>&, const Tensors&,
              const Attributes&) override {
    throw WouldRun();
  }
  Tensors RunRelated(const char*, const std::vector<Argument>&, const Tensors&,
                     const Attributes&) override {
    throw WouldRun();
  }
  void RunOnHost() override { throw WouldRun(); }
  Queue& queue() override { return *this; }

 private:
  char* Scratch(int64_t bytes) override { return Temporary(Type::kOpaque, {bytes}).data; }
  bool Admits(bool reads) override;

  // A variable stands as its value.
  static Tensor Described(const Sketch::Value& value);
  Shape shape(int input) const {
    return is_known_ ? Described(sketch_.inputs.at(input)).shape : Shape();
  }
  template <class T>
  T Attribute(const char* name, T otherwise) const {
    T value;
    return tf::GetNodeAttr(node_, name, &value).ok() ? value : otherwise;
  }

  const Sketch& sketch_;
  std::vector<Sketch::Value> outputs_;
  tf::NodeDef node_;
  bool is_known_;
  int64_t scratch_ = 0, most_scratch_ = 0;
};

}  // namespace tf_int64
