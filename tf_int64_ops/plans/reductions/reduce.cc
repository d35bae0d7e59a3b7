// Reduce: sums of real and complex tensors run on our kernel, and the rest on stock's, in pieces.

#include "kernels/sum.h"
#include "plans/core/cut.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"
#include "plans/reductions/cub.h"

namespace tf_int64::plans {
namespace {

namespace reduction {
enum Input { kInput, kReductionIndices };
}

std::vector<bool> Reduced(const Call& call) {
  using namespace reduction;
  const std::vector<bool> reduced = MarkAxes(call.rank(kInput), call.integers(kReductionIndices));
  if (std::count(reduced.begin(), reduced.end(), true) != call.size(kReductionIndices)) {
    throw InvalidArgument("an axis is named twice");
  }
  return reduced;
}

// For an axis in the middle, the stock kernel first makes a transposed copy.
void ReduceInPieces(Call& call, const char* join) {
  using namespace reduction;
  const Tensor in = call.input(kInput);
  const std::vector<bool> reduced = Reduced(call);
  if (in.size() == Product(call.output_shape())) return call.AliasOutput(0, kInput, /*first=*/0);
  // Neighbours of one kind are joined, after which reduced axes and kept ones alternate.
  Shape shape, axes, kept;
  for (int axis = 0; axis < in.rank(); ++axis) {
    if (axis == 0 || reduced[axis] != reduced[axis - 1]) shape.push_back(1);
    shape.back() *= in.shape[axis];
  }
  const std::string labels = Labels(shape.size());
  std::string kept_labels;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (reduced[0] == (i % 2 == 0)) {
      axes.push_back(i);
    } else {
      kept.push_back(shape[i]);
      kept_labels += labels[i];
    }
  }
  Cut cut(call, /*spread=*/shape.size() > 3 ? 2 : 1);
  cut.In(kInput, in.View(0, shape), labels).Out(call.AllocateOutput().View(0, kept), kept_labels);
  cut.JoinBy(join).Run([&](Piece& piece) {
    piece.inputs.emplace_back(kReductionIndices, axes);
    call.RunStock(piece.inputs, piece.outputs);
  });
}

void Add(Call& call, const Tensor& in, std::vector<bool> summed, bool averages) {
  const int64_t results = Product(call.output_shape());
  if (in.size() == results) return call.AliasOutput(0, /*input=*/0, /*first=*/0);
  if (averages && in.size() == 0) return ReduceInPieces(call, "AddV2");
  summed.resize(in.Parts().rank());
  Sum(call.queue(), in.Parts(), summed, call.AllocateOutput().Parts(),
      averages ? 1.0 / (in.size() / results) : 1);
}

void ReduceSum(Call& call) {
  const Tensor in = call.input(reduction::kInput);
  if (!IsReal(in.Parts().dtype)) return ReduceInPieces(call, "AddV2");
  Add(call, in, Reduced(call), /*averages=*/false);
}

void ReduceMean(Call& call) {
  if (!IsReal(call.input(reduction::kInput).Parts().dtype)) throw Declined();
  Add(call, call.input(reduction::kInput), Reduced(call), /*averages=*/true);
}

void Norm(Call& call) {
  const Tensor in = call.input(reduction::kInput), parts = in.Parts(), out = call.AllocateOutput();
  std::vector<bool> summed = Reduced(call);
  if (!IsComplex(in.dtype)) {
    return SumOfSquares(call.queue(), in, summed, out, /*scale=*/1, /*root=*/true);
  }
  summed.push_back(true);  // The real and the imaginary part.
  const Tensor norms = call.Temporary(parts.dtype, {out.size()});
  SumOfSquares(call.queue(), parts, summed, norms, /*scale=*/1, /*root=*/true);
  FillWith(call, out, nullptr);
  Write(call, norms.View(0, {out.size(), 1}), out.Flat().Parts(), /*origin=*/{0, 0});
}

void HalfSumOfSquares(Call& call) {
  SumOfSquares(call.queue(), call.input(0).Flat(), /*summed=*/{true}, call.AllocateOutput(),
               /*scale=*/0.5,
               /*root=*/false);
}

void BiasGradient(Call& call) {
  const Tensor in = call.input(0).View(0, AroundChannels(call));
  if (!IsReal(in.dtype)) throw Declined();
  std::vector<bool> summed(in.shape.size(), true);
  summed[around::kAlong] = false;
  Add(call, in, summed, /*averages=*/false);
}

void BiasGradientOfMatrix(Call& call) {
  call.SetOutputShape(0, {call.dim(0, nchw::kChannels)});
  if (!call.size(0)) return AllZeros(call);
  BiasGradient(call);
}

// With the channels first, the kernel starts by reducing each channel of each sample as a row.
// Otherwise it counts the bytes of all channels' totals in an `int`.
double BiasGradientBound(const CallSizes& call) {
  if (call.rank(0) < 2) return 0;
  const bool one_column = call.dim(0, nchw::kBatch) * call.dim(0, nchw::kChannels) == call.size(0);
  if (one_column && ChannelsComeFirst(call)) return 1.0 * kThreadsPerRow * call.size(0);
  return 1.0 * sizeof(double) * call.dim(0, call.rank(0) - 1);
}

}  // namespace

void AddReduceRules(RuleTable& table) {
  table.For("Sum").Plan("reduce", ReduceSum);
  table.For("Mean").Plan("reduce", ReduceMean);
  table.For("Max").Plan("reduce", With(ReduceInPieces, "Maximum"));
  table.For("Min").Plan("reduce", With(ReduceInPieces, "Minimum"));
  table.For("Prod").Plan("reduce", With(ReduceInPieces, "Mul"));
  table.For("All").Plan("reduce", With(ReduceInPieces, "LogicalAnd"));
  table.For("Any").Plan("reduce", With(ReduceInPieces, "LogicalOr"));
  table.For("EuclideanNorm").Plan("reduce", Norm);
  table.For("L2Loss").Plan("reduce", HalfSumOfSquares);
  table.For("All Any EuclideanNorm L2Loss Max Mean Min Prod Sum").Above(kCubLimit);
  table.For("BiasAddGrad")
      .Plan("reduce", BiasGradient)
      .WorkBound(BiasGradientBound)
      .Hazard(IsMatrixInNchw, BiasGradientOfMatrix)
      .FailsEarly();
}

}  // namespace tf_int64::plans
