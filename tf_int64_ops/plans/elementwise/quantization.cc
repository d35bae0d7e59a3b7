// Simulated quantization, with one range for a tensor or one for each channel.

#include "plans/core/rows.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

namespace quantize {
enum Input { kInput };
}

namespace quantize_grad {
enum Input { kGradients, kInput };
}

constexpr int kNoAxis = -1;

// Cuts `inputs` and output 0 along all axes but `axis`, if that is not negative. The other
// outputs are totals.
Cut AroundRanges(Call& call, std::initializer_list<int> inputs, int axis) {
  const Shape& shape = call.output_shape();
  const Shape view = axis < 0 ? Shape{Product(shape)} : Around(shape, AxisIn(shape.size(), axis));
  Cut cut(call);
  // The kernel finds the axis by its number, so the view keeps it there.
  Shape kept = view;
  std::string labels = axis < 0 ? "a" : "a.b";
  if (axis == 0) {
    kept.erase(kept.begin());
    labels.erase(0, 1);
  }
  if (axis > 1) {
    kept.insert(kept.begin(), axis - 1, 1);
    labels.insert(0, axis - 1, '.');
  }
  for (int i : inputs) {
    if (call.input(i).shape != shape) throw InvalidArgument("the inputs' shapes differ");
    cut.In(i, call.input(i).View(0, kept), labels);
  }
  cut.Out(call.AllocateOutput().View(0, kept), labels);
  for (int i = 1; i < call.output_count(); ++i) {
    const Tensor total = call.AllocateOutput(i);
    cut.Out(total, std::string(total.rank(), '.'));
  }
  return cut;
}

void FakeQuantize(Call& call) { AroundRanges(call, {quantize::kInput}, kNoAxis).Run(); }

void FakeQuantizeGradient(Call& call) {
  AroundRanges(call, {quantize_grad::kGradients, quantize_grad::kInput}, kNoAxis).Run();
}

// Without a given range, each piece would find its own.
void QuantizeAndBack(Call& call) {
  if (!call.flag("range_given")) throw Declined();
  AroundRanges(call, {quantize::kInput}, call.integer_attribute("axis")).Run();
}

void QuantizeAndBackGradient(Call& call) {
  using namespace quantize_grad;
  AroundRanges(call, {kGradients, kInput}, call.integer_attribute("axis")).Run();
}

void FakeQuantizeByChannel(Call& call) {
  Rows(call).In(quantize::kInput, PerRow::kVector).Out(PerRow::kVector).Run();
}

// The gradients of the channels' minima and maxima are totals.
void FakeQuantizeGradientByChannel(Call& call) {
  using namespace quantize_grad;
  Rows rows(call);
  rows.In(kGradients, PerRow::kVector).In(kInput, PerRow::kVector);
  rows.Out(PerRow::kVector).OutSummedOverRows().OutSummedOverRows().Run();
}

}  // namespace

void AddQuantizationRules(RuleTable& table) {
  table.For("FakeQuantWithMinMaxVars").Plan("map", FakeQuantize);
  table.For("FakeQuantWithMinMaxVarsGradient")
      .Plan("accumulate", FakeQuantizeGradient)
      .WhenEmpty(AllZeros);
  table.For("FakeQuantWithMinMaxVarsPerChannel").Plan("rows", FakeQuantizeByChannel);
  table.For("FakeQuantWithMinMaxVarsPerChannelGradient")
      .Plan("accumulate", FakeQuantizeGradientByChannel)
      .WhenEmpty(AllZeros);
  table.For("QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4")
      .Plan("map", QuantizeAndBack);
  table.For("QuantizeAndDequantizeV4Grad").Plan("accumulate", QuantizeAndBackGradient);
}

}  // namespace tf_int64::plans
