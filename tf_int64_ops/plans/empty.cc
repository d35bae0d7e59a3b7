// Empty: calls on which a stock kernel leaves an output unwritten, hands a size of 0 to cuDNN, or
// never returns. An op that is right on empty tensors has no plan here.
#include <cmath>

#include "plans/parts.h"
#include "plans/plans.h"
#include "plans/views.h"

namespace tf_int64::plans {
namespace {

Tensor Zeros(Call& call, int output, const Shape& shape) {
  call.SetOutputShape(output, shape);
  const Tensor out = call.AllocateOutput(output);
  FillWith(call, out, nullptr);
  return out;
}

void CheckOwnWindowsFit(const Call& call) {
  CheckWindowsFit(call, call.integers_attribute("strides"), call.integers_attribute("dilations"));
}

}  // namespace

// A window that is wider than its stride gives an empty side a negative size. TensorFlow raises for
// that, unless dividing by the stride rounds it to 0: then the model goes on, and pools NaNs.
void CheckWindowsFit(const CallSizes& call, const Shape& strides, const Shape& dilations) {
  const int sides = call.rank(1) - 2, first = ChannelsComeFirst(call) ? 2 : 1;
  const int more_batch_axes = call.rank(0) - call.rank(1);
  if (more_batch_axes < 0 || call.string_attribute("padding") != "VALID") return;
  for (int side = 0; side < sides; ++side) {
    const size_t axis = first + side;
    if (axis >= strides.size() || call.dim(0, more_batch_axes + axis)) continue;
    const int64_t dilation = axis < dilations.size() ? dilations[axis] : 1;
    if ((call.dim(1, side) - 1) * dilation >= strides[axis]) {
      throw InvalidArgument(
          "the images have shrunk to nothing, and the output's size would be negative; "
          "give the model larger images");
    }
  }
}

void AllZeros(Call& call) {
  for (int i = 0; i < call.output_count(); ++i) Zeros(call, i, call.output_shape(i));
}

void EmptyConvolution(Call& call) {
  const int sides = call.rank(1) - 2;
  const int channels = call.rank(0) - 1 - (ChannelsComeFirst(call) ? sides : 0);
  if (sides < 1 || channels < 0) throw Declined();
  if (!Product(call.input(1).shape, 0, sides + 1))
    throw InvalidArgument("the filter must not have zero elements: it has no taps");
  CheckOwnWindowsFit(call);
  // With two sides, the CPU gives zeros.
  if (sides != 2 && !call.dim(0, channels)) throw InvalidArgument("the images have no channels");
  // Padding alone can give results. A fused op would have to add its bias to those.
  if (call.input_count() > 2 && Product(call.output_shape())) {
    throw InvalidArgument("the images are empty, and only their padding is not");
  }
  AllZeros(call);
}

void EmptyDepthwiseConvolution(Call& call) {
  CheckOwnWindowsFit(call);
  if (!Product(call.output_shape())) throw Declined();
  if (!call.size(1))
    throw InvalidArgument("the filter must not have zero elements: it has no taps");
  AllZeros(call);  // Padding alone gives these results.
}

void EmptyMaxPool(Call& call) {
  if (!Product(call.output_shape())) throw Declined();
  throw InvalidArgument("the images are empty, and only their padding is not");
}

// The kernel gives zeros for a sum of no terms, without the bias and the activation. It gets a sum
// of one term that is 0.
void EmptyFusedProduct(Call& call) {
  if (!Product(call.output_shape())) throw Declined();
  Replaced factors;
  for (int i : {0, 1}) {
    Tensor factor = call.input(i);
    std::replace(factor.shape.begin(), factor.shape.end(), int64_t{0}, int64_t{1});
    factor = TemporaryLike(call, factor);
    FillWith(call, factor, nullptr);
    factors.emplace_back(i, factor);
  }
  call.RunStock(factors, {call.AllocateOutput()});
}

// The sequences are [steps, batch, features]. The kernels run `seq_len_max` steps without a check.
void EmptyBlockLstm(Call& call) {
  if (call.rank(1) != 3 || call.size(1) || call.integer(0, 0) <= 0) throw Declined();
  if (call.integer(0, 0) > call.dim(1, 0)) {
    throw InvalidArgument("seq_len_max is more than the sequences' steps");
  }
  if (call.dim(1, 1)) throw Declined();
  AllZeros(call);
}

bool StopsEarly(const CallSizes& call) {
  return call.rank(1) == 3 && call.size(0) == 1 && call.integer(0, 0) < call.dim(1, 0);
}

// Past `seq_len_max`, the kernel clears the cells and the results, and leaves the gates unwritten.
void ClearGatesFirst(Call& call) {
  if (call.integer(0, 0) < 0) throw InvalidArgument("seq_len_max must not be negative");
  if (call.rank(2) != 2) throw Declined();
  const Shape shape = {call.dim(1, 0), call.dim(1, 1), call.dim(2, 1)};
  if (std::max(call.size(1), Product(shape)) > call.limit()) throw Declined();
  Tensors outs;
  for (int i = 0; i < call.output_count(); ++i) outs.push_back(Zeros(call, i, shape));
  call.RunStock({}, outs);
}

// The sparse factor is input 0. cuSPARSE would get a dense one with a side of 0.
void EmptyCsrProduct(Call& call) {
  Shape left = call.sparse_matrix_shape(), right = call.input(1).shape;
  const size_t rank = left.size();
  if (rank < 2 || right.size() != rank || (rank == 3 && left[0] != right[0])) throw Declined();
  const auto transpose = [&](Shape& shape) { std::swap(shape[rank - 2], shape[rank - 1]); };
  if (call.flag("transpose_a") || call.flag("adjoint_a")) transpose(left);
  if (call.flag("transpose_b") || call.flag("adjoint_b")) transpose(right);
  if (left.back() != right[rank - 2]) throw Declined();
  Shape product = left;
  product.back() = right.back();
  if (call.flag("transpose_output")) transpose(product);
  Zeros(call, 0, product);
}

// The kernel divides by the number of anchors, and reads its other inputs without a check.
void EmptyProposals(Call& call) {
  if (call.rank(0) == 4 && !call.dim(0, 0) && call.dim(0, 3)) throw Declined();
  throw InvalidArgument("an image has no scores, deltas, size or anchors");
}

// The moving statistics stay as they are. A call that brings none has none to give.
void EmptyBatchNorm(Call& call) {
  const Shape channels = call.input(1).shape;
  call.AllocateOutput(0);
  for (int i : {1, 2}) {
    const Tensor moving = call.input(i + 2);
    const float undefined = NAN;
    call.SetOutputShape(i, channels);
    const Tensor out = call.AllocateOutput(i);
    moving.shape == channels ? void(CastTo(call, moving, out.dtype, out))
                             : FillWith(call, out, &undefined);
  }
  for (int i = 3; i < call.output_count(); ++i) Zeros(call, i, i < 5 ? channels : Shape{0});
}

// The kernel would give a volume's gradient four axes.
void EmptyBatchNormGradient(Call& call) {
  if (call.rank(0) != 5) throw Declined();
  AllZeros(call);
}

// Diagonals of no length can name matrices that have elements, all of them padding.
void EmptyDiagonals(Call& call) {
  constexpr int kPadding = 4;
  if (call.size(kPadding) != 1 || !Product(call.output_shape())) throw Declined();
  FillWith(call, call.AllocateOutput(), OnHost(call, kPadding));
}

// The kernels read the rows that the indices name without a check.
void EmptySparseSegments(Call& call) {
  if (call.rank(0) && !call.dim(0, 0) && call.size(1)) {
    throw InvalidArgument("the indices are out of range: the data has no rows");
  }
  throw Declined();
}

void EmptySparseSegmentsGradient(Call& call) {
  if (call.size(1)) return EmptySparseSegments(call);
  if (call.size(2) || !call.rank(0)) throw Declined();
  Shape shape = call.input(0).shape;
  shape[0] = call.output_count() == 2 ? 0 : call.integers(3).at(0);
  Zeros(call, 0, shape);
  if (call.output_count() == 2) Zeros(call, 1, {0});
}

void EmptySuppression(Call& call) {
  Zeros(call, 0, {call.flag("pad_to_max_output_size") ? call.integers(2).at(0) : 0});
  Zeros(call, 1, call.output_shape(1));
}

// TensorFlow 2.22 has corrected the next three itself.
void EmptyFillGradient(Call& call) {
  if (call.rank(0) != 1 || call.rank(1) != 1 || call.size(1)) throw Declined();
  Zeros(call, 0, {call.size(0)});
  Zeros(call, 1, {});
}

// Entries without coordinates are in order already.
void EmptyReorder(Call& call) {
  if (call.rank(0) != 2 || !call.dim(0, 0)) throw Declined();
  if (call.input(1).shape != Shape{call.dim(0, 0)} || call.size(2)) {
    throw InvalidArgument("the indices, the values and the shape do not fit together");
  }
  Zeros(call, 0, call.input(0).shape);
  call.SetOutputShape(1, call.input(1).shape);
  call.AliasOutput(1, 1, 0);
}

void EmptySparseConcat(Call& call) {
  for (int count = call.input_count() / 3, i = 0; i < count; ++i) {
    if (call.rank(i) == 2 && call.dim(i, 1) != call.size(2 * count + i)) {
      throw InvalidArgument("the indices and the shape differ in rank");
    }
  }
  throw Declined();
}

double RowlessEntriesBound(const CallSizes& call) {
  return call.size(1) && call.size(2) && !call.integer(2, 0) ? INFINITY : 0;
}

void RejectRowlessEntries(Call& call) {
  if (!RowlessEntriesBound(call)) throw Declined();
  throw InvalidArgument("the indices are out of range: the dense shape has no rows");
}

// A batch may have no labels, but each of them has two coordinates.
void EmptyCtcLoss(Call& call) {
  if (!call.size(0)) throw InvalidArgument("the logits have no time steps, samples or classes");
  if (call.rank(1) != 2 || call.dim(1, 1) != 2)
    throw InvalidArgument("the labels must have 2 axes");
  throw Declined();
}

}  // namespace tf_int64::plans
