#include "cudnn_graph.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "convolution.h"
#include "cudnn_common.h"
#include "machine.h"
#include "memory.h"

namespace sim {
namespace {

// The names under which a convolution operation holds its parts.
struct Parts {
  Convolution::Pass pass;
  int x, filter, y, settings, alpha, beta;
};

const Parts* PartsOf(const Descriptor& operation) {
#define PARTS(pass, prefix, x, filter, y)                               \
  Parts {                                                               \
    Convolution::pass, CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##x, \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##filter,           \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##y,                \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_CONV_DESC,          \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_ALPHA,              \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_BETA                \
  }
  static const auto* all = new std::map<int, Parts>{
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, PARTS(kForward, FORWARD, X, W, Y)},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
       PARTS(kInputGradient, BWD_DATA, DX, W, DY)},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
       PARTS(kFilterGradient, BWD_FILTER, X, DW, DY)}};
#undef PARTS
  return all->count(operation.type) ? &all->at(operation.type) : nullptr;
}

Images LayoutOf(const Descriptor& tensor) {
  return {DnnFormat(tensor.Integer(CUDNN_ATTR_TENSOR_DATA_TYPE)),
          tensor.Integers(CUDNN_ATTR_TENSOR_DIMENSIONS),
          tensor.Integers(CUDNN_ATTR_TENSOR_STRIDES)};
}

int64_t IdOf(const Descriptor& tensor) { return tensor.Integer(CUDNN_ATTR_TENSOR_UNIQUE_ID); }

Images Bind(const Descriptor& tensor, const Descriptor& pack) {
  const auto& ids = pack.Integers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto found = std::find(ids.begin(), ids.end(), IdOf(tensor));
  Require(found != ids.end(), Refusal::kBadParameter, "a tensor without a pointer");
  const uint64_t address =
      pack.Integers(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).at(found - ids.begin());
  Require(address % tensor.Integer(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) == 0, Refusal::kBadParameter,
          "a pointer is misaligned for its descriptor");
  return LayoutOf(tensor).At(Pointer(address), "a tensor");
}

// The convolution without its pointers.
Convolution Describe(const Descriptor& operation, const Parts& parts) {
  const Descriptor& settings = operation.Child(parts.settings);
  if (settings.Integer(CUDNN_ATTR_CONVOLUTION_CONV_MODE) != CUDNN_CROSS_CORRELATION) {
    Unsupported("a convolution that is not a cross-correlation");
  }
  const auto extent = [&](int name, int64_t least) {
    const std::vector<int64_t>& values = settings.Integers(name);
    Require(values.size() <= 3 && *std::min_element(values.begin(), values.end()) >= least,
            Refusal::kBadParameter, "a stride or dilation below 1, or negative padding");
    return MakeExtent(values.data(), values.size(), least);
  };
  Convolution c{parts.pass,
                LayoutOf(operation.Child(parts.x)),
                LayoutOf(operation.Child(parts.filter)),
                LayoutOf(operation.Child(parts.y)),
                {},
                operation.Real(parts.alpha, 1),
                operation.Real(parts.beta, 0)};
  c.window = {c.filter.extent, extent(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 1),
              extent(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 0),
              extent(CUDNN_ATTR_CONVOLUTION_DILATIONS, 1)};
  const Extent after = extent(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 0);
  Require(c.x.batch == c.y.batch && c.y.channels == c.filter.batch &&
              c.x.channels % c.filter.channels == 0 &&
              c.y.channels % (c.x.channels / c.filter.channels) == 0 &&
              c.window.OutputExtent(c.x.extent, after) == c.y.extent,
          Refusal::kBadParameter, "the shapes of a convolution don't match");
  return c;
}

// One pointwise operation on the running result, and perhaps on a tensor of the variant pack.
class Pointwise {
 public:
  Pointwise(const Descriptor& operation, const Descriptor& result, const Descriptor& pack) {
    const Descriptor& settings = operation.Child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    mode_ = settings.Integer(CUDNN_ATTR_POINTWISE_MODE);
    alpha_ = operation.Real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1);
    other_alpha_ = operation.Real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1);
    low_ = settings.Real(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, 0);
    high_ = settings.Real(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, INFINITY);
    slope_ = settings.Real(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0);
    elu_ = settings.Real(CUDNN_ATTR_POINTWISE_ELU_ALPHA, 1);
    if (IdOf(operation.Child(CUDNN_ATTR_OPERATION_POINTWISE_XDESC)) != IdOf(result)) {
      Unsupported("a cuDNN graph that is not a chain");
    }
    if (mode_ == CUDNN_POINTWISE_ADD && other_alpha_ != 0) {
      other_ = Bind(operation.Child(CUDNN_ATTR_OPERATION_POINTWISE_BDESC), pack);
    }
  }

  void Apply(int64_t sample, std::vector<double>& values) const {
    std::vector<double> other(1);  // A whole sample, or a bias that repeats at every pixel.
    if (other_.data) other_.Read(sample % other_.batch, other);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = Evaluate(alpha_ * values[i], other_alpha_ * other[i % other.size()]);
    }
  }

 private:
  double Evaluate(double x, double other) const {
    if (mode_ == CUDNN_POINTWISE_ADD) return x + other;
    if (mode_ == CUDNN_POINTWISE_IDENTITY) return x;
    if (mode_ == CUDNN_POINTWISE_RELU_FWD)
      return x < low_ ? low_ + slope_ * (x - low_) : std::min(x, high_);
    if (mode_ == CUDNN_POINTWISE_ELU_FWD) return x < 0 ? elu_ * std::expm1(x) : x;
    Unsupported(Cat("the cuDNN pointwise mode ", mode_));
  }

  int64_t mode_;
  double alpha_, other_alpha_, low_, high_, slope_, elu_;
  Images other_;
};

const auto& OperationsOf(const Descriptor& graph) {
  if (!PartsOf(graph.Child(CUDNN_ATTR_OPERATIONGRAPH_OPS))) {
    Unsupported("a cuDNN graph that does not start with a convolution");
  }
  return graph.children.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
}

Convolution ConvolutionOf(const Descriptor& graph) {
  const Descriptor& operation = *OperationsOf(graph).front();
  return Describe(operation, *PartsOf(operation));
}

}  // namespace

const std::vector<int64_t>& Descriptor::Integers(int name) const {
  if (!integers.count(name))
    throw Refusal{Refusal::kBadParameter, Cat("attribute ", name, " is not set")};
  return integers.at(name);
}

const Descriptor& Descriptor::Child(int name) const {
  if (!children.count(name))
    throw Refusal{Refusal::kBadParameter, Cat("attribute ", name, " is not set")};
  return *children.at(name).at(0);
}

void Validate(const Descriptor& descriptor) {
  if (descriptor.type == CUDNN_BACKEND_TENSOR_DESCRIPTOR) LayoutOf(descriptor);
  if (const Parts* parts = PartsOf(descriptor)) Describe(descriptor, *parts);
}

bool HasEngines(const Descriptor& graph) {
  const Convolution c = ConvolutionOf(graph);
  const int64_t largest = std::max({c.x.size(), c.filter.size(), c.y.size()});
  const bool grouped = c.x.channels != c.filter.channels;
  const bool takes_large =
      CUDNN_MAJOR >= 9 && settings().cudnn_takes_large && !grouped && c.filter.size() <= INT32_MAX;
  if (largest <= INT32_MAX || takes_large) return true;
  return Refuse(false, "a convolution on a tensor of ", largest, " elements");
}

bool Is16Bit(const Descriptor& graph) { return SizeOf(ConvolutionOf(graph).x.format) == 2; }

void RecordGraph(const Descriptor& graph) {
  const Descriptor& operation = *OperationsOf(graph).front();
  const Descriptor& settings = operation.Child(PartsOf(operation)->settings);
  const auto& stride = settings.Integers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  const Convolution c = ConvolutionOf(graph);
  const int rank = stride.size();
  // Each pointwise operation is its mode, and then the dimensions of any tensor that it adds.
  std::vector<std::vector<int64_t>> epilogue;
  for (size_t i = 1; i < OperationsOf(graph).size(); ++i) {
    const Descriptor& pointwise = *OperationsOf(graph)[i];
    const Descriptor& how = pointwise.Child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    auto& entry = epilogue.emplace_back(1, how.Integer(CUDNN_ATTR_POINTWISE_MODE));
    if (entry[0] != CUDNN_POINTWISE_ADD) continue;
    const Images added = LayoutOf(pointwise.Child(CUDNN_ATTR_OPERATION_POINTWISE_BDESC));
    for (int64_t size : added.Dims(rank)) entry.push_back(size);
  }
  constexpr const char* kSteps[] = {"forward", "input", "filter"};
  RecordStep("convolve", {{"dims", c.x.Dims(rank)},
                          {"filters", c.filter.Dims(rank)},
                          {"results", c.y.Dims(rank)},
                          {"dtype", DnnType(c.x.format)},
                          {"channels_last",
                           c.x.ChannelsLast() && c.filter.ChannelsLast() && c.y.ChannelsLast()},
                          {"stride", stride},
                          {"dilation", settings.Integers(CUDNN_ATTR_CONVOLUTION_DILATIONS)},
                          {"before", settings.Integers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS)},
                          {"after", settings.Integers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS)},
                          {"step", kSteps[c.pass]},
                          {"epilogue", epilogue}});
}

void RunGraph(const Descriptor& graph, const Descriptor& pack, bool tensor_cores) {
  const auto& operations = OperationsOf(graph);
  const Descriptor& first = *operations.front();
  const Parts& parts = *PartsOf(first);
  Convolution c = Describe(first, parts);
  const Descriptor* y = &first.Child(parts.y);
  std::vector<Pointwise> chain;
  for (size_t i = 1; i < operations.size(); ++i) {
    if (c.pass != Convolution::kForward ||
        operations[i]->type != CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR) {
      Unsupported("a cuDNN graph other than a convolution with pointwise operations");
    }
    chain.emplace_back(*operations[i], *y, pack);
    y = &operations[i]->Child(CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
  }
  c.x = Bind(first.Child(parts.x), pack);
  c.filter = Bind(first.Child(parts.filter), pack);
  c.y = Bind(*y, pack);
  if (!chain.empty()) {
    c.epilogue = [&chain, scale = std::exchange(c.alpha, 1)](int64_t n,
                                                             std::vector<double>& values) {
      for (double& value : values) value *= scale;
      for (const Pointwise& step : chain) step.Apply(n, values);
    };
  }
  for (Images* tensor : {&c.x, &c.filter, &c.y}) {
    if (tensor_cores && tensor->format == Format::kF32) tensor->format = Format::kTf32;
  }
  Compute(c);
}

}  // namespace sim
