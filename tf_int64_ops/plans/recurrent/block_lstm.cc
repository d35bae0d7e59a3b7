// TensorFlow's own LSTM kernels. A large call of a whole sequence is refused.

#include "plans/core/cut.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

namespace block_lstm {
enum Input { kSeqLenMax, kX, kCsPrev };
enum { kSteps, kBatch, kFeatures };  // Of the sequences.
}  // namespace block_lstm

// The weights stay whole. The kernel lays the input and the state side by side, and likewise its
// four gates.
void LstmCell(Call& call) {
  enum { kX, kCsPrev, kHPrev, kWeights };
  Cut cut(call, /*spread=*/2);
  cut.In(kX, "n.").In(kCsPrev, "n.").In(kHPrev, "n.").In(kWeights, "..");
  constexpr int64_t kGates = 4;
  cut.Hidden({call.dim(kX, 0), call.dim(kX, 1) + (1 + kGates) * call.dim(kCsPrev, 1)}, "n.");
  for (int i = 0; i < call.output_count(); ++i) cut.Out(call.AllocateOutput(i), "n.");
  cut.Run();
}

// The kernels run `seq_len_max` steps without a check.
void EmptyBlockLstm(Call& call) {
  using namespace block_lstm;
  if (call.rank(kX) != 3 || call.size(kX) || call.integer(kSeqLenMax, 0) <= 0) throw Declined();
  if (call.integer(kSeqLenMax, 0) > call.dim(kX, kSteps)) {
    throw InvalidArgument("seq_len_max is more than the sequences' steps");
  }
  if (call.dim(kX, kBatch)) throw Declined();
  AllZeros(call);
}

bool StopsEarly(const CallSizes& call) {
  using namespace block_lstm;
  return call.rank(kX) == 3 && call.size(kSeqLenMax) == 1 &&
         call.integer(kSeqLenMax, 0) < call.dim(kX, kSteps);
}

// Past `seq_len_max`, the kernel clears the cells and the results, and leaves the gates unwritten.
void ClearGatesFirst(Call& call) {
  using namespace block_lstm;
  if (call.integer(kSeqLenMax, 0) < 0) throw InvalidArgument("seq_len_max must not be negative");
  if (call.rank(kCsPrev) != 2) throw Declined();
  const Shape shape = {call.dim(kX, kSteps), call.dim(kX, kBatch), call.dim(kCsPrev, 1)};
  if (std::max(call.size(kX), Product(shape)) > call.limit()) throw Declined();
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
