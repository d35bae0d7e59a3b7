// One direction of one layer of a recurrent network, on one sequence, in float64.
#pragma once

#include <cudnn.h>

#include <cstdint>
#include <vector>

namespace sim {

using Numbers = std::vector<double>;

inline int GatesOf(cudnnRNNMode_t cell) {
  return cell == CUDNN_LSTM ? 4 : cell == CUDNN_GRU ? 3 : 1;
}

struct Recurrence {
  // What is kept of a step, in vectors of `hidden` numbers: four of its gates, the cell's state and
  // the output. Backward replaces the gates by their gradients.
  enum { kState = 4, kOutput, kKept };

  // The weights or their gradients: [gate, hidden, inputs], [gate, hidden, hidden], and a
  // [gate, hidden] bias for each.
  struct Weights {
    Numbers of_input, of_hidden, input_bias, hidden_bias;
  };

  cudnnRNNMode_t cell;
  int64_t inputs, hidden;
  bool reversed;

  int64_t width() const { return GatesOf(cell) * hidden; }

  // `h` and `c` go from the first state to the last. The result has kKept vectors for each step.
  Numbers Forward(const Weights& weights, const Numbers& x, Numbers& h, Numbers& c) const;
  // `dh` and `dc` go from the last state's gradient to the first one's. It adds to `dx`.
  void Backward(const Weights& weights, const double* dy, int64_t dy_stride, const Numbers& first_h,
                const Numbers& first_c, Numbers& kept, Numbers& dh, Numbers& dc, Numbers& dx) const;
  void AddWeightGradients(const Numbers& x, const Numbers& first_h, const Numbers& kept,
                          Weights& sums) const;

 private:
  // A vector of the step before step `t`, or `first`.
  const double* Before(const Numbers& kept, int64_t t, int vector, const Numbers& first) const;
  // The gradient of the recurrent product, from that of the gates.
  Numbers HiddenGradient(const double* gates) const;
};

}  // namespace sim
