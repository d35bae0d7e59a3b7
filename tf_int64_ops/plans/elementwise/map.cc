// Map: each output element depends on the same element of the broadcast inputs, so the stock
// kernel runs on one box of the output at a time.

#include "kernels/range.h"
#include "plans/core/parts.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

namespace fill_op {
enum Input { kDims, kValue };
}

// Joins the neighbouring axes along which each input is either broadcast or not. `strides` has a
// row for each input.
Shape JoinAxes(const Shape& shape, std::vector<Shape>& strides) {
  Shape joined;
  std::vector<Shape> kept(strides.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool joins = !joined.empty();
    for (size_t i = 0; joins && i < strides.size(); ++i) {
      joins = kept[i].back() == strides[i][axis] * shape[axis];
    }
    if (!joins) joined.push_back(1);
    joined.back() *= shape[axis];
    for (size_t i = 0; i < strides.size(); ++i) {
      kept[i].resize(joined.size());
      kept[i].back() = strides[i][axis];
    }
  }
  strides = kept;
  return joined;
}

// The part of a broadcast input that `box` reads.
Tensor PartUnder(const Box& box, const Tensor& in, const Shape& strides) {
  if (in.size() == 1) return in.View(0, {});
  Shape shape = box.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] == 0) shape[axis] = 1;
  }
  return in.View(Dot(box.origin, strides) / in.element_bytes, shape);
}

void MapReusing(Call& call, int reusable_inputs) {
  std::vector<Tensor> inputs;
  std::vector<Shape> strides;
  for (int i = 0; i < call.input_count(); ++i) {
    inputs.push_back(call.input(i));
    const std::optional<Shape> broadcast = BroadcastStrides(inputs[i], call.output_shape());
    if (!broadcast) throw Declined();
    strides.push_back(*broadcast);
  }
  const Shape shape = JoinAxes(call.output_shape(), strides);
  std::vector<int> reusable(reusable_inputs);
  std::iota(reusable.begin(), reusable.end(), 0);
  const Tensor out = call.AllocateOutput(0, reusable);
  ForEachBox(shape, call.queue().piece(), [&](const Box& box) {
    Replaced parts;
    for (size_t i = 0; i < inputs.size(); ++i) {
      parts.emplace_back(i, PartUnder(box, inputs[i], strides[i]));
    }
    call.RunStock(parts, {out.View(box.first, box.shape)});
  });
}

void Map(Call& call) { MapReusing(call, call.input_count()); }

// For a kernel that takes several passes: it has overwritten the output before it reads its later
// inputs.
void MapInOrder(Call& call) { MapReusing(call, /*reusable_inputs=*/1); }

// The kernel pairs the elements of two inputs of any shapes.
void MapFlat(Call& call) {
  enum { kY, kDy };
  if (call.size(kY) != call.size(kDy)) throw InvalidArgument("the inputs differ in size");
  const Tensor y = call.input(kY), dy = call.input(kDy), out = call.AllocateOutput(0, {kY, kDy});
  ForEachBox({out.size()}, call.queue().piece(), [&](const Box& box) {
    call.RunStock({{kY, y.View(box.first, box.shape)}, {kDy, dy.View(box.first, box.shape)}},
                  {out.View(box.first, box.shape)});
  });
}

void Clip(Call& call) {
  enum { kInput, kMin, kMax };
  for (int bound : {kMin, kMax}) {
    if (call.rank(bound) && call.input(bound).shape != call.input(kInput).shape) {
      throw InvalidArgument("a bound is neither a scalar nor of the input's shape");
    }
  }
  Map(call);
}

// The first version of Select takes a vector condition to choose rows, not columns.
void Select(Call& call) {
  enum { kCondition, kThen, kElse };
  if (call.rank(kCondition) != 1 || call.rank(kThen) == 1) return Map(call);
  const Tensor out = call.AllocateOutput(0, {kThen, kElse});
  ForEachBox({out.shape[0], Product(out.shape, 1)}, call.queue().piece(), [&](const Box& box) {
    call.RunStock({{kCondition, call.input(kCondition).View(box.origin[0], {box.shape[0]})},
                   {kThen, call.input(kThen).View(box.first, box.shape)},
                   {kElse, call.input(kElse).View(box.first, box.shape)}},
                  {out.View(box.first, box.shape)});
  });
}

void BiasAdd(Call& call) {
  enum { kValue, kBias };
  const Tensor in = call.input(kValue), bias = call.input(kBias),
               out = call.AllocateOutput(0, {kValue});
  ForEachBox(AroundChannels(call), call.queue().piece(), [&](const Box& box) {
    call.RunStock({{kValue, in.View(box.first, box.shape)},
                   {kBias, bias.View(box.origin[around::kAlong], {box.shape[around::kAlong]})}},
                  {out.View(box.first, box.shape)});
  });
}

void BiasAddToMatrix(Call& call) {
  enum { kValue, kBias };
  const Shape shape = call.input(kValue).shape;
  if (call.input(kBias).shape != Shape{shape[nchw::kChannels]}) {
    throw InvalidArgument("the bias must be a vector with a value for each channel");
  }
  call.SetOutputShape(0, shape);
  BiasAdd(call);
}

void Fill(Call& call) {
  const Tensor out = call.AllocateOutput();
  ForEachBox({out.size()}, call.queue().piece(), [&](const Box& box) {
    call.RunStock({{fill_op::kDims, box.shape}}, {out.View(box.first, box.shape)});
  });
}

// The output is the input itself, if no piece fails.
void Check(Call& call) {
  const Tensor in = call.input(0);
  ForEachBox({in.size()}, std::max(call.queue().piece(), kAlignment), [&](const Box& box) {
    const Tensor part = in.View(box.first, box.shape);
    call.RunStock({{0, part}}, {part});
  });
  call.AliasOutput(0, /*input=*/0, /*first=*/0);
}

void MakeRange(Call& call) {
  enum { kStart, kLimit, kDelta };
  const Type type = call.output_type();
  const bool has_kernel = (IsReal(type) && type != Type::kFloat16) || type == Type::kInt64;
  if (!has_kernel || !call.on_host(kStart)) throw Declined();
  Range(call.queue(), OnHost(call, kStart), OnHost(call, kDelta), call.AllocateOutput());
}

// The product of the inputs' sizes if that is small, and else that of the longest side on each
// axis.
double BroadcastBound(const CallSizes& call) {
  const int count = call.input_count();
  double size = 1;
  for (int i = 0; i < count; ++i) size *= call.size(i);
  if (size <= call.limit()) return size;  // Small calls pay for no more.
  size = 1;
  for (int from_end = 1;; ++from_end) {
    int64_t longest = 0;
    for (int i = 0; i < count; ++i) {
      const int axis = call.rank(i) - from_end;
      if (axis >= 0) longest = std::max(longest, call.dim(i, axis));
    }
    if (longest == 0) return size;
    size *= longest;
  }
}

// A variant, such as a tensor list or an optional, has no size. Eigen zeroes or adds each tensor in
// it, and counts in 64 bits.
bool HoldsVariants(const Inputs& inputs) { return inputs[0].element_bytes == 0; }

// An int32 result is in host memory, and the CPU fills it.
bool LikePasses(const Inputs& inputs) {
  return HoldsVariants(inputs) || inputs[0].dtype == Type::kInt32;
}

// The kernel for qint8 takes only fours. Its error should name the size of the call, not of a
// piece.
bool ReluRejects(const Inputs& inputs) {
  return inputs[0].dtype == Type::kOpaque && inputs[0].size() % 4;
}

}  // namespace

void AddMapRules(RuleTable& table) {
  table
      .For(
          "Abs Acos Acosh Angle Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e "
          "BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Cast Ceil "
          "ComplexAbs Conj Cos Cosh Dawsn Digamma Elu EluGrad Erf Erfc Erfinv Exp Expint Expm1 "
          "Floor FresnelCos FresnelSin Imag Inv Invert IsFinite IsInf IsNan LeakyRelu "
          "LeakyReluGrad Lgamma Log Log1p LogicalNot Ndtri Neg PopulationCount Real Reciprocal "
          "Relu6 Relu6Grad ReluGrad Rint Round Rsqrt Selu SeluGrad Sigmoid Sign Sin Sinh "
          "Softplus SoftplusGrad Softsign SoftsignGrad Spence Sqrt Square Tan Tanh")
      .Plan("map", Map);
  table
      .For(
          "ApproximateEqual Betainc Bucketize FakeQuantWithMinMaxArgs "
          "FakeQuantWithMinMaxArgsGradient _TensorToHashBucketFast")
      .Plan("map", Map);
  // Many of these allocate past the hook, so only the bound finds a large broadcast.
  table
      .For(
          "Add AddV2 Atan2 BitwiseAnd BitwiseOr BitwiseXor Complex Div DivNoNan Equal FloorDiv "
          "FloorMod Greater GreaterEqual Igamma IgammaGradA Igammac LeftShift Less LessEqual "
          "LogicalAnd LogicalOr Maximum Minimum Mul MulNoNan NextAfter NotEqual Polygamma Pow "
          "RandomGammaGrad RealDiv RightShift SelectV2 SquaredDifference Sub TruncateDiv Xdivy "
          "Xlog1py Xlogy Zeta")
      .Plan("map", Map)
      .OutputBound(BroadcastBound, Screening::kSizes);
  table.For("Relu").Plan("map", Map).PassIf(ReluRejects);
  table.For("OnesLike ZerosLike").Plan("map", Map).PassIf(LikePasses);
  table.For("AddN").Plan("map", MapInOrder).PassIf(HoldsVariants);
  table.For("InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad").Plan("map", MapFlat);
  table.For("ClipByValue").Plan("map", Clip);
  table.For("Select").Plan("map", Select);
  table.For("BiasAdd BiasAddV1").Plan("map", BiasAdd);
  table.For("BiasAdd").Hazard(IsMatrixInNchw, BiasAddToMatrix);
  table.For("Fill").Plan("map", Fill).OutputShapeIn<fill_op::kDims>();
  table.For("CheckNumerics CheckNumericsV2").Plan("map", Check);
  table.For("Range").Plan("map", MakeRange);

  table.For("StochasticCastToInt").FailsEarly();
}

}  // namespace tf_int64::plans
