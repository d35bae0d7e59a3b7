// TensorFlow's own LSTM and GRU kernels take some samples at a time. The weights stay whole.

#include "plans/core/cut.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

namespace block_lstm {
enum Input { kSeqLenMax, kX, kCsPrev };
enum { kSteps, kBatch, kFeatures };  // Of the sequences.
}  // namespace block_lstm

// Of each input or output: 's' a sequence [step, sample, feature], 'n' a matrix with a row for each
// sample, and 'w' a weight, or its gradient, which is a total.
struct Roles {
  std::string_view inputs, outputs;
};

// The kernels lay a step's input and state side by side, and likewise their gates.
Cut CutSamples(Call& call, Roles roles) {
  constexpr int64_t kGates = 4;
  const auto labels = [](char role, int rank) {
    return role == 's' ? ".n." : role == 'n' ? "n." : std::string(rank, '.');
  };
  const int x = roles.inputs.find_first_not_of('w'), state = x + 1;
  if (call.rank(state) != 2 || !Product(call.output_shape())) throw Declined();
  // Each part of a sequence is a copy, and all of those are held at once.
  Cut cut(call, /*spread=*/std::max<int64_t>(
              std::count(roles.inputs.begin(), roles.inputs.end(), 's'), 2));
  for (int i = 0; i < call.input_count(); ++i) {
    if (roles.inputs[i] != 'w') cut.In(i, labels(roles.inputs[i], 0));
  }
  const int64_t batch = call.dim(state, 0), features = call.input(x).shape.back();
  cut.Hidden({batch, features + (1 + kGates) * call.dim(state, 1)}, "n.");
  for (int i = 0; i < call.output_count(); ++i) {
    const Tensor out = call.AllocateOutput(i);
    cut.Out(out, labels(roles.outputs[i], out.rank()));
  }
  return cut;
}

void BySamples(Call& call, Roles roles) { CutSamples(call, roles).Run(); }

int64_t StepsToRun(const Call& call) {
  using namespace block_lstm;
  const int64_t steps = call.integer(kSeqLenMax, 0);
  if (call.rank(kX) != 3 || steps < 0 || steps > call.dim(kX, kSteps)) {
    throw InvalidArgument("seq_len_max must be from 0 to the sequences' steps");
  }
  return steps;
}

// Past `seq_len_max`, the kernel clears the cells and the results, and leaves the gates unwritten.
void BlockLstm(Call& call) {
  const int64_t steps = StepsToRun(call);
  CutSamples(call, {"wsnnwwwww", "sssssss"}).Run([&](Piece& piece) {
    for (const Tensor& out : call.RunStock(piece.inputs, piece.outputs)) {
      const int64_t written = steps * Product(out.shape, 1);
      FillWith(call, out.View(written, {out.size() - written}), nullptr);
    }
  });
}

bool UsesPeepholes(const CallSizes& call) { return call.flag("use_peephole"); }

// The kernel adds the input and forget gates' peepholes to the cell's gradient twice. It reads
// those two weights for nothing else, so it gets half of each.
void LstmCellGradient(Call& call) {
  enum { kWci = 4, kWcf };
  Cut cut = CutSamples(call, {"nnnwwwwwnnnnnnnn", "nnwww"});
  Replaced halved;
  for (int i = kWci; UsesPeepholes(call) && i <= kWcf; ++i) {
    const Tensor half = CastTo(call, Scalar(call, Type::kFloat32, 0.5f), call.input_type(i));
    halved.emplace_back(i, Apply(call, "Mul", {Own{i}, half}));
  }
  cut.Run([&](Piece& piece) {
    piece.inputs.insert(piece.inputs.end(), halved.begin(), halved.end());
    call.RunStock(piece.inputs, piece.outputs);
  });
}

void BlockLstmGradient(Call& call) {
  StepsToRun(call);
  BySamples(call, {"wsnnwwwwwsssssssss", "snnwwwww"});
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

}  // namespace

void AddBlockLstmRules(RuleTable& table) {
  table.For("LSTMBlockCell").Plan("rows", With(BySamples, Roles{"nnnwwwww", "nnnnnnn"}));
  table.For("LSTMBlockCellGrad").Plan("accumulate", LstmCellGradient).Hazard(UsesPeepholes);
  table.For("GRUBlockCell").Plan("rows", With(BySamples, Roles{"nnwwww", "nnnn"}));
  table.For("GRUBlockCellGrad").Plan("rows", With(BySamples, Roles{"nnwwwwnnnn", "nnnn"}));
  table.For("BlockLSTMGrad BlockLSTMGradV2").Plan("accumulate", BlockLstmGradient);
  table.For("BlockLSTM BlockLSTMGrad BlockLSTMGradV2 BlockLSTMV2")
      .WhenEmpty(EmptyBlockLstm, /*inputs=*/2);
  table.For("BlockLSTM BlockLSTMV2").Plan("rows", BlockLstm).Hazard(StopsEarly);
}

}  // namespace tf_int64::plans
