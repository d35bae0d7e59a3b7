// Pooling, with its gradients.

#include "plans/core/cut.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"
#include "plans/core/windows.h"

namespace tf_int64::plans {
namespace {

// The images, which an average's gradient does not get, come first in any pooling op.
namespace pool {
enum Input { kInput };
}

namespace avg_pool_grad {
enum Input { kOrigInputShape, kGrad };
}

// `kImages` is an input that has the batch and the channels.
template <int kImages>
bool ExceedsCudnn(const CallSizes& call) {
  const int rank = call.rank(kImages);
  if (rank < 4 || call.size(kImages) <= kMaxCudnnBatch) return false;
  const int64_t channels = call.dim(kImages, ChannelAxis(call, rank));
  return call.dim(kImages, nhwc::kBatch) > kMaxCudnnBatch || channels > kMaxCudnnChannels;
}

// Maxima of images whose channels come last have no such limits, unless they are asked for a
// deterministic gradient. The stock kernel puts a volume's channels first.
bool MaximaExceedCudnn(const CallSizes& call) {
  return ExceedsCudnn<pool::kInput>(call) &&
         (call.rank(pool::kInput) == 5 || ChannelsComeFirst(call) || call.deterministic());
}

// The indices count through one sample, or through the whole batch. The forward op gives them, and
// its gradients take them.
void PoolWithIndices(Call& call) {
  constexpr int kArgmaxInput = 2, kArgmaxOutput = 1;
  const int64_t sample =
      call.flag("include_batch_in_index") ? Product(call.input(pool::kInput).shape, 1) : 0;
  const bool forward = call.input_count() == 1;
  Cut cut(call, /*spread=*/4);
  for (int i = 0; i < call.input_count(); ++i) cut.In(i, "n...");
  for (int i = 0; i < call.output_count(); ++i) cut.Out(call.AllocateOutput(i), "n...");
  cut.Run([&](Piece& piece) {
    const int64_t before = piece.origin('n') * sample;
    const Tensor offset = before ? Scalar(call, Type::kInt64, before) : Tensor();
    if (before && !forward) {
      piece.input(kArgmaxInput) = Apply(call, "Sub", {piece.input(kArgmaxInput), offset});
    }
    call.RunStock(piece.inputs, piece.outputs);
    if (before && forward) {
      Apply(call, "AddV2", {piece.outputs[kArgmaxOutput], offset}, piece.outputs[kArgmaxOutput]);
    }
  });
}

void EmptyMaxPool(Call& call) {
  if (!Product(call.output_shape())) throw Declined();
  throw InvalidArgument("the images are empty, and only their padding is not");
}

}  // namespace

void AddPoolingRules(RuleTable& table) {
  constexpr Role kImages = Role::kImages, kResults = Role::kResults;
  constexpr Role kSizes = Role::kWindowSizes, kStrides = Role::kStrides;
  constexpr WindowLimits kOfCudnn{kMaxCudnnBatch, kMaxCudnnChannels};
  const auto cut = [&](std::string_view ops, const WindowedOp& op) {
    return table.For(ops).Plan("halo", With(CutWindows, op));
  };
  const auto cut_gradient = [&](std::string_view ops, const WindowedOp& op, int tensors) {
    return cut(ops, op).WhenEmpty(With(EmptyWindowsGradient, op), tensors);
  };

  cut("MaxPool MaxPool3D", {{kImages}, kResults, kOfCudnn});
  cut("MaxPoolV2", {{kImages, kSizes, kStrides}, kResults, kOfCudnn});
  cut_gradient("MaxPool3DGrad MaxPoolGrad", {{kImages, kResults, kResults}, kImages, kOfCudnn},
               /*tensors=*/3);
  cut_gradient("MaxPoolGradV2",
               {{kImages, kResults, kResults, kSizes, kStrides}, kImages, kOfCudnn}, /*tensors=*/3);
  table.For("MaxPool MaxPool3D MaxPool3DGrad MaxPoolGrad MaxPoolGradV2 MaxPoolV2")
      .Hazard(MaximaExceedCudnn);
  table.For("MaxPool").WhenEmpty(EmptyMaxPool);
  cut("MaxPool3DGradGrad MaxPoolGradGrad", {{kImages, kResults, kImages}, kResults});
  cut("MaxPoolGradGradV2", {{kImages, kResults, kImages, kSizes, kStrides}, kResults});
  table.For("MaxPoolGradGradWithArgmax MaxPoolGradWithArgmax MaxPoolWithArgmax")
      .Plan("rows", PoolWithIndices);

  cut("AvgPool AvgPool3D", {{kImages}, kResults, kOfCudnn}).Hazard(ExceedsCudnn<pool::kInput>);
  cut_gradient("AvgPool3DGrad AvgPoolGrad", {{Role::kImagesShape, kResults}, kImages, kOfCudnn},
               /*tensors=*/2)
      .Hazard(ExceedsCudnn<avg_pool_grad::kGrad>);
}

}  // namespace tf_int64::plans
