// What the dispatcher would do with a call, from its shapes alone.
#include "runtime/settings.h"

namespace tf_int64 {
namespace {

class SketchSizes final : public CallSizes {
 public:
  explicit SketchSizes(const Sketch& sketch) : sketch_(sketch) {}

  int input_count() const override { return sketch_.shapes.size(); }
  int rank(int input) const override { return sketch_.shapes.at(input).size(); }
  int64_t dim(int input, int axis) const override { return sketch_.shapes.at(input).at(axis); }
  int64_t size(int input) const override { return Product(sketch_.shapes.at(input)); }

  int64_t integer(int input, int64_t index) const override {
    const Shape& values = sketch_.integers.at(input);
    return static_cast<size_t>(index) < values.size() ? values[index] : 0;
  }

  bool flag(const char* name) const override {
    return sketch_.flags.count(name) && sketch_.flags.at(name);
  }
  bool has_attribute(const char* name) const override {
    return sketch_.flags.count(name) || sketch_.texts.count(name);
  }
  std::string string_attribute(const char* name) const override { return sketch_.texts.at(name); }
  int64_t limit() const override { return threshold; }

 private:
  const Sketch& sketch_;
};

}  // namespace

std::optional<std::string> Forecast(const Sketch& sketch) {
  const Rule& rule = RuleOf(sketch.op);
  const bool passes = rule.passes || IsExempt(sketch.op);
  if (passes || rule.kind == "guard") {
    if (sketch.largest <= GuardLimit(rule)) return std::nullopt;
    return passes ? "pass" : "guard";
  }
  const int64_t limit = Lowered(rule.limit);
  const bool is_large = sketch.largest > limit ||
                        (rule.bound_is_work && rule.output_bound(SketchSizes(sketch)) > limit);
  return is_large ? std::optional<std::string>(rule.kind) : std::nullopt;
}

}  // namespace tf_int64
