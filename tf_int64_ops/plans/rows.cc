// Rows: ops that treat their leading axes independently, so the stock kernel takes some at a time.
#include "plans/cut.h"
#include "plans/plans.h"
#include "plans/totals.h"
#include "plans/views.h"

namespace tf_int64::plans {
namespace {

// Adds inputs and outputs whose last `kept` axes make one row. Each keeps its rank.
class Rows {
 public:
  explicit Rows(Call& call, int64_t spread = 1) : call_(call), cut_(call, spread) {}

  Rows& In(std::initializer_list<int> inputs, int kept) {
    for (int i : inputs) cut_.In(i, View(call_.input(i), kept), LabelsOf(call_.rank(i), kept));
    return *this;
  }
  Rows& Out(int output, int kept, const std::vector<int>& reusable = {}) {
    const Tensor out = call_.AllocateOutput(output, reusable);
    return cut_.Out(View(out, kept), LabelsOf(out.rank(), kept)), *this;
  }
  // An output that is the sum over all rows.
  Rows& Summed(int output) {
    const Tensor out = call_.AllocateOutput(output);
    return cut_.Out(out, std::string(out.rank(), '.')), *this;
  }
  void Run() { cut_.Run(); }

 private:
  static Tensor View(Tensor tensor, int kept) {
    const int leading = tensor.rank() - kept;
    if (leading <= 0) return tensor;
    tensor.shape[leading - 1] = Product(tensor.shape, 0, leading);
    std::fill_n(tensor.shape.begin(), leading - 1, 1);
    return tensor;
  }
  static std::string LabelsOf(int rank, int kept) {
    std::string labels(rank, '.');
    if (rank > kept) labels[rank - kept - 1] = 'r';
    return labels;
  }

  Call& call_;
  Cut cut_;
};

// For a kernel that reduces the rows of input 0, and has temporaries `spread` times as large.
Rows ReducedRows(Call& call, int64_t spread) {
  return Rows(call, OneColumnBound(call) ? kThreadsPerRow : spread);
}

// One row that is too long for the stock kernel: its maximum, then its sum, then the results.
void SoftmaxOfLongRow(Call& call, const Tensor& in, const Tensor& out, bool logarithm) {
  const Type wide = std::max(in.dtype, Type::kFloat32);
  const int64_t limit = DivideUp(call.queue().piece(), 8);
  Total largest("Maximum"), sum;
  ForEachBox(in.shape, limit, [&](const Box& box) {
    largest.Add(call, Apply(call, "Max", {in.View(box.first, box.shape), Shape{0}}));
  });
  const Tensor shift = CastTo(call, largest.Finish(call), wide).View(0, {});
  const auto shifted = [&](const Box& box) {
    return Apply(call, "Sub", {CastTo(call, in.View(box.first, box.shape), wide), shift});
  };
  ForEachBox(in.shape, limit, [&](const Box& box) {
    const Tensor part = shifted(box);
    sum.Add(call, Apply(call, "Sum", {Apply(call, "Exp", {part}, part), Shape{0}}));
  });
  const Tensor log_sum = Apply(call, "Log", {sum.Finish(call)}).View(0, {});
  ForEachBox(in.shape, limit, [&](const Box& box) {
    const Tensor part = shifted(box);
    Apply(call, "Sub", {part, log_sum}, part);
    if (!logarithm) Apply(call, "Exp", {part}, part);
    CastTo(call, part, out.dtype, out.View(box.first, box.shape));
  });
}

void SoftmaxOrItsLog(Call& call, bool logarithm) {
  const Tensor in = call.input(0);
  const int64_t length = in.shape.back();
  // The kernel has two temporaries of its input's shape, in float32 or wider.
  const int64_t spread = in.element_bytes == 2 ? 4 : 2;
  if (length <= call.limit()) return ReducedRows(call, spread).In({0}, 1).Out(0, 1, {0}).Run();
  const Tensor out = call.AllocateOutput(0, {0});
  for (int64_t first = 0; first < in.size(); first += length) {
    SoftmaxOfLongRow(call, in.View(first, {length}), out.View(first, {length}), logarithm);
  }
}

// Cuts `inputs` and output 0 along all axes but `axis`, if that is not negative. The other
// outputs are totals.
Cut AroundRanges(Call& call, std::initializer_list<int> inputs, int axis) {
  const Shape& shape = call.output_shape();
  const Shape view = axis < 0 ? Shape{Product(shape)} : Around(shape, AxisIn(shape.size(), axis));
  Cut cut(call);
  // The kernel finds the axis by its number, so the view keeps it there.
  Shape kept = view;
  std::string labels = axis < 0 ? "a" : "a.b";
  if (axis == 0) kept.erase(kept.begin()), labels.erase(0, 1);
  if (axis > 1) kept.insert(kept.begin(), axis - 1, 1), labels.insert(0, axis - 1, '.');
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

}  // namespace

double OneColumnBound(const CallSizes& call) {
  const bool one_column = call.rank(0) && call.dim(0, call.rank(0) - 1) == 1;
  return one_column ? 1.0 * kThreadsPerRow * call.size(0) : 0;
}

void Softmax(Call& call) { SoftmaxOrItsLog(call, false); }
void LogSoftmax(Call& call) { SoftmaxOrItsLog(call, true); }

void CrossEntropy(Call& call) { Rows(call, 2).In({0, 1}, 1).Out(0, 0).Out(1, 1, {0}).Run(); }

void SparseCrossEntropy(Call& call) {
  ReducedRows(call, 1).In({0}, 1).In({1}, 0).Out(0, 0).Out(1, 1, {0}).Run();
}

// The kernel marks each class of each row with an int64.
void InTopK(Call& call) { ReducedRows(call, 4).In({0}, 1).In({1}, 0).Out(0, 0).Run(); }

void SearchSorted(Call& call) {
  RequireFits(call.dim(0, 1), call.output_type(), "an index");
  Cut(call).In(0, "r.").In(1, "rv").Out(call.AllocateOutput(), "rv").Run();
}

void LastAxis(Call& call) { Rows(call).In({0}, 1).Out(0, 1).Run(); }
void LastAxisOfTwo(Call& call) { Rows(call).In({0, 1}, 1).Out(0, 1).Run(); }
void TridiagonalProduct(Call& call) { Rows(call).In({0, 1, 2, 3}, 2).Out(0, 2).Run(); }

void ReverseSequences(Call& call) {
  std::string labels = Labels(call.rank(0));
  labels[AxisIn(call.rank(0), call.integer_attribute("seq_dim"))] = '.';
  labels[AxisIn(call.rank(0), call.integer_attribute("batch_dim"))] = 'n';
  Cut(call).In(0, labels).In(1, "n").Out(call.AllocateOutput(), labels).Run();
}

void FakeQuantize(Call& call) { AroundRanges(call, {0}, -1).Run(); }
void FakeQuantizeGradient(Call& call) { AroundRanges(call, {0, 1}, -1).Run(); }

void FakeQuantizeGradientByChannel(Call& call) {
  Rows(call).In({0, 1}, 1).Out(0, 1).Summed(1).Summed(2).Run();
}

// Without a given range, each piece would find its own.
void QuantizeAndBack(Call& call) {
  if (!call.flag("range_given")) throw Declined();
  AroundRanges(call, {0}, call.integer_attribute("axis")).Run();
}

void QuantizeAndBackGradient(Call& call) {
  AroundRanges(call, {0, 1}, call.integer_attribute("axis")).Run();
}

// The weights stay whole. The kernel lays the input and the state side by side, and likewise its
// four gates.
void LstmCell(Call& call) {
  Cut cut(call, 2);
  cut.In(0, "n.").In(1, "n.").In(2, "n.").In(3, "..");
  cut.Hidden({call.dim(0, 0), call.dim(0, 1) + 5 * call.dim(1, 1)}, "n.");
  for (int i = 0; i < call.output_count(); ++i) cut.Out(call.AllocateOutput(i), "n.");
  cut.Run();
}

}  // namespace tf_int64::plans
