// The descriptors of cuDNN's recurrent networks.
#pragma once

#include "cudnn_common.h"
#include "recurrence.h"

struct cudnnDropoutStruct {
  float rate;
};

// TensorFlow describes only the weights of a recurrent network this way.
struct cudnnFilterStruct {
  cudnnDataType_t type;
  std::vector<int> dims;
};

// Each direction of each layer is a "pseudo-layer". The weights hold all their matrices, and then
// all their biases.
struct cudnnRNNStruct {
  cudnnRNNMode_t cell;
  cudnnDataType_t type;
  int64_t inputs, hidden, layers, directions;

  int64_t count() const { return layers * directions; }
  sim::Format format() const { return sim::DnnFormat(type); }
  sim::Recurrence at(int64_t index) const {
    return {cell, index < directions ? inputs : directions * hidden, hidden,
            index % directions > 0};
  }

  // Where each starts among the weights. Those of `count()` are their ends.
  int64_t MatricesAt(int64_t index) const {
    return index ? MatricesAt(index - 1) + at(0).width() * (at(index - 1).inputs + hidden) : 0;
  }
  int64_t BiasesAt(int64_t index) const { return MatricesAt(count()) + index * 2 * at(0).width(); }
};

struct cudnnRNNDataStruct {
  sim::Format format;
  bool batch_major, fills;
  int64_t steps, batch, width;
  std::vector<int> lengths;

  int64_t At(int64_t sample, int64_t step) const {
    return (batch_major ? sample * steps + step : step * batch + sample) * width;
  }
};

namespace sim {

// Where a pseudo-layer's steps for one sample start in the reserve.
inline int64_t KeptAt(const cudnnRNNStruct& rnn, const cudnnRNNDataStruct& x, int64_t index,
                      int64_t sample) {
  return (index * x.batch + sample) * x.steps * Recurrence::kKept * rnn.hidden;
}

// Upper bounds of what cuDNN asks for, in bytes.
size_t RnnWorkspaceBytes(const cudnnRNNStruct& rnn, const cudnnRNNDataStruct& x, bool trains);
size_t RnnReserveBytes(const cudnnRNNStruct& rnn, const cudnnRNNDataStruct& x);

}  // namespace sim
