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

// The least or the greatest of each channel of `x`, whose middle axis has those.
Tensor ExtremeByChannel(Call& call, const Tensor& x, const char* op, const char* join) {
  const Tensor extremes = call.Temporary(x.dtype, {x.shape[around::kAlong]});
  Cut(call).In(0, x, "acb").Out(extremes, "c").JoinBy(join).Run([&](Piece& piece) {
    Apply(call, op, {piece.input(0), Shape{around::kOuter, around::kInner}}, piece.outputs[0]);
  });
  return extremes;
}

// Each piece would find a range of its own, and with a given one the kernel clamps. So each gets
// the whole input's least and greatest as two more slices.
void QuantizeInFoundRange(Call& call, int axis) {
  using namespace around;
  const Tensor in = call.input(quantize::kInput);
  const Shape shape =
      axis == kNoAxis ? Shape{1, 1, in.size()} : Around(in.shape, AxisIn(in.rank(), axis));
  const Tensor x = in.View(0, shape), out = call.AllocateOutput().View(0, shape);
  const Tensor extremes[] = {ExtremeByChannel(call, x, "Min", "Minimum"),
                             ExtremeByChannel(call, x, "Max", "Maximum")};
  Cut(call, /*spread=*/8).In(0, x, "acb").Out(out, "acb").Run([&](Piece& piece) {
    const Tensor part = piece.input(0);
    const int longer = part.shape[kOuter] > part.shape[kInner] ? kOuter : kInner;
    Window slice{{0, 0, 0}, part.shape};
    const Window own = slice;
    Shape wider = part.shape;
    wider[longer] += 2;
    const Tensor padded = call.Temporary(x.dtype, wider);
    Write(call, part, padded, own.origin);
    slice.origin[longer] = std::exchange(slice.shape[longer], 1);
    for (const Tensor& extreme : extremes) {
      Place(call, extreme.View(piece.origin('c'), {}).data, slice.shape, {0, x.element_bytes, 0},
            padded, slice.origin);
      ++slice.origin[longer];
    }
    const int64_t channels = axis == kNoAxis ? kNoAxis : kAlong;
    Copy(call, call.RunStock({{0, padded}}, {}, {{"axis", channels}})[0], own, piece.outputs[0],
         own.origin);
  });
}

void QuantizeAndBack(Call& call) {
  const int axis = call.integer_attribute("axis");
  if (!call.flag("range_given")) return QuantizeInFoundRange(call, axis);
  AroundRanges(call, {quantize::kInput}, axis).Run();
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
