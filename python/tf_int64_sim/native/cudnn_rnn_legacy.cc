// The older calls for recurrent networks, which cuDNN 9 removed, on top of the newer ones.
// TensorFlow makes them for sequences of one length. They describe each step with a tensor, and the
// weights with a filter.
#include <algorithm>
#include <vector>

#include "cudnn_rnn.h"
#include "machine.h"

#if CUDNN_MAJOR < 9

using namespace sim;

namespace {

using Steps = const cudnnTensorDescriptor_t*;

// Fills `sequences` from a [batch, width, 1] tensor for each step.
cudnnStatus_t JoinSteps(int count, Steps steps, cudnnRNNDataStruct& sequences) {
  if (count < 1) return Refuse(CUDNN_STATUS_BAD_PARAM, "an RNN without steps");
  const Images& first = steps[0]->layout;
  for (int i = 1; i < count; ++i) {
    if (steps[i]->layout.batch != first.batch) Unsupported("packed sequences of several lengths");
  }
  const std::vector<int> lengths(first.batch, count);
  return cudnnSetRNNDataDescriptor(&sequences, DnnType(first.format),
                                   CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, count, first.batch,
                                   first.channels * first.pixels(), lengths.data(), nullptr);
}

size_t BytesOf(cudnnFilterDescriptor_t filter) {
  size_t bytes = SizeOf(DnnFormat(filter->type));
  for (const int extent : filter->dims) bytes *= extent;
  return bytes;
}

// Describes the matrix or the bias of one gate, and finds it among the weights.
cudnnStatus_t FindWeights(bool is_bias, cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, int index,
                          cudnnFilterDescriptor_t all, const void* weights, int part,
                          cudnnFilterDescriptor_t found, void** data) {
  cudnnTensorStruct tensors[2];
  void* addresses[2];
  if (const auto status = cudnnGetRNNWeightParams(handle, rnn, index, BytesOf(all), weights, part,
                                                  tensors, addresses, tensors + 1, addresses + 1)) {
    return status;
  }
  const Images& layout = tensors[is_bias].layout;
  *found = {rnn->type, {1, static_cast<int>(layout.channels), static_cast<int>(layout.pixels())}};
  *data = addresses[is_bias];
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t Forward(cudnnForwardMode_t mode, cudnnHandle_t handle, cudnnRNNDescriptor_t rnn,
                      int steps, Steps x_steps, const void* x, cudnnTensorDescriptor_t hs,
                      const void* hx, cudnnTensorDescriptor_t cs, const void* cx,
                      cudnnFilterDescriptor_t filter, const void* weights, Steps y_steps, void* y,
                      void* hy, void* cy, void* workspace, size_t workspace_bytes, void* reserve,
                      size_t reserve_bytes) {
  cudnnRNNDataStruct xs, ys;
  if (const auto status = JoinSteps(steps, x_steps, xs)) return status;
  if (const auto status = JoinSteps(steps, y_steps, ys)) return status;
  return cudnnRNNForward(handle, rnn, mode, nullptr, &xs, x, &ys, y, hs, hx, hy, cs, cx, cy,
                         BytesOf(filter), weights, workspace_bytes, workspace, reserve_bytes,
                         reserve);
}

}  // namespace

// ---- Descriptors and sizes

SIM_API cudnnStatus_t cudnnGetRNNDescriptor_v6(cudnnHandle_t, cudnnRNNDescriptor_t rnn, int* hidden,
                                               int* layers, cudnnDropoutDescriptor_t*,
                                               cudnnRNNInputMode_t*,
                                               cudnnDirectionMode_t* directions,
                                               cudnnRNNMode_t* cell, cudnnRNNAlgo_t*,
                                               cudnnDataType_t*) {
  return cudnnGetRNNDescriptor_v8(rnn, nullptr, cell, nullptr, directions, nullptr, nullptr,
                                  nullptr, nullptr, nullptr, hidden, nullptr, layers, nullptr,
                                  nullptr);
}

// A projection as wide as the state is none.
SIM_API cudnnStatus_t cudnnGetRNNProjectionLayers(cudnnHandle_t, cudnnRNNDescriptor_t rnn,
                                                  int* recurrent, int* output) {
  *recurrent = rnn->hidden;
  *output = 0;
  return CUDNN_STATUS_SUCCESS;
}

SIM_API cudnnStatus_t cudnnGetRNNParamsSize(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn,
                                            cudnnTensorDescriptor_t, size_t* bytes,
                                            cudnnDataType_t) {
  return cudnnGetRNNWeightSpaceSize(handle, rnn, bytes);
}

SIM_API cudnnStatus_t cudnnGetRNNLinLayerMatrixParams(cudnnHandle_t handle,
                                                      cudnnRNNDescriptor_t rnn, int index,
                                                      cudnnTensorDescriptor_t,
                                                      cudnnFilterDescriptor_t all,
                                                      const void* weights, int part,
                                                      cudnnFilterDescriptor_t found, void** data) {
  return FindWeights(/*is_bias=*/false, handle, rnn, index, all, weights, part, found, data);
}

SIM_API cudnnStatus_t cudnnGetRNNLinLayerBiasParams(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn,
                                                    int index, cudnnTensorDescriptor_t,
                                                    cudnnFilterDescriptor_t all,
                                                    const void* weights, int part,
                                                    cudnnFilterDescriptor_t found, void** data) {
  return FindWeights(/*is_bias=*/true, handle, rnn, index, all, weights, part, found, data);
}

SIM_API cudnnStatus_t cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t filter, int wanted,
                                                 cudnnDataType_t* type, cudnnTensorFormat_t* format,
                                                 int* rank, int dims[]) {
  *type = filter->type;
  *format = CUDNN_TENSOR_NCHW;
  *rank = filter->dims.size();
  std::copy_n(filter->dims.begin(), std::min(wanted, *rank), dims);
  return CUDNN_STATUS_SUCCESS;
}

// The call does not say whether the network trains, so this is the size for training.
SIM_API cudnnStatus_t cudnnGetRNNWorkspaceSize(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn,
                                               int steps, Steps x_steps, size_t* bytes) {
  cudnnRNNDataStruct xs;
  if (const auto status = JoinSteps(steps, x_steps, xs)) return status;
  return cudnnGetRNNTempSpaceSizes(handle, rnn, CUDNN_FWD_MODE_TRAINING, &xs, bytes, nullptr);
}

SIM_API cudnnStatus_t cudnnGetRNNTrainingReserveSize(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn,
                                                     int steps, Steps x_steps, size_t* bytes) {
  cudnnRNNDataStruct xs;
  if (const auto status = JoinSteps(steps, x_steps, xs)) return status;
  return cudnnGetRNNTempSpaceSizes(handle, rnn, CUDNN_FWD_MODE_TRAINING, &xs, nullptr, bytes);
}

// ---- Calls that compute. A result has the shape of its input, whose descriptor is used for both.

SIM_API cudnnStatus_t cudnnRNNForwardInference(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn,
                                               int steps, Steps x_steps, const void* x,
                                               cudnnTensorDescriptor_t hs, const void* hx,
                                               cudnnTensorDescriptor_t cs, const void* cx,
                                               cudnnFilterDescriptor_t filter, const void* weights,
                                               Steps y_steps, void* y, cudnnTensorDescriptor_t,
                                               void* hy, cudnnTensorDescriptor_t, void* cy,
                                               void* workspace, size_t workspace_bytes) {
  return Forward(CUDNN_FWD_MODE_INFERENCE, handle, rnn, steps, x_steps, x, hs, hx, cs, cx, filter,
                 weights, y_steps, y, hy, cy, workspace, workspace_bytes, nullptr, 0);
}

SIM_API cudnnStatus_t cudnnRNNForwardTraining(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, int steps, Steps x_steps, const void* x,
    cudnnTensorDescriptor_t hs, const void* hx, cudnnTensorDescriptor_t cs, const void* cx,
    cudnnFilterDescriptor_t filter, const void* weights, Steps y_steps, void* y,
    cudnnTensorDescriptor_t, void* hy, cudnnTensorDescriptor_t, void* cy, void* workspace,
    size_t workspace_bytes, void* reserve, size_t reserve_bytes) {
  return Forward(CUDNN_FWD_MODE_TRAINING, handle, rnn, steps, x_steps, x, hs, hx, cs, cx, filter,
                 weights, y_steps, y, hy, cy, workspace, workspace_bytes, reserve, reserve_bytes);
}

SIM_API cudnnStatus_t cudnnRNNBackwardData(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, int steps, Steps y_steps, const void* y, Steps,
    const void* dy, cudnnTensorDescriptor_t, const void* dhy, cudnnTensorDescriptor_t,
    const void* dcy, cudnnFilterDescriptor_t filter, const void* weights,
    cudnnTensorDescriptor_t hs, const void* hx, cudnnTensorDescriptor_t cs, const void* cx,
    Steps x_steps, void* dx, cudnnTensorDescriptor_t, void* dhx, cudnnTensorDescriptor_t, void* dcx,
    void* workspace, size_t workspace_bytes, void* reserve, size_t reserve_bytes) {
  cudnnRNNDataStruct xs, ys;
  if (const auto status = JoinSteps(steps, x_steps, xs)) return status;
  if (const auto status = JoinSteps(steps, y_steps, ys)) return status;
  return cudnnRNNBackwardData_v8(handle, rnn, nullptr, &ys, y, dy, &xs, dx, hs, hx, dhy, dhx, cs,
                                 cx, dcy, dcx, BytesOf(filter), weights, workspace_bytes, workspace,
                                 reserve_bytes, reserve);
}

SIM_API cudnnStatus_t cudnnRNNBackwardWeights(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn,
                                              int steps, Steps x_steps, const void* x,
                                              cudnnTensorDescriptor_t hs, const void* hx,
                                              Steps y_steps, const void* y, const void* workspace,
                                              size_t workspace_bytes,
                                              cudnnFilterDescriptor_t filter, void* dw,
                                              const void* reserve, size_t reserve_bytes) {
  cudnnRNNDataStruct xs, ys;
  if (const auto status = JoinSteps(steps, x_steps, xs)) return status;
  if (const auto status = JoinSteps(steps, y_steps, ys)) return status;
  return cudnnRNNBackwardWeights_v8(
      handle, rnn, CUDNN_WGRAD_MODE_ADD, nullptr, &xs, x, hs, hx, &ys, y, BytesOf(filter), dw,
      workspace_bytes, const_cast<void*>(workspace), reserve_bytes, const_cast<void*>(reserve));
}

#endif
