// The debugger's summary of a tensor: a few facts about it, and then counts of its elements by
// kind. The stock kernel counts each piece in float64, and the host adds those counts.

#include "plans/core/parts.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

namespace summary {
enum Mode { kCurtHealth = 2, kConciseHealth = 3, kFullHealth = 4, kShape = 5, kThreeSlots = 8 };

size_t FactsIn(int64_t mode) {
  return mode == kCurtHealth ? 1 : mode == kConciseHealth ? 2 : mode == kFullHealth ? 5 : 0;
}
}  // namespace summary

void Summarize(Call& call) {
  using namespace summary;
  const int64_t mode = call.integer_attribute("tensor_debug_mode");
  const Tensor in = call.input(0);
  // This makes stock's checks. Of the shape, it reads no element.
  const Tensor stock = call.RunStock({{0, mode == kShape ? in : in.View(0, {1})}}, {})[0];
  call.SetOutputShape(0, stock.shape);
  const Tensor out = call.AllocateOutput();
  if (mode == kShape) return Write(call, stock, out, {0});

  std::vector<double> total = Download<double>(call, CastTo(call, stock, Type::kFloat64));
  const size_t facts = FactsIn(mode);
  std::fill(total.begin() + facts, total.end(), 0);
  ForEachBox({in.size()}, call.queue().piece(), [&](const Box& box) {
    const Tensors made =
        call.RunStock({{0, in.View(box.first, box.shape)}}, {}, {{"output_dtype", Type::kFloat64}});
    // The three slots hold 0 or else -inf, inf and NaN, which adding keeps.
    const std::vector<double> counts = Download<double>(call, made[0]);
    for (size_t i = facts; i < total.size(); ++i) total[i] += counts[i];
  });
  if (mode == kCurtHealth) total[facts] = total[facts] > 0;
  if (mode == kConciseHealth || mode == kFullHealth) total[facts - 1] = in.size();
  if (mode == kFullHealth) total[facts - 2] = in.rank();
  CastTo(call, Upload(call, Type::kFloat64, total), out.dtype, out);
}

}  // namespace

void AddSummaryRules(RuleTable& table) {
  table.For("DebugNumericSummaryV2")
      .Plan("accumulate", Summarize)
      .FailsEarly()
      .Needs(Vectors::kTemporariesAndOutputs);
}

}  // namespace tf_int64::plans
