#include "xla/lowerings/empty.h"

#include "plans/core/views.h"
#include "plans/core/windows.h"
#include "release/xla.h"
#include "runtime/call/op_sizes.h"
#include "tensorflow/core/framework/kernel_shape_util.h"
#include "tensorflow/core/kernels/conv_grad_shape_utils.h"
#include "xla/lowerings/lengths.h"

namespace tf_int64 {
namespace {

tf::TensorShape BoundsOf(const Sides& sides) {
  tf::TensorShape bounds;
  for (const Side& side : sides) Require(bounds.AddDimWithStatus(side.bound));
  return bounds;
}

class EmptyCall final : public OpSizes<CallSizes> {
 public:
  EmptyCall(tf::OpKernelContext* context, absl::FunctionRef<void()> stock)
      : OpSizes(context), xla(context), stock_(stock) {}

  const std::string& op() const { return context_->op_kernel().type_string(); }
  const tf::TensorShape& shape(int input) const { return tensor(input).shape(); }
  bool has_output() const { return context_->mutable_output(0); }
  tf::TensorShape output_shape() const { return context_->mutable_output(0)->shape(); }

  Side SideOf(int input, int axis) {
    const absl::StatusOr<xla::Shape> shape = xla.InputXlaShape(input);
    if (!shape.ok() || !shape->is_dynamic_dimension(axis)) return {dim(input, axis)};
    return {dim(input, axis), xla::GetDimensionSize(xla.Input(input), axis)};
  }

  void AppendSides(int input, int first, int end, Sides& sides) {
    for (int axis = first; axis < end; ++axis) sides.push_back(SideOf(input, axis));
  }

  // The default of an attribute that the op lacks is `T`'s.
  template <class T>
  T attribute(const char* name) const {
    return has_attribute(name) ? Attribute<T>(name) : T();
  }

  // The shape that an input holds.
  Sides SidesIn(int input) {
    tf::TensorShape bounds;
    std::vector<bool> is_dynamic;
    if (!xla.ConstantInputAsShape(input, &bounds, xla::ValueInferenceMode::kUpperBound).ok() ||
        !xla.ResolveInputDynamismIntoPredVector(input, &is_dynamic).ok()) {
      throw Declined();
    }
    Sides sides;
    for (int axis = 0; axis < bounds.dims(); ++axis) {
      sides.push_back({bounds.dim_size(axis)});
      if (!is_dynamic[axis]) continue;
      const xla::XlaOp length = xla::SliceInDim(xla.Input(input), axis, axis + 1, 1, 0);
      sides.back().length = xla::ConvertElementType(xla::Reshape(length, {}), xla::S32);
    }
    return sides;
  }

  // Stock checks the call. Outputs that are set after it replace its own.
  void RunStock() {
    if (!std::exchange(ran_stock_, true)) stock_();
    Require(context_->status());
  }

  void Set(int output, xla::XlaOp value) {
    delete context_->release_output(output).tensor;
    xla.SetOutput(output, value);
  }

  void SetZeros(int output, const tf::TensorShape& shape) { Set(output, Zeros(output, shape)); }

  void SetZerosWithLengths(int output, const Sides& sides) {
    const tf::TensorShape bounds = BoundsOf(sides);
    xla::XlaOp zeros = Zeros(output, bounds);
    for (int axis = 0; axis < bounds.dims(); ++axis) {
      const auto& [bound, length] = sides[axis];
      if (length.valid() && bound) zeros = xla::SetDimensionSize(zeros, length, axis);
    }
    Set(output, zeros);
  }

  tf::XlaOpKernelContext xla;

 private:
  xla::XlaOp Zeros(int output, const tf::TensorShape& shape) {
    return xla::Broadcast(xla::Zero(xla.builder(), xla.output_xla_type(output)), shape.dim_sizes());
  }

  const absl::FunctionRef<void()> stock_;
  bool ran_stock_ = false;
};

void Convolution(EmptyCall& call) {
  plans::CheckWindowsFit(call, call.attribute<Shape>("strides"),
                         call.attribute<Shape>("dilations"));
  throw Declined();
}

void ConvolutionGradient(EmptyCall& call) {
  const bool of_filter = absl::StrContains(call.op(), "Filter");
  const Sides result = call.SidesIn(of_filter ? 1 : 0);
  const tf::TensorShape images = of_filter ? call.shape(0) : BoundsOf(result);
  tf::TensorShape filter = of_filter ? BoundsOf(result) : call.shape(1);
  const auto strides = call.attribute<std::vector<int32_t>>("strides");
  const auto dilations = call.attribute<std::vector<int32_t>>("dilations");
  const int rank = strides.size();
  if (rank < 4 || images.dims() != rank || filter.dims() != rank ||
      dilations.size() != size_t(rank)) {
    throw Declined();
  }
  const bool channels_first = plans::ChannelsComeFirst(call);
  const int64_t in = filter.dim_size(rank - 2),
                channels = images.dim_size(channels_first ? 1 : rank - 1);
  if (!in || !channels) throw InvalidArgument("the images or the filter have no channels");
  for (int side = 0; side < rank - 2; ++side) {
    if (!filter.dim_size(side)) throw InvalidArgument("the filter has no taps");
  }
  if (absl::StartsWith(call.op(), "Depthwise")) {
    filter.set_dim(rank - 2, 1);
    filter.set_dim(rank - 1, in * filter.dim_size(rank - 1));
  }
  tf::ConvBackpropDimensions unused;
  Require(tf::ConvBackpropComputeDimensionsV2(
      call.op(), rank - 2, images, filter, call.shape(2), dilations, strides,
      call.attribute<tf::Padding>("padding"), call.attribute<Shape>("explicit_paddings"),
      channels_first ? tf::FORMAT_NCHW : tf::FORMAT_NHWC, &unused));
  call.SetZerosWithLengths(0, result);
}

// Stock spreads out an empty side to a length of 1.
void GradientOfGivenShape(EmptyCall& call) {
  const Sides sides = call.SidesIn(0);
  call.RunStock();
  if (!call.size(call.input_count() - 1)) call.SetZerosWithLengths(0, sides);
}

void MaxPoolGradient(EmptyCall& call) {
  try {
    call.RunStock();
  } catch (const Failure& failure) {
    // Stock calls a mismatch unimplemented, as it does explicit padding.
    if (!absl::IsUnimplemented(failure.status) ||
        call.attribute<tf::Padding>("padding") == tf::EXPLICIT) {
      throw;
    }
    throw InvalidArgument("the sizes of the images and their windows' results do not fit together");
  }
}

// In place of the NaN that stock gives for a batch of nothing.
void KeepMovingStatistics(EmptyCall& call) {
  call.RunStock();
  for (int i : {1, 2}) {
    if (!call.size(0) && call.shape(i + 2) == call.shape(1)) call.Set(i, call.xla.Input(i + 2));
  }
}

void Patches(EmptyCall& call) {
  const auto sizes = call.attribute<Shape>("ksizes"), strides = call.attribute<Shape>("strides"),
             rates = call.attribute<Shape>("rates");
  if (call.rank(0) != 4 || call.dim(0, 3)) throw Declined();
  Sides sides;
  call.AppendSides(0, 0, 4, sides);
  for (int axis : {1, 2}) {
    if (sides[axis].length.valid()) {
      throw InvalidArgument("the images have no channels, and a side that depends on data");
    }
    int64_t side = 0, padding = 0;
    Require(tf::GetWindowedOutputSize(call.dim(0, axis), sizes.at(axis), rates.at(axis),
                                      strides.at(axis), call.attribute<tf::Padding>("padding"),
                                      &side, &padding));
    sides[axis] = {side};
  }
  call.SetZerosWithLengths(0, sides);
}

void CountRows(EmptyCall& call) {
  call.RunStock();
  const tf::TensorShape counts = call.output_shape();
  if (call.rank(0) == 2 && counts.dims() == 1) {
    call.SetZerosWithLengths(0, {call.SideOf(0, 0), {counts.dim_size(0)}});
  }
}

void AllZeros(EmptyCall& call) {
  call.RunStock();
  if (call.size(0)) return;
  const tf::TensorShape result = call.output_shape();
  const int batch_axes = call.op() == "InTopKV2" ? 1 : result.dims() - call.size(1);
  Sides sides;
  call.AppendSides(0, 0, batch_axes, sides);
  for (int axis = batch_axes; axis < result.dims(); ++axis) {
    sides.push_back({result.dim_size(axis)});
  }
  call.SetZerosWithLengths(0, sides);
}

// Stock sets no output if the slice is empty.
void UpdateNothing(EmptyCall& call) {
  call.RunStock();
  if (!call.has_output()) call.Set(0, call.xla.Input(0));
}

void TridiagonalProduct(EmptyCall& call) {
  const int rank = call.rank(3);
  if (rank < 2 || call.dim(3, rank - 2)) throw Declined();
  tf::TensorShape diagonal = call.shape(3);
  diagonal.set_dim(rank - 2, 1);
  diagonal.set_dim(rank - 1, 0);
  for (int i : {0, 1, 2}) {
    if (call.shape(i) != diagonal) throw Declined();
  }
  Sides sides;
  call.AppendSides(3, 0, rank, sides);
  call.SetZerosWithLengths(0, sides);
}

void Mirror(EmptyCall& call) {
  try {
    call.RunStock();
  } catch (const Failure& failure) {
    if (!absl::IsInternal(failure.status)) throw;
    throw InvalidArgument("the paddings must be less than the sizes of their axes");
  }
}

void Sample(EmptyCall& call) {
  if (call.rank(0) != 2 || call.dim(0, 1)) throw Declined();
  throw InvalidArgument("the logits have no classes");
}

// An index into an empty table is ignored. Stock gives zeros of another shape, and with no indices
// it drops the table's lengths.
void Gather(EmptyCall& call) {
  const bool has_values = call.size(0);
  if (has_values) call.RunStock();
  int64_t given_axis = 0, batch = call.attribute<int64_t>("batch_dims");
  if (batch < 0) batch += call.rank(1);
  if (batch < 0 || batch > std::min(call.rank(0), call.rank(1)) ||
      (call.input_count() == 3 && !call.xla.ConstantInputAsIntScalar(2, &given_axis).ok())) {
    throw Declined();
  }
  const int axis = plans::AxisIn(call.rank(0), given_axis);
  for (int i = 0; i < batch && !has_values; ++i) {
    if (call.dim(0, i) != call.dim(1, i)) throw InvalidArgument("the batch sizes differ");
  }
  // An older stock rejects an empty axis, even in a branch that never runs.
  if (call.dim(0, axis) || axis < batch) call.RunStock();
  Sides sides;
  // Stock doesn't compare the batch sizes, and empty indices must give an empty result.
  call.AppendSides(has_values ? 1 : 0, 0, batch, sides);
  call.AppendSides(0, batch, axis, sides);
  call.AppendSides(1, batch, call.rank(1), sides);
  call.AppendSides(0, axis + 1, call.rank(0), sides);
  call.SetZerosWithLengths(0, sides);
}

void GatherByCoordinates(EmptyCall& call) {
  const int last = call.rank(1) - 1;
  const bool is_valid = last >= 0 && call.rank(0) > 0 && call.dim(1, last) <= call.rank(0);
  if (call.size(0) || !is_valid) call.RunStock();  // An older stock rejects an empty table.
  if (call.size(0) && call.output_shape().num_elements()) return;
  Sides sides;
  call.AppendSides(1, 0, last, sides);
  call.AppendSides(0, call.dim(1, last), call.rank(0), sides);
  call.SetZerosWithLengths(0, sides);
}

// Stock drops the lengths from an empty result.
void Slice(EmptyCall& call) {
  call.RunStock();
  const tf::TensorShape result = call.output_shape();
  if (result.num_elements()) return;
  Shape lists[3];
  for (int i : {0, 1, 2}) {
    if (!call.xla.ConstantInputAsIntVector(i + 1, &lists[i]).ok()) return;
  }
  const auto mask = [&](const char* name) { return call.attribute<int64_t>(name); };
  Sides sides;
  for (const auto& term : plans::SliceTerms(call.rank(0), lists[0], lists[1], lists[2], mask)) {
    if (term.kind == plans::SliceTerm::kNewAxis) sides.push_back({1});
    if (term.kind != plans::SliceTerm::kRange) continue;
    sides.push_back(Sliced(call.SideOf(0, term.axis), term, result.dim_size(sides.size())));
  }
  const bool has_length = absl::c_any_of(sides, [](Side side) { return side.length.valid(); });
  const bool stays_empty = absl::c_any_of(sides, [](Side side) { return !side.bound; });
  if (has_length && stays_empty) call.SetZerosWithLengths(0, sides);
}

// As in the body of a loop over no rows. TensorFlow 2.22 has corrected this itself.
void ReadFromList(EmptyCall& call) {
  const absl::StatusOr<xla::Shape> list = call.xla.builder()->GetShape(call.xla.Input(0));
  if (!list.ok() || !list->IsTuple() || list->tuple_shapes().size() != 2) throw Declined();
  const xla::Shape& rows = list->tuple_shapes(0);
  if (!rows.IsArray() || !rows.is_static() || rows.dimensions().empty() || rows.dimensions(0)) {
    throw Declined();
  }
  call.SetZeros(0, tf::TensorShape(rows.dimensions().subspan(1)));
}

void ScatterToScalar(EmptyCall& call) {
  if (call.rank(0) != 2 || call.dim(0, 0) < 2 || call.dim(0, 1)) throw Declined();
  throw InvalidArgument("the indices have no coordinates, so they repeat");
}

constexpr std::pair<void (*)(EmptyCall&), std::string_view> kTranslations[] = {
    {Convolution, "Conv Conv2D Conv3D DepthwiseConv2dNative"},
    {ConvolutionGradient,
     "Conv2DBackpropFilter Conv2DBackpropInput Conv3DBackpropFilterV2 Conv3DBackpropInputV2 "
     "DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput"},
    {GradientOfGivenShape, "AvgPool3DGrad AvgPoolGrad StridedSliceGrad"},
    {MaxPoolGradient, "MaxPool3DGrad MaxPoolGrad MaxPoolGradV2"},
    {KeepMovingStatistics, "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx"},
    {Patches, "ExtractImagePatches"},
    {CountRows, "DenseBincount"},
    {AllZeros, "InTopKV2 IRFFT IRFFT2D IRFFT3D RFFT RFFT2D RFFT3D"},
    {UpdateNothing, "TensorStridedSliceUpdate"},
    {TridiagonalProduct, "TridiagonalMatMul"},
    {Mirror, "MirrorPad"},
    {Sample, "Multinomial StatelessMultinomial"},
    {Gather, "Gather GatherV2"},
    {GatherByCoordinates, "GatherNd"},
    {Slice, "StridedSlice"},
    {ReadFromList, "TensorListGetItem"},
    {ScatterToScalar, "SparseToDense"},
};

void TranslateByTable(EmptyCall& call) {
  try {
    for (const auto& [translate, ops] : kTranslations) {
      const std::vector<std::string_view> names = absl::StrSplit(ops, ' ');
      if (absl::c_linear_search(names, call.op())) return translate(call);
    }
  } catch (const Declined&) {
  }
  call.RunStock();
}

}  // namespace

bool MayMeetEmptyTensor(tf::OpKernelContext* context) {
  // No input's shape shows that a slice's result is empty, or a list.
  const std::string& op = context->op_kernel().type_string();
  if (op == "StridedSlice" || op == "TensorListGetItem") return true;
  return absl::c_any_of(context->params()->inputs, [](tf::TensorValue input) {
    return input.tensor && !input->NumElements();
  });
}

absl::Status TranslateEmpty(tf::OpKernelContext* context, absl::FunctionRef<void()> stock) {
  EmptyCall call(context, stock);
  try {
    TranslateByTable(call);
    return context->status();
  } catch (const Failure& failure) {
    return failure.status;
  } catch (const std::logic_error& error) {
    return absl::InvalidArgumentError(absl::StrCat(call.op(), ": ", error.what()));
  }
}

}  // namespace tf_int64
