// cuDNN's recurrent networks, forward and backward, one sequence at a time.
#include "cudnn_rnn.h"

#include <algorithm>
#include <utility>

#include "cores.h"
#include "machine.h"

using namespace sim;

namespace {

using Weights = Recurrence::Weights;
using Sequences = cudnnRNNDataStruct;

// The device memory of one call. A state that is null holds zeros, or is not wanted.
class Network {
 public:
  Network(const cudnnRNNStruct& rnn, const Sequences& x, const Sequences& y, size_t reserve_bytes,
          void* reserve)
      : rnn_(rnn), x_(x), reserve_(reserve) {
    Require(x.width == rnn.inputs && y.width == rnn.directions * rnn.hidden && x.steps == y.steps &&
                x.lengths == y.lengths,
            Refusal::kBadParameter, "the sequences don't fit the network");
    if (reserve) RequireScratch(reserve, reserve_bytes, RnnReserveBytes(rnn, x), "the reserve");
  }

  void CheckWorkspace(const void* data, size_t bytes) const {
    RequireScratch(data, bytes, RnnWorkspaceBytes(rnn_, x_, reserve_ != nullptr), "the workspace");
  }

  void Check(const Sequences& layout, const void* data) const {
    RequireMapped(data, layout.format, layout.steps * layout.batch * layout.width, "a sequence");
  }
  void CheckStates(cudnnTensorDescriptor_t tensor, std::initializer_list<const void*> all) const {
    for (const void* data : all) {
      if (!data) continue;
      const Images states = tensor->layout.At(data, "a state");
      Require(states.batch == rnn_.count() && states.channels == x_.batch &&
                  states.pixels() == rnn_.hidden,
              Refusal::kBadParameter, "a state doesn't fit the network");
    }
  }

  // Weights of zeros, after `visit(pseudo-layer, part, its weights, where the part is in `data`)`.
  template <class Visit>
  std::vector<Weights> ForEachWeight(const void* data, size_t bytes, Visit visit) const {
    const int64_t size = rnn_.BiasesAt(rnn_.count());
    Require(bytes / SizeOf(rnn_.format()) >= static_cast<size_t>(size), Refusal::kBadParameter,
            "the weights are too short");
    RequireMapped(data, rnn_.format(), size, "the weights");
    std::vector<Weights> all;
    for (int64_t i = 0, width = rnn_.at(0).width(); i < rnn_.count(); ++i) {
      Weights& w =
          all.emplace_back(Weights{Numbers(width * rnn_.at(i).inputs), Numbers(width * rnn_.hidden),
                                   Numbers(width), Numbers(width)});
      visit(i, &Weights::of_input, w, rnn_.MatricesAt(i));
      visit(i, &Weights::of_hidden, w, rnn_.MatricesAt(i) + w.of_input.size());
      visit(i, &Weights::input_bias, w, rnn_.BiasesAt(i));
      visit(i, &Weights::hidden_bias, w, rnn_.BiasesAt(i) + width);
    }
    return all;
  }
  std::vector<Weights> ReadWeights(const void* data, size_t bytes) const {
    return ForEachWeight(data, bytes, [&](int64_t, auto part, Weights& w, int64_t first) {
      ReadNumbers(data, rnn_.format(), first, (w.*part).size(), (w.*part).data());
    });
  }

  Numbers Read(const Sequences& layout, const void* data, int64_t sample) const {
    Numbers values(layout.lengths[sample] * layout.width);
    for (int64_t t = 0; t < layout.lengths[sample]; ++t) {
      ReadNumbers(data, layout.format, layout.At(sample, t), layout.width,
                  &values[t * layout.width]);
    }
    return values;
  }
  void Write(const Sequences& layout, void* data, int64_t sample, Numbers values) const {
    if (layout.fills) values.resize(layout.steps * layout.width);
    for (size_t t = 0; t < values.size() / layout.width; ++t) {
      WriteNumbers(data, layout.format, layout.At(sample, t), layout.width,
                   &values[t * layout.width]);
    }
  }

  Numbers State(const void* data, int64_t index, int64_t sample) const {
    Numbers values(rnn_.hidden);
    if (data) ReadNumbers(data, rnn_.format(), StateAt(index, sample), rnn_.hidden, values.data());
    return values;
  }
  void SetState(void* data, int64_t index, int64_t sample, const Numbers& values) const {
    if (data) WriteNumbers(data, rnn_.format(), StateAt(index, sample), rnn_.hidden, values.data());
  }

  Numbers Kept(int64_t index, int64_t sample) const {
    Numbers kept(x_.lengths[sample] * Recurrence::kKept * rnn_.hidden);
    ReadNumbers(reserve_, rnn_.format(), KeptAt(rnn_, x_, index, sample), kept.size(), kept.data());
    return kept;
  }
  void Keep(int64_t index, int64_t sample, const Numbers& kept) const {
    if (!reserve_) return;
    WriteNumbers(reserve_, rnn_.format(), KeptAt(rnn_, x_, index, sample), kept.size(),
                 kept.data());
  }

  // Puts a pseudo-layer's outputs beside those of the other direction.
  void Gather(int64_t index, const Numbers& kept, Numbers& outputs) const {
    const int64_t n = rnn_.hidden, steps = kept.size() / (Recurrence::kKept * n);
    outputs.resize(steps * rnn_.directions * n);
    for (int64_t t = 0; t < steps; ++t) {
      std::copy_n(&kept[(t * Recurrence::kKept + Recurrence::kOutput) * n], n,
                  &outputs[(t * rnn_.directions + index % rnn_.directions) * n]);
    }
  }
  bool EndsLayer(int64_t index) const { return (index + 1) % rnn_.directions == 0; }

 private:
  int64_t StateAt(int64_t index, int64_t sample) const {
    return (index * x_.batch + sample) * rnn_.hidden;
  }

  const cudnnRNNStruct& rnn_;
  const Sequences& x_;
  void* const reserve_;
};

}  // namespace

SIM_API cudnnStatus_t cudnnRNNForward(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, cudnnForwardMode_t mode, const int32_t[],
    cudnnRNNDataDescriptor_t xs, const void* x, cudnnRNNDataDescriptor_t ys, void* y,
    cudnnTensorDescriptor_t hs, const void* hx, void* hy, cudnnTensorDescriptor_t cs,
    const void* cx, void* cy, size_t weight_bytes, const void* weights, size_t workspace_bytes,
    void* workspace, size_t reserve_bytes, void* reserve) {
  if (rnn->cell != CUDNN_LSTM) cx = cy = nullptr;
  const bool trains = mode == CUDNN_FWD_MODE_TRAINING;
  RecordStep("rnn", {{"dims", std::array{xs->steps, xs->batch, rnn->inputs, rnn->hidden}},
                     {"dtype", rnn->type},
                     {"cell", rnn->cell},
                     {"layers", rnn->layers},
                     {"directions", rnn->directions},
                     {"batch_major", xs->batch_major},
                     {"trains", trains}});
  return RunDnnCall(
      __func__, handle, [=, SIM_KEEP(rnn), SIM_KEEP(xs), SIM_KEEP(ys), SIM_KEEP(hs), SIM_KEEP(cs)] {
        Require(reserve || !trains, Refusal::kBadParameter, "training without a reserve");
        const Network net(*rnn, *xs, *ys, reserve_bytes, trains ? reserve : nullptr);
        net.CheckWorkspace(workspace, workspace_bytes);
        net.Check(*xs, x);
        net.Check(*ys, y);
        net.CheckStates(hs, {hx, hy});
        net.CheckStates(cs, {cx, cy});
        const std::vector<Weights> w = net.ReadWeights(weights, weight_bytes);
        ShareSamples(xs->batch, [&](int, int64_t first, int64_t end) {
          for (int64_t n = first; n < end; ++n) {
            Numbers in = net.Read(*xs, x, n), out;
            for (int64_t i = 0; i < rnn->count(); ++i) {
              Numbers h = net.State(hx, i, n), c = net.State(cx, i, n);
              const Numbers kept = rnn->at(i).Forward(w[i], in, h, c);
              net.SetState(hy, i, n, h);
              net.SetState(cy, i, n, c);
              net.Keep(i, n, kept);
              net.Gather(i, kept, out);
              if (net.EndsLayer(i)) in = out;
            }
            net.Write(*ys, y, n, out);
          }
        });
      });
}

SIM_API cudnnStatus_t cudnnRNNBackwardData_v8(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, const int32_t[], cudnnRNNDataDescriptor_t ys,
    const void* y, const void* dy, cudnnRNNDataDescriptor_t xs, void* dx,
    cudnnTensorDescriptor_t hs, const void* hx, const void* dhy, void* dhx,
    cudnnTensorDescriptor_t cs, const void* cx, const void* dcy, void* dcx, size_t weight_bytes,
    const void* weights, size_t workspace_bytes, void* workspace, size_t reserve_bytes,
    void* reserve) {
  if (rnn->cell != CUDNN_LSTM) cx = dcy = dcx = nullptr;
  return RunDnnCall(
      __func__, handle, [=, SIM_KEEP(rnn), SIM_KEEP(xs), SIM_KEEP(ys), SIM_KEEP(hs), SIM_KEEP(cs)] {
        Require(reserve, Refusal::kBadParameter, "no reserve");
        const Network net(*rnn, *xs, *ys, reserve_bytes, reserve);
        net.CheckWorkspace(workspace, workspace_bytes);
        net.Check(*ys, y);
        net.Check(*ys, dy);
        net.Check(*xs, dx);
        net.CheckStates(hs, {hx, dhy, dhx});
        net.CheckStates(cs, {cx, dcy, dcx});
        const std::vector<Weights> w = net.ReadWeights(weights, weight_bytes);
        ShareSamples(xs->batch, [&](int, int64_t first, int64_t end) {
          for (int64_t n = first; n < end; ++n) {
            Numbers of_output, of_input = net.Read(*ys, dy, n);
            for (int64_t i = rnn->count(); i-- > 0;) {
              if (net.EndsLayer(i)) {
                of_output = std::exchange(of_input, Numbers(xs->lengths[n] * rnn->at(i).inputs));
              }
              Numbers kept = net.Kept(i, n), dh = net.State(dhy, i, n), dc = net.State(dcy, i, n);
              rnn->at(i).Backward(w[i], of_output.data() + i % rnn->directions * rnn->hidden,
                                  ys->width, net.State(hx, i, n), net.State(cx, i, n), kept, dh, dc,
                                  of_input);
              net.SetState(dhx, i, n, dh);
              net.SetState(dcx, i, n, dc);
              net.Keep(i, n, kept);
            }
            net.Write(*xs, dx, n, of_input);
          }
        });
      });
}

SIM_API cudnnStatus_t cudnnRNNBackwardWeights_v8(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, cudnnWgradMode_t mode, const int32_t[],
    cudnnRNNDataDescriptor_t xs, const void* x, cudnnTensorDescriptor_t hs, const void* hx,
    cudnnRNNDataDescriptor_t ys, const void* y, size_t weight_bytes, void* dw,
    size_t workspace_bytes, void* workspace, size_t reserve_bytes, void* reserve) {
  return RunDnnCall(__func__, handle, [=, SIM_KEEP(rnn), SIM_KEEP(xs), SIM_KEEP(ys), SIM_KEEP(hs)] {
    Require(reserve, Refusal::kBadParameter, "no reserve");
    Require(mode == CUDNN_WGRAD_MODE_ADD, Refusal::kNotSupported, "a gradient that is not added");
    const Network net(*rnn, *xs, *ys, reserve_bytes, reserve);
    net.CheckWorkspace(workspace, workspace_bytes);
    net.Check(*xs, x);
    net.Check(*ys, y);
    net.CheckStates(hs, {hx});
    std::vector<std::vector<Weights>> sums(Cores(),
                                           net.ForEachWeight(dw, weight_bytes, [](auto...) {}));
    sums[0] = net.ReadWeights(dw, weight_bytes);
    ShareSamples(xs->batch, [&](int core, int64_t first, int64_t end) {
      for (int64_t n = first; n < end; ++n) {
        Numbers in = net.Read(*xs, x, n), out;
        for (int64_t i = 0; i < rnn->count(); ++i) {
          const Numbers kept = net.Kept(i, n);
          rnn->at(i).AddWeightGradients(in, net.State(hx, i, n), kept, sums[core][i]);
          net.Gather(i, kept, out);
          if (net.EndsLayer(i)) in = out;
        }
      }
    });
    net.ForEachWeight(dw, weight_bytes, [&](int64_t i, auto part, Weights& w, int64_t first) {
      Numbers& total = w.*part;
      for (const auto& of_core : sums) {
        std::transform(total.begin(), total.end(), (of_core[i].*part).begin(), total.begin(),
                       std::plus());
      }
      WriteNumbers(dw, rnn->format(), first, total.size(), total.data());
    });
  });
}
