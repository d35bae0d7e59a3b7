// Runs cuDNN's recurrent network on a part of the batch, in stretches of time if it is too long.
#pragma once

#include "plans/core/call.h"

namespace tf_int64::plans::rnn {

// The gradient op's inputs. The forward op has those before kResults, and both have their outputs
// in this order. Results and their gradients are three each: sequences and the two states.
enum { kSequences, kHidden, kCell, kWeights, kLengths, kResults, kGradients = 8, kReserve = 11 };

// The last axis of the sequences and of the states. The other two are the batch, and time or
// layers.
constexpr int kFeatureAxis = 2;

// The ops before the third version have no such attribute, and always are.
inline bool IsTimeMajor(const Call& call) {
  return call.flag("time_major") || !call.has_attribute("time_major");
}

// The most time steps that cuDNN takes.
constexpr int64_t kMaxSteps = 65535;

// The reserve has an LSTM's four gates and two states for each number that a layer puts out. This
// leaves some room.
constexpr int64_t kReserved = 8;

// The most time steps that one run of cuDNN gets, so that one sequence's reserve fits into a piece
// and none of its tensors is large.
int64_t LongestStretch(const Call& call);

// What goes into a network or comes out of it, or a gradient of that: the sequences, the hidden
// state and, for an LSTM, the cell. A state is [layers * directions, batch, units].
using Signals = Tensors;

// `lengths` has the number of steps in each sequence.
void Forward(Call& call, const Shape& lengths, const Signals& in, const Signals& out);
// Runs forward again for the reserve. The work is done in the type of `of_weights`, or wider.
void Backward(Call& call, const Shape& lengths, const Signals& in, const Signals& of_out,
              const Signals& of_in, const Tensor& of_weights);

}  // namespace tf_int64::plans::rnn
