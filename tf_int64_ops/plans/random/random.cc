// Random: the stock generator fills one piece at a time. A stateful one moves on by itself. A
// stateless one is given the counter that Philox would have at the piece's first element.

#include "plans/core/cut.h"
#include "plans/core/rows.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

// Every generator but those with a variable starts with the shape.
namespace generator {
enum Input { kShape };
}

namespace with_variable {
enum Input { kResource, kAlgorithm, kShape };
}

namespace with_seed {
enum Input { kShape, kSeed, kParameters };
}

namespace with_key {
enum Input { kShape, kKey, kCounter, kAlgorithm, kParameters };
}

namespace truncated_normal {
enum Input { kShape, kMeans, kStdevs, kMinvals, kMaxvals };
}

// Only the stateless op has the seed.
namespace multinomial {
enum Input { kLogits, kNumSamples, kSeed };
}

constexpr int64_t kPhilox = 1;  // The value of `alg`.
// A distribution that may reject samples reserves this many 32-bit words for each element.
constexpr int64_t kReservedWords = 256, kWordsPerStep = 4;

class Stream {
 public:
  static Stream Given(Call& call) {
    using namespace with_key;
    if (call.size(kCounter) < 2) throw InvalidArgument("Philox's counter must have 2 elements");
    return {call, call.input(kKey), Download<uint64_t>(call, call.input(kCounter)),
            Own{kAlgorithm}};
  }
  static Stream Seeded(Call& call, int seed) {
    enum { kKeyOutput, kCounterOutput };
    const Tensors on_host = call.Run("StatelessRandomGetKeyCounter", {Own{seed}});
    const auto words = [&](int i) {
      const auto* first = reinterpret_cast<const uint64_t*>(on_host[i].data);
      return std::vector<uint64_t>(first, first + on_host[i].size());
    };
    return {call, Upload(call, Type::kUint64, words(kKeyOutput)), words(kCounterOutput), kPhilox};
  }

  // The first four arguments of a generator that starts `steps` into the stream.
  std::vector<Argument> Arguments(const Shape& shape, uint64_t steps) const {
    // The counter has 128 bits. Its low half has wrapped if it ends up below what was added.
    const uint64_t low = counter_[0] + steps, high = counter_[1] + (low < steps);
    return {shape, key_, Upload(call_, Type::kUint64, std::vector{low, high}), algorithm_};
  }

 private:
  Stream(Call& call, Tensor key, std::vector<uint64_t> counter, Argument algorithm)
      : call_(call), key_(key), counter_(counter), algorithm_(algorithm) {}

  Call& call_;
  const Tensor key_;
  const std::vector<uint64_t> counter_;
  const Argument algorithm_;
};

template <class Visit>
void ForEachRun(Call& call, const Tensor& out, Visit visit) {
  // A run starts on a step of the generator.
  ForEachBox({out.size()}, std::max(call.queue().piece(), kAlignment),
             [&](const Box& box) { visit(box, out.View(box.first, box.shape)); });
}

// Moves the generator of ParameterizedTruncatedNormal on, and gives a seed made of its numbers.
int64_t DrawSeed(Call& call) {
  constexpr int64_t kSamples = 16;  // At least 64 random bits, in any type.
  Replaced arguments = {{truncated_normal::kShape, Shape{kSamples}}};
  constexpr float kMean = 0, kStdev = 1, kMinval = -2, kMaxval = 2;
  for (float value : {kMean, kStdev, kMinval, kMaxval}) {
    const Tensor parameter = Scalar(call, Type::kFloat32, value);
    arguments.emplace_back(arguments.size(), CastTo(call, parameter, call.output_type()));
  }
  const std::vector<char> bytes = Download<char>(call, call.RunStock(arguments, {})[0]);
  return std::hash<std::string_view>()({bytes.data(), bytes.size()});
}

bool IsSeeded(const Call& call) { return call.has_attribute("Tseed"); }

Stream StreamOf(Call& call) {
  return IsSeeded(call) ? Stream::Seeded(call, with_seed::kSeed) : Stream::Given(call);
}

// The kernel of a generator with a state variable counts its threads to know which one moves the
// state on. The host resets that counter outside the stream, so two launches may never be under way
// at once: the state would stay, and the next piece would repeat the last.
void Stateful(Call& call, int shape_input) {
  const bool has_variable = shape_input > generator::kShape;
  if (has_variable) call.queue().Wait();
  ForEachRun(call, call.AllocateOutput(), [&](const Box& box, const Tensor& part) {
    call.RunStock({{shape_input, box.shape}}, {part});
    if (has_variable) call.queue().Wait();
  });
}

// `op` is the version that takes a key and a counter. Each step of Philox gives 4 words, and each
// element takes a fixed number of them, so element i starts i * words / 4 steps into the stream.
// That is a whole number at the start of a run.
void Stateless(Call& call, const char* op, bool rejects) {
  const Stream stream = StreamOf(call);
  const Tensor out = call.AllocateOutput();
  const int64_t words = rejects ? kReservedWords : DivideUp(out.element_bytes, sizeof(uint32_t));
  ForEachRun(call, out, [&](const Box& box, const Tensor& part) {
    std::vector<Argument> arguments =
        stream.Arguments(box.shape, box.first * words / kWordsPerStep);
    const int first_parameter =
        IsSeeded(call) ? int{with_seed::kParameters} : int{with_key::kParameters};
    for (int i = first_parameter; i < call.input_count(); ++i) {
      arguments.push_back(Own{i});
    }
    call.Run(op, arguments, {part}, {{"dtype", out.dtype}});
  });
}

// The output is [samples, alphas], but the kernel goes through all samples of one alpha first.
void Gamma(Call& call) {
  constexpr int64_t kStepsPerElement = 256;  // What the kernel reserves for its rejections.
  const Stream stream = StreamOf(call);
  const Tensor given = call.input(call.input_count() - 1), alphas = given.Flat();
  const Tensor whole = call.AllocateOutput();
  if (given.rank() > whole.rank() ||
      !std::equal(given.shape.rbegin(), given.shape.rend(), whole.shape.rbegin())) {
    throw InvalidArgument("shape must end with the shape of alpha");
  }
  if (whole.size() == 0) return;
  const Tensor out = whole.View(0, {whole.size() / alphas.size(), alphas.size()});
  enum { kAlphas, kSamples };  // The axes in the kernel's order.
  ForEachBox({out.shape[1], out.shape[0]}, call.queue().piece(), [&](const Box& box) {
    const Window window{{box.origin[kSamples], box.origin[kAlphas]},
                        {box.shape[kSamples], box.shape[kAlphas]}};
    std::vector<Argument> arguments = stream.Arguments(window.shape, box.first * kStepsPerElement);
    arguments.push_back(alphas.View(box.origin[kAlphas], {box.shape[kAlphas]}));
    const Tensor part = ViewOrTemporary(call, out, window);
    Write(call, Apply(call, "StatelessRandomGammaV3", arguments, part), out, window.origin);
  });
}

// Each parameter is a scalar, or has a value for each position along the first axis. The kernel
// uses more of its stream than it moves its generator on by, so each piece gets a stream of its
// own. Here and below, s labels a row's samples.
void TruncatedNormalByRow(Call& call) {
  using namespace truncated_normal;
  const Tensor out = call.AllocateOutput();
  Cut cut(call);
  cut.Out(out.View(0, {out.shape.at(0), Product(out.shape, 1)}), "rs");
  for (int i = kMeans; i <= kMaxvals; ++i) cut.In(i, call.rank(i) ? "r" : "");
  const int64_t seed = DrawSeed(call);
  int64_t pieces = 0;
  cut.Run([&](Piece& piece) {
    piece.inputs.emplace_back(kShape, piece.outputs[0].shape);
    call.RunStock(piece.inputs, piece.outputs, {{"seed", seed}, {"seed2", ++pieces}});
  });
}

// The kernel keeps float32 noise and a score for each class of each sample.
void Categorical(Call& call) {
  using namespace multinomial;
  constexpr int64_t kReservedPerSample = 1024;
  const Tensor out = call.AllocateOutput();
  Cut cut(call, /*spread=*/OneColumnBound(call) ? kThreadsPerRow : 4);
  cut.In(kLogits, "r.").Out(out, "rs");
  cut.Hidden({out.shape[0], out.shape[1], call.dim(kLogits, 1)}, "rs.");
  cut.Run([&](Piece& piece) {
    piece.inputs.emplace_back(kNumSamples, piece.size('s'));
    call.RunStock(piece.inputs, piece.outputs);
    // The kernel uses a random number for each class, but moves its generator on by a fixed count
    // for each sample. Samples of one class move it past the rest, or the next piece would repeat.
    const int64_t classes = call.dim(kLogits, 1), samples = piece.size('r') * piece.size('s');
    if (classes <= kReservedPerSample) return;
    call.RunStock({{kLogits, call.input(kLogits).View(0, {1, 1})},
                   {kNumSamples, DivideUp(samples * classes, kReservedPerSample)}},
                  {});
  });
}

// No seed starts a stream midway, so this takes the stock kernel's steps itself. By the Gumbel-max
// trick, it draws the class with the largest logit - log(-log(noise)). The noise has a word for
// each class of each sample, and a piece that starts within a step of Philox drops `lead` words.
void StatelessCategorical(Call& call) {
  using namespace multinomial;
  const Stream stream = Stream::Seeded(call, kSeed);
  const Tensor logits = call.input(kLogits), out = call.AllocateOutput();
  const int64_t classes = logits.shape[1];
  if (classes == 0 || classes > kSafeLimit - kWordsPerStep) throw Declined();
  constexpr int64_t kSpread = 8, kClassAxis = 2;
  const Tensor tiny = Scalar(call, Type::kFloat32, 2e-30f);  // The kernel adds it to avoid log(0).
  ForEachBox(out.shape, DivideUp(call.queue().piece(), kSpread * classes), [&](const Box& box) {
    const int64_t first = box.first * classes, lead = first % kWordsPerStep;
    const Shape shape = {box.shape[0], box.shape[1], classes};
    const Tensor noise = Apply(call, "StatelessRandomUniformV2",
                               stream.Arguments({lead + Product(shape)}, first / kWordsPerStep));
    Apply(call, "AddV2", {noise, tiny}, noise);
    for (const char* op : {"Log", "Neg", "Log"}) Apply(call, op, {noise}, noise);
    const Tensor rows = logits.View(box.origin[0] * classes, {shape[0], 1, classes});
    const Tensor scores =
        Apply(call, "Sub", {CastTo(call, rows, Type::kFloat32), noise.View(lead, shape)});
    call.Run("ArgMax", {scores, int64_t{kClassAxis}}, {out.View(box.first, box.shape)},
             {{"output_type", out.dtype}});
  });
}

double CategoricalBound(const CallSizes& call) {
  using namespace multinomial;
  return std::max<double>(call.size(kLogits), OneColumnBound(call)) * call.product(kNumSamples);
}

}  // namespace

void AddRandomRules(RuleTable& table) {
  // The plain distributions share one kernel, which writes out of bounds just under 2^31.
  table.For("RandomStandardNormal RandomUniform RandomUniformInt TruncatedNormal")
      .Plan("random", With(Stateful, generator::kShape))
      .OutputShapeIn<generator::kShape>()
      .FailsEarly();
  table
      .For(
          "StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniform "
          "StatefulUniformFullInt StatefulUniformInt")
      .Plan("random", With(Stateful, with_variable::kShape))
      .OutputShapeIn<with_variable::kShape>()
      .FailsEarly();

  const auto stateless = [&](std::string_view seeded, const char* keyed, bool rejects) {
    for (const std::string_view op : {seeded, std::string_view(keyed)}) {
      table.For(op)
          .Plan("random", With(Stateless, keyed, rejects))
          .OutputShapeIn<generator::kShape>()
          .FailsEarly();
    }
  };
  stateless("StatelessRandomNormal", "StatelessRandomNormalV2", /*rejects=*/false);
  stateless("StatelessRandomUniform", "StatelessRandomUniformV2", /*rejects=*/false);
  stateless("StatelessRandomUniformFullInt", "StatelessRandomUniformFullIntV2", /*rejects=*/false);
  stateless("StatelessRandomUniformInt", "StatelessRandomUniformIntV2", /*rejects=*/false);
  stateless("StatelessTruncatedNormal", "StatelessTruncatedNormalV2", /*rejects=*/true);

  table.For("StatelessRandomGammaV2 StatelessRandomGammaV3")
      .Plan("random", Gamma)
      .OutputShapeIn<generator::kShape>();
  table.For("ParameterizedTruncatedNormal")
      .Plan("random", TruncatedNormalByRow)
      .OutputShapeIn<generator::kShape>();
  table.For("Multinomial").Plan("random", Categorical).WorkBound(CategoricalBound);
  table.For("StatelessMultinomial")
      .Plan("random", StatelessCategorical)
      .WorkBound(CategoricalBound);
}

}  // namespace tf_int64::plans
