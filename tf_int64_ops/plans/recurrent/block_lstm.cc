// TensorFlow's own LSTM kernels. A large call of a whole sequence is refused.

#include "plans/core/cut.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

// The weights stay whole. The kernel lays the input and the state side by side, and likewise its
// four gates.
void LstmCell(Call& call) {
  Cut cut(call, 2);
  cut.In(0, "n.").In(1, "n.").In(2, "n.").In(3, "..");
  cut.Hidden({call.dim(0, 0), call.dim(0, 1) + 5 * call.dim(1, 1)}, "n.");
  for (int i = 0; i < call.output_count(); ++i) cut.Out(call.AllocateOutput(i), "n.");
  cut.Run();
}

// The sequences are [steps, batch, features]. The kernels run `seq_len_max` steps without a check.
void EmptyBlockLstm(Call& call) {
  if (call.rank(1) != 3 || call.size(1) || call.integer(0, 0) <= 0) throw Declined();
  if (call.integer(0, 0) > call.dim(1, 0)) {
    throw InvalidArgument("seq_len_max is more than the sequences' steps");
  }
  if (call.dim(1, 1)) throw Declined();
  AllZeros(call);
}

bool StopsEarly(const CallSizes& call) {
  return call.rank(1) == 3 && call.size(0) == 1 && call.integer(0, 0) < call.dim(1, 0);
}

// Past `seq_len_max`, the kernel clears the cells and the results, and leaves the gates unwritten.
void ClearGatesFirst(Call& call) {
  if (call.integer(0, 0) < 0) throw InvalidArgument("seq_len_max must not be negative");
  if (call.rank(2) != 2) throw Declined();
  const Shape shape = {call.dim(1, 0), call.dim(1, 1), call.dim(2, 1)};
  if (std::max(call.size(1), Product(shape)) > call.limit()) throw Declined();
  Tensors outs;
  for (int i = 0; i < call.output_count(); ++i) outs.push_back(Zeros(call, i, shape));
  call.RunStock({}, outs);
}

}  // namespace

void AddBlockLstmRules(RuleTable& table) {
  table.For("LSTMBlockCell").Plan("rows", LstmCell);
  table.For("BlockLSTM BlockLSTMGrad BlockLSTMGradV2 BlockLSTMV2")
      .WhenEmpty(EmptyBlockLstm, /*inputs=*/2);
  table.For("BlockLSTM BlockLSTMV2").Hazard(StopsEarly, ClearGatesFirst);
}

}  // namespace tf_int64::plans
