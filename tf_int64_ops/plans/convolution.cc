// Rows and Accumulate for convolution: cuDNN gets a part of the batch at a time.
#include "kernels/sum.h"
#include "plans/plans.h"

namespace tf_int64::plans {
namespace {

// Smaller than other pieces: cuDNN's workspace, the autotuner's buffers and a change of layout all
// grow with the piece, and this many elements still fill a device.
constexpr int64_t kMaxConvolutionPiece = int64_t{1} << 28;

// The runs of samples to cut `shapes` into, or nothing if a single sample is too large.
std::optional<std::vector<Box>> CutBatch(Call& call, const std::vector<Shape>& shapes,
                                         const Shape& filter) {
  int64_t sample = 1;
  for (const Shape& shape : shapes) {
    if (shape.size() != filter.size() || Product(shape) == 0) return std::nullopt;
    if (shape[0] != shapes[0][0]) throw InvalidArgument("the batch sizes of a convolution differ");
    sample = std::max(sample, Product(shape, 1));
  }
  if (std::max(sample, Product(filter)) > kSafeLimit) return std::nullopt;
  const int64_t samples = std::min(call.queue().piece(), kMaxConvolutionPiece) / sample;
  std::vector<Box> runs;
  ForEachBox({shapes[0][0]}, std::max<int64_t>(samples, 1),
             [&](const Box& run) { runs.push_back(run); });
  return runs;
}

Tensor Samples(const Tensor& tensor, const Box& run) {
  Shape shape = tensor.shape;
  shape[0] = run.shape[0];
  return tensor.View(run.first * Product(shape, 1), shape);
}

}  // namespace

// The inputs are the images, the filter and, if fused, a bias and perhaps images to add.
bool Convolution(Call& call) {
  std::vector<int> batched;
  std::vector<Shape> shapes = {call.output_shape()};
  for (int i = 0; i < call.input_count(); ++i) {
    if (i == 1 || call.rank(i) != call.rank(0)) continue;
    batched.push_back(i);
    shapes.push_back(call.input(i).shape);
  }
  const auto runs = CutBatch(call, shapes, call.input(1).shape);
  if (!runs) return false;
  const Tensor out = call.AllocateOutput();
  for (const Box& run : *runs) {
    std::vector<std::pair<int, Argument>> parts;
    for (int i : batched) parts.emplace_back(i, Samples(call.input(i), run));
    call.RunStock(parts, Samples(out, run));
  }
  return true;
}

// The inputs are the images' shape, the filter and the output's gradient.
bool ConvolutionInputGradient(Call& call) {
  const Tensor gradient = call.input(2);
  const auto runs = CutBatch(call, {call.output_shape(), gradient.shape}, call.input(1).shape);
  if (!runs) return false;
  const Tensor out = call.AllocateOutput();
  for (const Box& run : *runs) {
    const Tensor part = Samples(out, run);
    call.RunStock({{0, part.shape}, {2, Samples(gradient, run)}}, part);
  }
  return true;
}

// The inputs are the images, the filter's shape and the output's gradient.
bool ConvolutionFilterGradient(Call& call) {
  const Tensor images = call.input(0), gradient = call.input(2);
  const auto runs = CutBatch(call, {images.shape, gradient.shape}, call.output_shape());
  if (!runs || !images.real) return false;
  const Tensor out = call.AllocateOutput();
  Tensor partial = out.View(0, {static_cast<int64_t>(runs->size()), out.size()});
  partial.data = call.queue().Scratch(partial.bytes());
  for (size_t i = 0; i < runs->size(); ++i) {
    call.RunStock({{0, Samples(images, (*runs)[i])}, {2, Samples(gradient, (*runs)[i])}},
                  partial.View(i * out.size(), out.shape));
  }
  Sum(call.queue(), partial, {true, false}, out);
  return true;
}

// Explicit padding can make the output larger still. The guard then stops its allocation, and the
// plan runs after all.
double ConvolutionBound(const CallSizes& call) {
  const int rank = call.rank(1);
  if (rank < 2 || call.size(1) == 0) return 0;
  return static_cast<double>(call.size(0)) * call.dim(1, rank - 1) / call.dim(1, rank - 2);
}

}  // namespace tf_int64::plans
