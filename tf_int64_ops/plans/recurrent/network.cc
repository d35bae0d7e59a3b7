#include "plans/recurrent/network.h"

#include "kernels/indexed.h"
#include "plans/core/parts.h"
#include "plans/core/totals.h"
#include "plans/core/views.h"

namespace tf_int64::plans::rnn {
namespace {

constexpr int kStateBatchAxis = 1;

// Puts signals among a stock kernel's inputs. Without `time_major` it wants a state's first two
// sizes swapped, though it reads the same memory.
void PutSignals(const Call& call, const Signals& signals, int first,
                std::vector<Argument>& inputs) {
  for (size_t i = 0; i < signals.size(); ++i) {
    Tensor view = signals[i];
    if (i != kSequences && !call.flag("time_major")) std::swap(view.shape[0], view.shape[1]);
    inputs[first + i] = view;
  }
}

std::vector<Argument> StockInputs(const Call& call, int count, const Shape& lengths,
                                  const Signals& in) {
  std::vector<Argument> inputs;
  for (int i = 0; i < count; ++i) inputs.push_back(Own{i});
  PutSignals(call, in, kSequences, inputs);
  inputs[kLengths] = lengths;
  return inputs;
}

Tensors StockForward(Call& call, const Shape& lengths, const Signals& in, const Signals& out,
                     bool keeps_reserve) {
  return call.RunRelated("CudnnRNNV3", StockInputs(call, /*count=*/kResults, lengths, in), out,
                         {{"is_training", keeps_reserve}});
}

void StockBackward(Call& call, const Shape& lengths, const Signals& in, const Signals& of_out,
                   Signals of_in, const Tensor& of_weights) {
  const Tensors again = StockForward(call, lengths, in, {}, /*keeps_reserve=*/true);
  std::vector<Argument> inputs = StockInputs(call, call.input_count(), lengths, in);
  std::copy_n(again.begin(), kGradients - kResults, inputs.begin() + kResults);
  PutSignals(call, of_out, kGradients, inputs);
  constexpr int kReserveOutput = kCell + 1;
  inputs[kReserve] = again[kReserveOutput];
  of_in.resize(kWeights);
  of_in.push_back(of_weights);
  call.RunRelated("CudnnRNNBackpropV3", inputs, of_in);
}

// The signals from `first` on are converted.
Signals Converted(Call& call, Signals signals, size_t first, Type type) {
  for (size_t i = first; i < signals.size(); ++i) signals[i] = CastTo(call, signals[i], type);
  return signals;
}

// The time axis, in stretches that cuDNN takes. Each runs on the sequences that reach into it; the
// states of the others pass through unchanged.
//
// A stretch starts from the states that its neighbours leave: the earlier one for the forward
// direction, and the later one for the reverse. With one direction, a single sweep through time
// finds them all. With two, a layer needs both directions of the layer below. Sweeps then go up and
// down in turn, and each completes the layer that the one before began, so `layers + 1` are enough.
// The states' gradients spread in the same way, against the flow.
class Timeline {
 public:
  // Signals of one stretch, with only the sequences that reach into it.
  using Step = std::function<Signals(int64_t stretch, const Signals& in, bool is_final)>;

  Timeline(Call& call, const Shape& lengths, const Signals& in)
      : call_(call),
        time_axis_(call.flag("time_major") ? 0 : 1),
        directions_(call.string_attribute("direction") == "bidirectional" ? 2 : 1),
        layers_(in[kHidden].shape[0] / directions_),
        steps_(in[kSequences].shape[time_axis_]),
        longest_(LongestStretch(call)) {
    if (!is_cut()) return;
    for (int64_t length : lengths) {
      if (length < 0 || length > steps_) {
        throw InvalidArgument("a sequence's length is negative, or more than its steps");
      }
    }
    for (int64_t first = 0; first < steps_; first += longest_) {
      Stretch& stretch = stretches_.emplace_back();
      stretch.first = first;
      Shape rows;
      for (size_t row = 0; row < lengths.size(); ++row) {
        if (lengths[row] <= first) continue;
        rows.push_back(row);
        stretch.lengths.push_back(std::min(lengths[row] - first, longest_));
      }
      stretch.rows = Upload(call, Type::kInt64, rows);
    }
  }

  bool is_cut() const { return steps_ > longest_; }
  const Shape& lengths(int64_t stretch) const { return stretches_[stretch].lengths; }

  // Fills `out`, if its sequences have data, and else only its states. Returns the sequences with
  // the states from which each stretch starts.
  std::vector<Signals> Spread(const Signals& in, const Signals& out, bool against_the_flow,
                              const Step& step) {
    const int64_t count = stretches_.size();
    std::vector<Signals> starts(count);
    for (Signals& start : starts) start = WithCopiedStates(in);
    if (out[kSequences].data) FillWith(call_, out[kSequences], nullptr);
    const int64_t sweeps = directions_ == 1 ? 1 : layers_ + 1;
    for (int64_t sweep = 0; sweep < sweeps; ++sweep) {
      const bool ascends = (sweep % 2 == 0) != against_the_flow, is_final = sweep == sweeps - 1;
      for (int64_t done = 0; done < count; ++done) {
        const int64_t at = ascends ? done : count - 1 - done;
        Signals ends = WithCopiedStates(starts[at]);
        ends[kSequences] = is_final ? out[kSequences] : Tensor();
        if (!lengths(at).empty()) Put(at, step(at, Take(at, starts[at]), is_final), ends);
        for (int direction = 0; direction < directions_; ++direction) {
          const int64_t next = (direction == 0) != against_the_flow ? at + 1 : at - 1;
          HandOn(ends, direction, next >= 0 && next < count ? starts[next] : out);
        }
      }
    }
    return starts;
  }

  // The sequences come in the type of the states.
  Signals Take(int64_t at, const Signals& all) {
    Signals taken;
    for (size_t i = 0; i < all.size(); ++i) {
      const Tensor whole = i == kSequences ? Read(call_, all[i], WindowOf(at, all[i])) : all[i];
      Shape shape = whole.shape;
      shape[BatchAxis(i)] = lengths(at).size();
      taken.push_back(shape == whole.shape ? whole : call_.Temporary(whole.dtype, shape));
      if (shape == whole.shape) continue;
      Gather(call_.queue(), whole, stretches_[at].rows, RowsIn(at, whole, i), taken.back());
    }
    taken[kSequences] = CastTo(call_, taken[kSequences], all[kHidden].dtype);
    return taken;
  }

 private:
  struct Stretch {
    int64_t first;
    Tensor rows;    // The sequences that reach into it.
    Shape lengths;  // Their steps within it.
  };

  int BatchAxis(size_t signal) const {
    return signal == kSequences ? 1 - time_axis_ : kStateBatchAxis;
  }

  Window WindowOf(int64_t at, const Tensor& sequences) const {
    Window window{Shape(sequences.rank()), sequences.shape};
    window.origin[time_axis_] = stretches_[at].first;
    window.shape[time_axis_] = std::min(longest_, steps_ - stretches_[at].first);
    return window;
  }

  Lookup RowsIn(int64_t at, const Tensor& whole, size_t signal) const {
    const Shape sizes = Around(whole.shape, BatchAxis(signal));
    Lookup lookup;
    lookup.outer = sizes[around::kOuter];
    lookup.entries = lengths(at).size();
    lookup.bounds = {sizes[around::kAlong]};
    lookup.row = lookup.columns = sizes[around::kInner];
    return lookup;
  }

  // The reverse of Take, for those of `all` that have data.
  void Put(int64_t at, const Signals& taken, const Signals& all) {
    for (size_t i = 0; i < all.size(); ++i) {
      if (!all[i].data) continue;
      const Tensor whole = i == kSequences ? Read(call_, all[i], WindowOf(at, all[i])) : all[i];
      Scatter(call_.queue(), whole, stretches_[at].rows, RowsIn(at, whole, i),
              CastTo(call_, taken[i], whole.dtype), Combine::kAssign);
      if (i == kSequences) Write(call_, whole, all[i], WindowOf(at, all[i]).origin);
    }
  }

  Signals WithCopiedStates(Signals signals) {
    for (size_t i = kHidden; i < signals.size(); ++i) signals[i] = Clone(call_, signals[i]);
    return signals;
  }

  void HandOn(const Signals& from, int direction, const Signals& to) {
    for (size_t i = kHidden; i < from.size(); ++i) {
      const int64_t each = Product(from[i].shape, 1);
      const Shape shape = {layers_, directions_, each}, origin = {0, direction, 0};
      Copy(call_, from[i].View(0, shape), {origin, {layers_, 1, each}}, to[i].View(0, shape),
           origin);
    }
  }

  Call& call_;
  const int time_axis_;
  const int64_t directions_, layers_, steps_, longest_;
  std::vector<Stretch> stretches_;
};

// Unwritten signals like these, but for the last axis of the sequences.
Signals SignalsLike(Call& call, Signals signals, int64_t features, Type type) {
  signals[kSequences].shape.back() = features;
  for (Tensor& signal : signals) signal = call.Temporary(type, signal.shape);
  return signals;
}

std::vector<Signals> SpreadForward(Call& call, Timeline& timeline, const Signals& in,
                                   const Signals& out) {
  const auto step = [&](int64_t stretch, const Signals& part, bool /*is_final*/) {
    const Signals results =
        SignalsLike(call, part, out[kSequences].shape.back(), part[kSequences].dtype);
    StockForward(call, timeline.lengths(stretch), part, results, /*keeps_reserve=*/false);
    return results;
  };
  return timeline.Spread(in, out, /*against_the_flow=*/false, step);
}

void BackwardInStretches(Call& call, Timeline& timeline, const Signals& in, const Signals& of_out,
                         const Signals& of_in, const Tensor& of_weights) {
  const Type type = in[kHidden].dtype;
  Signals last_states = of_out;
  last_states[kSequences].data = nullptr;
  for (size_t i = kHidden; i < in.size(); ++i) last_states[i] = TemporaryLike(call, in[i]);
  const std::vector<Signals> starts = SpreadForward(call, timeline, in, last_states);

  Total total;
  const auto step = [&](int64_t stretch, const Signals& of_results, bool is_final) {
    const Signals part = timeline.Take(stretch, starts[stretch]);
    const Signals of_part = SignalsLike(call, part, part[kSequences].shape.back(), type);
    const Tensor term = call.Temporary(type, of_weights.shape);
    StockBackward(call, timeline.lengths(stretch), part, of_results, of_part, term);
    if (is_final) total.Add(call, term);
    return of_part;
  };
  timeline.Spread(of_out, of_in, /*against_the_flow=*/true, step);
  if (total.parts()) {
    total.Finish(call, of_weights);
  } else {
    FillWith(call, of_weights, nullptr);
  }
}

}  // namespace

int64_t LongestStretch(const Call& call) {
  const int64_t batch = call.dim(kSequences, IsTimeMajor(call) ? 1 : 0);
  const int64_t outputs = call.size(kHidden) / std::max<int64_t>(batch, 1);  // Of all layers.
  const int64_t widest = std::max<int64_t>({call.dim(kSequences, kFeatureAxis), outputs, 1});
  return std::clamp<int64_t>(std::min(kMaxPiece / kReserved, call.limit()) / widest, 1, kMaxSteps);
}

void Forward(Call& call, const Shape& lengths, const Signals& in, const Signals& out) {
  Timeline timeline(call, lengths, in);
  if (timeline.is_cut()) {
    SpreadForward(call, timeline, in, out);
  } else {
    StockForward(call, lengths, in, out, /*keeps_reserve=*/false);
  }
}

void Backward(Call& call, const Shape& lengths, const Signals& in, const Signals& of_out,
              const Signals& of_in, const Tensor& of_weights) {
  Timeline timeline(call, lengths, in);
  // The stock kernel of the gradient is wrong in bfloat16.
  const bool widens = timeline.is_cut() || of_weights.dtype == Type::kBfloat16;
  const Type type = widens ? PartialType(of_weights.dtype) : of_weights.dtype;
  // A long sequence is converted one stretch at a time.
  const size_t first = timeline.is_cut() ? kHidden : kSequences;
  const Signals wide_in = Converted(call, in, first, type),
                wide_of_out = Converted(call, of_out, first, type);
  Signals wide_of_in = of_in;
  for (size_t i = first; i < in.size(); ++i) {
    if (of_in[i].dtype != type) wide_of_in[i] = call.Temporary(type, of_in[i].shape);
  }
  if (timeline.is_cut()) {
    BackwardInStretches(call, timeline, wide_in, wide_of_out, wide_of_in, of_weights);
  } else {
    StockBackward(call, lengths, wide_in, wide_of_out, wide_of_in, of_weights);
  }
  for (size_t i = 0; i < of_in.size(); ++i) CastTo(call, wide_of_in[i], of_in[i].dtype, of_in[i]);
}

}  // namespace tf_int64::plans::rnn
