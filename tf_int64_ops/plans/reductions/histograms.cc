// Accumulate: histograms. An int32 count that passes 2^31 raises.

#include "kernels/indexed.h"
#include "plans/core/cut.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

// The weights may be empty.
namespace bincount {
enum Input { kValues, kBins, kWeights };
}

namespace fixed_width {
enum Input { kValues, kValueRange, kBins };
}

// Counting by row, the kernel takes its output's size in bytes as an `int`.
constexpr int64_t kWidestCount = 8;
// Otherwise CUB keeps a histogram for each block, and indexes them all in an `int`. A block takes
// at least this many values, and no card runs more of its blocks at once.
constexpr int64_t kValuesPerBlock = 1024, kMaxBlocks = 1024;

double BinsOfAllBlocks(int64_t values, int64_t bins) {
  return 1.0 * bins * std::min(DivideUp(values, kValuesPerBlock), kMaxBlocks);
}

// Our scatter needs no histogram but the result. Adding 1 at a time, a float32 would stop at 2^24.
void ScatterOnes(Call& call, const Tensor& values, const Tensor& out) {
  if (IsReal(out.dtype) && out.size() > kSafeLimit) throw Declined();
  const Tensor counts = IsReal(out.dtype) ? call.Temporary(Type::kInt32, out.shape) : out;
  const Tensor one = CastTo(call, Scalar(call, Type::kInt32, int32_t{1}), counts.dtype);
  FillWith(call, counts, nullptr);
  Scatter(call.queue(), counts, values,
          {/*batch=*/1, /*outer=*/1, /*entries=*/values.size(), /*bounds=*/counts.shape}, one,
          call.flag("binary_output") ? Combine::kAssign : Combine::kAdd);
  if (IsReal(out.dtype)) CastTo(call, counts, out.dtype, out);
}

double CountsBound(const CallSizes& call) {
  using namespace bincount;
  return BinsOfAllBlocks(call.size(kValues), call.integer(kBins, 0));
}

double DenseCountsBound(const CallSizes& call) {
  using namespace bincount;
  if (call.rank(kValues) != 2) return CountsBound(call);
  return 1.0 * kWidestCount * call.dim(kValues, 0) * call.integer(kBins, 0);
}

// With 2 axes in the output, each row is counted by itself. Here and below, v labels the values.
void CountBins(Call& call) {
  using namespace bincount;
  const Tensor out = call.AllocateOutput();
  const bool by_row = out.rank() == 2;
  const bool scatters = !by_row && call.size(kWeights) == 0 && CountsBound(call) > call.limit();
  if (scatters && call.size(kValues) <= call.limit()) {
    return ScatterOnes(call, call.input(kValues), out);
  }
  Cut cut(call, by_row ? kWidestCount : 1);
  for (int i : {kValues, kWeights}) {
    const Tensor in = call.input(i);
    if (i == kValues || in.size()) cut.In(i, by_row ? in : in.Flat(), by_row ? "rv" : "v");
  }
  cut.Out(out, by_row ? "r." : ".").JoinBy(call.flag("binary_output") ? "Maximum" : "AddV2");
  if (!scatters) return cut.Run();
  cut.Run([&](Piece& piece) { ScatterOnes(call, piece.input(kValues), piece.outputs[0]); });
}

double HistogramBound(const CallSizes& call) {
  return BinsOfAllBlocks(call.size(fixed_width::kValues), call.integer(fixed_width::kBins, 0));
}

void Histogram(Call& call) {
  const Tensor out = call.AllocateOutput();
  const int64_t blocks = DivideUp(call.queue().piece(), std::max<int64_t>(out.size(), 1));
  Cut cut(call);
  cut.In(fixed_width::kValues, call.input(fixed_width::kValues).Flat(), "v").Out(out, ".");
  if (blocks < kMaxBlocks) cut.AtMost('v', blocks * kValuesPerBlock);
  cut.Run();
}

}  // namespace

void AddHistogramsRules(RuleTable& table) {
  table.For("Bincount").Plan("accumulate", CountBins).WorkBound(CountsBound);
  table.For("DenseBincount").Plan("accumulate", CountBins).WorkBound(DenseCountsBound);
  table.For("HistogramFixedWidth").Plan("accumulate", Histogram).WorkBound(HistogramBound);
}

}  // namespace tf_int64::plans
