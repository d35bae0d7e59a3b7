// The gates are in cuDNN's order: input, forget, candidate and output for an LSTM; reset, update
// and candidate for a GRU, whose fourth kept vector is the candidate's recurrent product.
#include "recurrence.h"

#include <algorithm>
#include <cmath>

#include "numeric.h"

namespace sim {
namespace {

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

}  // namespace

const double* Recurrence::Before(const Numbers& kept, int64_t t, int vector,
                                 const Numbers& first) const {
  const int64_t at = (t + (reversed ? 1 : -1)) * kKept * hidden;
  return at < 0 || at == static_cast<int64_t>(kept.size()) ? first.data()
                                                           : &kept[at + vector * hidden];
}

Numbers Recurrence::HiddenGradient(const double* gates) const {
  Numbers gradient(gates, gates + width());
  if (cell == CUDNN_GRU) std::copy_n(gates + 3 * hidden, hidden, &gradient[2 * hidden]);
  return gradient;
}

Numbers Recurrence::Forward(const Weights& w, const Numbers& x, Numbers& h, Numbers& c) const {
  const int64_t steps = x.size() / inputs, n = hidden;
  Numbers kept(steps * kKept * n), r;
  MultiplyMatrices<double>(steps, width(), inputs, {x.data(), inputs},
                           {w.of_input.data(), inputs, 'T'}, false, kept.data(), kKept * n);
  for (int64_t step = 0; step < steps; ++step) {
    double* g = &kept[(reversed ? steps - 1 - step : step) * kKept * n];
    r = w.hidden_bias;
    MultiplyMatrices<double>(1, width(), n, {h.data(), n}, {w.of_hidden.data(), n, 'T'}, true,
                             r.data(), width());
    for (int64_t i = 0; i < n; ++i) {
      const auto sum = [&](int gate, double scale = 1) {
        return g[gate * n + i] + w.input_bias[gate * n + i] + scale * r[gate * n + i];
      };
      double &first = g[i], &second = g[n + i], &candidate = g[2 * n + i], &fourth = g[3 * n + i];
      if (cell == CUDNN_LSTM) {
        first = Sigmoid(sum(0));
        second = Sigmoid(sum(1));
        candidate = std::tanh(sum(2));
        fourth = Sigmoid(sum(3));
        c[i] = second * c[i] + first * candidate;
        h[i] = fourth * std::tanh(c[i]);
      } else if (cell == CUDNN_GRU) {
        first = Sigmoid(sum(0));
        second = Sigmoid(sum(1));
        candidate = std::tanh(sum(2, first));
        fourth = r[2 * n + i];
        h[i] = (1 - second) * candidate + second * h[i];
      } else {
        h[i] = cell == CUDNN_RNN_TANH ? std::tanh(sum(0)) : std::max(sum(0), 0.);
      }
      g[kState * n + i] = c[i];
      g[kOutput * n + i] = h[i];
    }
  }
  return kept;
}

void Recurrence::Backward(const Weights& w, const double* dy, int64_t dy_stride,
                          const Numbers& first_h, const Numbers& first_c, Numbers& kept,
                          Numbers& dh, Numbers& dc, Numbers& dx) const {
  const int64_t n = hidden, steps = kept.size() / (kKept * n);
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t t = reversed ? step : steps - 1 - step;
    double* g = &kept[t * kKept * n];
    const double *h = Before(kept, t, kOutput, first_h), *c = Before(kept, t, kState, first_c);
    for (int64_t i = 0; i < n; ++i) {
      const double d = dh[i] + dy[t * dy_stride + i], out = g[kOutput * n + i];
      const double first = g[i], second = g[n + i], candidate = g[2 * n + i], fourth = g[3 * n + i];
      dh[i] = 0;
      if (cell == CUDNN_LSTM) {
        const double squashed = std::tanh(g[kState * n + i]);
        const double state = dc[i] + d * fourth * (1 - squashed * squashed);
        g[i] = state * candidate * first * (1 - first);
        g[n + i] = state * c[i] * second * (1 - second);
        g[2 * n + i] = state * first * (1 - candidate * candidate);
        g[3 * n + i] = d * squashed * fourth * (1 - fourth);
        dc[i] = state * second;
      } else if (cell == CUDNN_GRU) {
        const double inner = d * (1 - second) * (1 - candidate * candidate);
        g[i] = inner * fourth * first * (1 - first);
        g[n + i] = d * (h[i] - candidate) * second * (1 - second);
        g[2 * n + i] = inner;
        g[3 * n + i] = inner * first;
        dh[i] = d * second;
      } else {
        g[i] = d * (cell == CUDNN_RNN_TANH ? 1 - out * out : out > 0);
      }
    }
    MultiplyMatrices<double>(1, n, width(), {HiddenGradient(g).data(), width()},
                             {w.of_hidden.data(), n}, true, dh.data(), n);
  }
  MultiplyMatrices<double>(steps, inputs, width(), {kept.data(), kKept * n},
                           {w.of_input.data(), inputs}, true, dx.data(), inputs);
}

void Recurrence::AddWeightGradients(const Numbers& x, const Numbers& first_h, const Numbers& kept,
                                    Weights& sums) const {
  const int64_t n = hidden, steps = x.size() / inputs;
  MultiplyMatrices<double>(width(), inputs, steps, {kept.data(), kKept * n, 'T'},
                           {x.data(), inputs}, true, sums.of_input.data(), inputs);
  for (int64_t t = 0; t < steps; ++t) {
    const double* g = &kept[t * kKept * n];
    const Numbers r = HiddenGradient(g);
    MultiplyMatrices<double>(width(), n, 1, {r.data(), 1}, {Before(kept, t, kOutput, first_h), n},
                             true, sums.of_hidden.data(), n);
    for (int64_t i = 0; i < width(); ++i) {
      sums.input_bias[i] += g[i];
      sums.hidden_bias[i] += r[i];
    }
  }
}

}  // namespace sim
