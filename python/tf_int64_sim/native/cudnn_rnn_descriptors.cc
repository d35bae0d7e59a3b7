// What cuDNN takes as a recurrent network and as its sequences, and where it keeps the weights.
#include <algorithm>

#include "cudnn_rnn.h"
#include "machine.h"
#include "memory.h"

using namespace sim;

namespace {

constexpr int kMaxSteps = 65535;

}  // namespace

SIM_DESCRIPTOR(Dropout)
SIM_DESCRIPTOR(Filter)
SIM_DESCRIPTOR(RNN)
SIM_DESCRIPTOR(RNNData)

SIM_API cudnnStatus_t cudnnDropoutGetStatesSize(cudnnHandle_t, size_t* bytes) {
  *bytes = 256;
  return CUDNN_STATUS_SUCCESS;
}

SIM_API cudnnStatus_t cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t dropout, cudnnHandle_t,
                                                float rate, void*, size_t, unsigned long long) {
  dropout->rate = rate;
  return CUDNN_STATUS_SUCCESS;
}

SIM_API cudnnStatus_t cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t rnn, cudnnRNNAlgo_t,
                                               cudnnRNNMode_t cell, cudnnRNNBiasMode_t biases,
                                               cudnnDirectionMode_t directions,
                                               cudnnRNNInputMode_t input, cudnnDataType_t type,
                                               cudnnDataType_t, cudnnMathType_t, int32_t inputs,
                                               int32_t hidden, int32_t projected, int32_t layers,
                                               cudnnDropoutDescriptor_t dropout, uint32_t) {
  return DnnStatus(__func__, [&] {
    Require(inputs > 0 && hidden > 0 && layers > 0, Refusal::kBadParameter, "a size below 1");
    if (biases != CUDNN_RNN_DOUBLE_BIAS || input != CUDNN_LINEAR_INPUT || projected != hidden ||
        (layers > 1 && dropout && dropout->rate > 0)) {
      Unsupported("an RNN with a projection, dropout, fewer biases or no input weights");
    }
    *rnn = {cell, type, inputs, hidden, layers, directions == CUDNN_BIDIRECTIONAL ? 2 : 1};
  });
}

SIM_API cudnnStatus_t cudnnGetRNNDescriptor_v8(cudnnRNNDescriptor_t rnn, cudnnRNNAlgo_t*,
                                               cudnnRNNMode_t* cell, cudnnRNNBiasMode_t*,
                                               cudnnDirectionMode_t* directions,
                                               cudnnRNNInputMode_t*, cudnnDataType_t* type,
                                               cudnnDataType_t*, cudnnMathType_t*, int32_t* inputs,
                                               int32_t* hidden, int32_t* projected, int32_t* layers,
                                               cudnnDropoutDescriptor_t*, uint32_t*) {
  const auto give = [](auto* to, auto value) {
    if (to) *to = value;
  };
  give(cell, rnn->cell);
  give(type, rnn->type);
  give(layers, rnn->layers);
  give(directions, rnn->directions == 2 ? CUDNN_BIDIRECTIONAL : CUDNN_UNIDIRECTIONAL);
  give(inputs, rnn->inputs);
  give(hidden, rnn->hidden);
  give(projected, rnn->hidden);
  return CUDNN_STATUS_SUCCESS;
}

SIM_API cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t, cudnnRNNDescriptor_t rnn,
                                                 size_t* bytes) {
  return DnnStatus(__func__, [&] {
    const int64_t weights = rnn->BiasesAt(rnn->count());
    // cuDNN succeeds, with a size that has wrapped.
    Require(weights <= INT32_MAX, Refusal::kNotSupported, "more than 2^31 - 1 weights");
    *bytes = weights * SizeOf(rnn->format());
  });
}

// `part` counts the gates' input weights, and then their recurrent ones.
SIM_API cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t, cudnnRNNDescriptor_t rnn,
                                              int32_t index, size_t, const void* weights,
                                              int32_t part, cudnnTensorDescriptor_t matrix,
                                              void** matrix_data, cudnnTensorDescriptor_t bias,
                                              void** bias_data) {
  return DnnStatus(__func__, [&] {
    const int gates = GatesOf(rnn->cell);
    Require(index >= 0 && index < rnn->count() && part >= 0 && part < 2 * gates,
            Refusal::kBadParameter, "no such layer or gate");
    const int64_t n = rnn->hidden, inputs = rnn->at(index).inputs;
    const auto describe = [&](cudnnTensorDescriptor_t tensor, void** data, int64_t first,
                              int64_t columns) {
      if (tensor) tensor->layout = {rnn->format(), {1, n, columns}, {n * columns, columns, 1}};
      if (data) *data = Pointer(Address(weights) + first * SizeOf(rnn->format()));
    };
    const int64_t before = std::min(part, gates) * inputs + std::max(part - gates, 0) * n;
    describe(matrix, matrix_data, rnn->MatricesAt(index) + before * n, part < gates ? inputs : n);
    describe(bias, bias_data, rnn->BiasesAt(index) + part * n, 1);
  });
}

// TensorFlow asks only for the sizes of the weights' parts, which have three axes.
SIM_API cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, int wanted,
                                                 cudnnDataType_t* type, int* rank, int dims[],
                                                 int strides[]) {
  const Images& layout = tensor->layout;
  if (wanted < 3 || layout.pixels() != layout.extent[2]) Unsupported("reading this descriptor");
  *type = DnnType(layout.format);
  *rank = 3;
  dims[0] = layout.batch;
  dims[1] = layout.channels;
  dims[2] = layout.pixels();
  strides[0] = layout.sample_stride;
  strides[1] = layout.channel_stride;
  strides[2] = 1;
  return CUDNN_STATUS_SUCCESS;
}

SIM_API cudnnStatus_t cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t data, cudnnDataType_t type,
                                                cudnnRNNDataLayout_t layout, int steps, int batch,
                                                int width, const int lengths[], void* fill) {
  return DnnStatus(__func__, [&] {
    Require(steps > 0 && batch > 0 && width > 0, Refusal::kBadParameter, "a dimension below 1");
    Require(steps <= kMaxSteps, Refusal::kNotSupported, "more than 65,535 steps");
    Require(1. * steps * batch * width <= INT32_MAX, Refusal::kNotSupported,
            "more than 2^31 - 1 elements");
    const auto [shortest, longest] = std::minmax_element(lengths, lengths + batch);
    Require(*shortest >= 0 && *longest <= steps, Refusal::kBadParameter, "a length out of range");
    if (layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED && *shortest < steps) {
      Unsupported("packed sequences of several lengths");
    }
    const bool batch_major = layout == CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED;
    *data = {DnnFormat(type), batch_major, !!fill, steps, batch, width, {lengths, lengths + batch}};
  });
}

SIM_API cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t, cudnnRNNDescriptor_t rnn,
                                                cudnnForwardMode_t mode, cudnnRNNDataDescriptor_t x,
                                                size_t* workspace, size_t* reserve) {
  const bool trains = mode == CUDNN_FWD_MODE_TRAINING;
  if (workspace) *workspace = RnnWorkspaceBytes(*rnn, *x, trains);
  if (reserve) *reserve = trains ? RnnReserveBytes(*rnn, *x) : 0;
  return CUDNN_STATUS_SUCCESS;
}

SIM_API cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filter,
                                                 cudnnDataType_t type, cudnnTensorFormat_t,
                                                 int rank, const int dims[]) {
  return DnnStatus(__func__, [&] {
    Require(*std::min_element(dims, dims + rank) > 0, Refusal::kBadParameter,
            "a dimension below 1");
    *filter = {type, {dims, dims + rank}};
  });
}
