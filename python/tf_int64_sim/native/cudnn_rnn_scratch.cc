// The scratch space of cuDNN's recurrent networks. The formulas are fitted to the answers of cuDNN
// 8.7 and 9.29: never below them, and close to them for long sequences.
#include <algorithm>

#include "cudnn_rnn.h"

namespace sim {

size_t RnnWorkspaceBytes(const cudnnRNNStruct& rnn, const cudnnRNNDataStruct& x, bool trains) {
  constexpr int64_t kFixedBytes = 16 << 20;  // For each pseudo-layer.
  constexpr int64_t kStates = 16, kStepsAtOnce = 256, kPerSequence = 4;
  const bool both_ways = rnn.directions == 2;
  const int64_t outputs = rnn.directions * rnn.hidden, gates = GatesOf(rnn.cell);
  // Copies of the input and output sequences, of their gradients, and of parts of the products.
  const int64_t copies = !trains ? 1 : both_ways ? 6 : 4;
  const int64_t of_copies = x.steps * copies * (rnn.inputs + outputs);
  // In one direction, the gates of only some steps are held at a time.
  const int64_t of_gates = both_ways ? x.steps * (gates + 2) * outputs
                                     : std::min(x.steps, kStepsAtOnce) * gates * outputs;
  const int64_t of_states = kStates * rnn.count() * rnn.hidden + kPerSequence;
  const int64_t numbers = x.batch * (of_copies + of_gates + of_states) + rnn.BiasesAt(rnn.count());
  return numbers * SizeOf(rnn.format()) + kFixedBytes * rnn.count();
}

size_t RnnReserveBytes(const cudnnRNNStruct& rnn, const cudnnRNNDataStruct& x) {
  constexpr int64_t kFixedBytes = 512;
  // cuDNN keeps this many numbers for each one that a layer puts out, and one fewer in the last.
  const int64_t per_output = rnn.cell == CUDNN_GRU ? 7 : rnn.cell == CUDNN_LSTM ? 6 : 2;
  const int64_t outputs = x.steps * x.batch * rnn.directions * rnn.hidden;
  const int64_t of_cudnn = (per_output * rnn.layers - 1) * outputs;
  const int64_t of_model = KeptAt(rnn, x, rnn.count(), 0);
  return std::max(of_cudnn, of_model) * SizeOf(rnn.format()) + kFixedBytes;
}

}  // namespace sim
