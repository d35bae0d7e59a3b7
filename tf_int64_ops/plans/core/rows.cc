#include "plans/core/rows.h"

namespace tf_int64::plans {
namespace {

// The same rank, with all rows on the last of the leading axes.
Tensor WithRowsJoined(Tensor tensor, PerRow kind) {
  const int leading = tensor.rank() - static_cast<int>(kind);
  if (leading <= 0) return tensor;
  tensor.shape[leading - 1] = Product(tensor.shape, 0, leading);
  std::fill_n(tensor.shape.begin(), leading - 1, 1);
  return tensor;
}

std::string RowLabels(int rank, PerRow kind) {
  const int leading = rank - static_cast<int>(kind);
  std::string labels(rank, '.');
  if (leading > 0) labels[leading - 1] = 'r';
  return labels;
}

}  // namespace

Rows& Rows::In(int input, PerRow kind) {
  cut_.In(input, WithRowsJoined(call_.input(input), kind), RowLabels(call_.rank(input), kind));
  return *this;
}

Rows& Rows::EveryInput(PerRow kind) {
  for (int input = 0; input < call_.input_count(); ++input) In(input, kind);
  return *this;
}

Rows& Rows::AddOutput(const Tensor& out, PerRow kind) {
  cut_.Out(WithRowsJoined(out, kind), RowLabels(out.rank(), kind));
  return *this;
}

Rows& Rows::Out(PerRow kind) { return AddOutput(call_.AllocateOutput(outputs_++), kind); }

Rows& Rows::OutInPlaceOf(int input, PerRow kind) {
  return AddOutput(call_.AllocateOutput(outputs_++, {input}), kind);
}

Rows& Rows::OutSummedOverRows() {
  const Tensor out = call_.AllocateOutput(outputs_++);
  cut_.Out(out, std::string(out.rank(), '.'));
  return *this;
}

double OneColumnBound(const CallSizes& call) {
  const bool one_column = call.rank(0) && call.dim(0, call.rank(0) - 1) == 1;
  return one_column ? 1.0 * kThreadsPerRow * call.size(0) : 0;
}

}  // namespace tf_int64::plans
