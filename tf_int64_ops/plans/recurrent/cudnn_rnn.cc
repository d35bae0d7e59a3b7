// Rows for cuDNN's recurrent networks: the stock kernel gets a part of the batch at a time.
//
// The forward op keeps no reserve, which would be several times its output. The gradient op takes
// an empty reserve as the sign to run each piece forward again.
#include "plans/core/cut.h"
#include "plans/core/rule.h"
#include "plans/recurrent/network.h"

namespace tf_int64::plans {
namespace rnn {
namespace {

// The reserve has at most this many elements besides those of the steps.
constexpr int64_t kReserveHeader = 128;
// The workspace has at most this many elements for each input and each output of a step, in the
// forward op and in the gradient op.
constexpr int64_t kForwardWorkspace = 7, kGradientWorkspace = 12;

// A call's sequences and states, cut along the batch.
class Batch {
 public:
  explicit Batch(Call& call)
      : cut(call),
        call_(call),
        signals_(call.string_attribute("rnn_mode") == "lstm" ? kCell + 1 : kHidden + 1),
        batch_axis_(IsTimeMajor(call) ? 1 : 0) {
    if (call.rank(kSequences) != 3 || call.rank(kHidden) != 3) throw Declined();
    size = call.dim(kSequences, batch_axis_);
    states_ = call.dim(kHidden, 1 - batch_axis_);
    const int64_t steps = call.dim(kSequences, 1 - batch_axis_);
    const int64_t units = call.dim(kHidden, kFeatureAxis);
    const int64_t directions = call.string_attribute("direction") == "bidirectional" ? 2 : 1;
    if (!steps) throw InvalidArgument("the sequences have no time steps");
    if (!call.dim(kSequences, kFeatureAxis) || !states_ || !units || !call.size(kWeights)) {
      throw InvalidArgument("the network has no inputs, layers, units or weights");
    }
    if (call.size(kWeights) > kSafeLimit) throw Declined();
    if (states_ % directions) throw InvalidArgument("each layer must have two states");
    // Dropout, which is between layers, would draw other numbers in the second forward run.
    if (size && states_ > directions && call.float_attribute("dropout") > 0) {
      if (steps <= kMaxSteps) throw Declined();
      throw TooLarge(
          "cuDNN takes at most 65,535 time steps, and a network with dropout between "
          "its layers can't be cut. Run each layer by itself.");
    }
    output_shape = call.input(kSequences).shape;
    output_shape[kFeatureAxis] = directions * units;
    const int64_t stretch = std::min(steps, LongestStretch(call));
    cut.Hidden({size, stretch * states_ * units * kReserved}, "n.").StepCutsFurther();
    InAll(kSequences);
    const bool is_forward = call.has_attribute("is_training");
    const int64_t workspace = stretch * (call.dim(kSequences, kFeatureAxis) + directions * units) *
                              (is_forward ? kForwardWorkspace : kGradientWorkspace);
    cut.AtMost('n', std::max<int64_t>(call.queue().piece() / workspace, 1));
  }

  // Sequences, and the states after them.
  void InAll(int first) {
    cut.In(first, labels());
    for (int i = first + kHidden; i < first + signals_; ++i) {
      cut.In(i, ByLayer(call_.input(i)), ".n.");
    }
  }
  // Without a cell, the third output is unused.
  void OutAll(const Shape& sequences) {
    cut.Out(Allocate(kSequences, sequences), labels());
    for (int i = kHidden; i < signals_; ++i) {
      cut.Out(ByLayer(Allocate(i, call_.input(i).shape)), ".n.");
    }
    if (signals_ == kCell) FillWith(call_, Allocate(kCell, {}), nullptr);
  }
  Tensor Allocate(int output, const Shape& shape) {
    call_.SetOutputShape(output, shape);
    return call_.AllocateOutput(output);
  }

  void AllocateResults() {
    OutAll(output_shape);
    for (int i = kCell + 1; i < call_.output_count(); ++i) Allocate(i, {0});
  }
  // Returns the weights' gradient.
  Tensor AllocateGradients() {
    OutAll(call_.input(kSequences).shape);
    return Allocate(kWeights, call_.input(kWeights).shape);
  }

  // A piece's part of what `InAll(first)` gave.
  Signals Inputs(Piece& piece, int first) const {
    Signals signals;
    for (int i = 0; i < signals_; ++i) signals.push_back(piece.input(first + i));
    return signals;
  }
  Signals Outputs(const Piece& piece) const {
    return {piece.outputs.begin(), piece.outputs.begin() + signals_};
  }

  Cut cut;
  int64_t size;
  Shape output_shape;

 private:
  const char* labels() const { return batch_axis_ ? ".n." : "n.."; }

  // Whatever its shape, a state's memory has the layers outermost.
  Tensor ByLayer(const Tensor& state) const {
    if (state.rank() != 3 || state.shape[batch_axis_] != size ||
        state.shape[1 - batch_axis_] != states_) {
      throw InvalidArgument("the states do not fit the sequences");
    }
    return state.View(0, {states_, size, state.shape[kFeatureAxis]});
  }

  Call& call_;
  const int signals_, batch_axis_;
  int64_t states_;
};

Shape AllLengths(const Call& call, const Batch& batch) {
  if (call.size(kLengths) != batch.size) {
    throw InvalidArgument("sequence_lengths must have a value for each sequence");
  }
  return call.integers(kLengths);
}

Shape LengthsIn(const Piece& piece, const Shape& all) {
  const auto first = all.begin() + piece.origin('n');
  return {first, first + piece.size('n')};
}

void Recur(Call& call) {
  Batch batch(call);
  const Shape lengths = AllLengths(call, batch);
  batch.AllocateResults();
  if (!batch.size) return;
  batch.cut.Run([&](Piece& piece) {
    Forward(call, LengthsIn(piece, lengths), batch.Inputs(piece, kSequences), piece.outputs);
  });
}

void RecurBackward(Call& call) {
  Batch batch(call);
  const Shape lengths = AllLengths(call, batch);
  if (call.input(kGradients).shape != batch.output_shape) {
    throw InvalidArgument("output_backprop does not have the output's shape");
  }
  batch.InAll(kGradients);
  const Tensor of_weights = batch.AllocateGradients();
  if (!batch.size) return FillWith(call, of_weights, nullptr);
  batch.cut.Out(of_weights.Flat(), ".").Run([&](Piece& piece) {
    Backward(call, LengthsIn(piece, lengths), batch.Inputs(piece, kSequences),
             batch.Inputs(piece, kGradients), batch.Outputs(piece), piece.outputs.back());
  });
}

void EmptyOlderRecurrence(Call& call) {
  Batch batch(call);
  if (batch.size) throw Declined();
  if (call.has_attribute("is_training")) return batch.AllocateResults();
  FillWith(call, batch.AllocateGradients(), nullptr);
}

int64_t StepsOf(const CallSizes& call) {
  if (call.rank(kSequences) != 3) return 0;
  const int time_axis = call.flag("time_major") ? 0 : 1;
  return call.dim(kSequences, time_axis);
}

bool HasTooManySteps(const CallSizes& call) { return StepsOf(call) > kMaxSteps; }

// The stock kernels compute these in float32, and so does the reserve hold them. The gradient's
// kernel does not pass the reserve on: it gives cuDNN unwritten memory, at any size.
bool IsBfloat16(const CallSizes& call) { return call.input_type(kSequences) == Type::kBfloat16; }

// The kernel would hide it if the guard stopped the allocation of its reserve.
double ReserveBound(const CallSizes& call) {
  if (!StepsOf(call) || !call.flag("is_training")) return 0;
  const double numbers = 1. * StepsOf(call) * call.size(kHidden) * kReserved + kReserveHeader;
  return IsBfloat16(call) ? 2 * numbers : numbers;
}

bool CannotUseReserve(const CallSizes& call) { return !call.size(kReserve) || IsBfloat16(call); }

// The float32 kernel gets the reserve's bytes as they are. From the second version of the op on,
// one more input follows the reserve.
void BackwardInFloat32(Call& call, int reserve_from_end) {
  const int place = call.input_count() - reserve_from_end;
  DeclineLargeInputs(call);
  if (!call.size(place)) throw Declined();
  Tensor reserve = call.input(place);
  reserve.dtype = Type::kFloat32;
  reserve.element_bytes = sizeof(float);
  reserve.shape = {call.size(place) / 2};
  const Tensors wide = call.RunStock({{place, reserve}}, {});
  for (int i = 0; i < call.output_count(); ++i) {
    call.SetOutputShape(i, wide[i].shape);
    CastTo(call, wide[i], Type::kBfloat16, call.AllocateOutput(i));
  }
}

}  // namespace
}  // namespace rnn

void AddCudnnRnnRules(RuleTable& table) {
  table.For("CudnnRNNV3")
      .Plan("rows", rnn::Recur)
      .WorkBound(rnn::ReserveBound)
      .Hazard(rnn::HasTooManySteps)
      .WhenEmpty(rnn::Recur, /*inputs=*/4);
  table.For("CudnnRNNBackpropV3")
      .Plan("rows", rnn::RecurBackward)
      .Hazard(rnn::CannotUseReserve, With(rnn::BackwardInFloat32, /*reserve_from_end=*/2));
  table.For("CudnnRNNBackpropV2")
      .Hazard(rnn::IsBfloat16, With(rnn::BackwardInFloat32, /*reserve_from_end=*/2));
  table.For("CudnnRNNBackprop")
      .Hazard(rnn::IsBfloat16, With(rnn::BackwardInFloat32, /*reserve_from_end=*/1));
  // A call in bfloat16 that is too large for the detour must not reach the stock kernel.
  table.For("CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3").FailsEarly();
  table.For("CudnnRNN CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNV2")
      .WhenEmpty(rnn::EmptyOlderRecurrence, /*inputs=*/4);
}

}  // namespace tf_int64::plans
