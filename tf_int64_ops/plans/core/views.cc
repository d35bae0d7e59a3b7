#include "plans/core/views.h"

#include "kernels/sum.h"

namespace tf_int64::plans {

std::optional<Shape> BroadcastStrides(const Tensor& in, const Shape& shape) {
  if (in.shape.size() > shape.size()) return std::nullopt;
  Shape strides = in.strides();
  const size_t missing = shape.size() - in.shape.size();
  for (size_t axis = 0; axis < in.shape.size(); ++axis) {
    if (in.shape[axis] == shape[missing + axis]) continue;
    if (in.shape[axis] != 1) return std::nullopt;
    strides[axis] = 0;
  }
  strides.insert(strides.begin(), missing, 0);
  return strides;
}

bool ChannelsComeFirst(const CallSizes& call) {
  if (!call.has_attribute("data_format")) return false;
  const std::string format = call.string_attribute("data_format");
  return format.rfind("NC", 0) == 0 || format == "CHANNELS_FIRST";
}

int FirstSideAxis(const CallSizes& call) {
  if (ChannelsComeFirst(call)) return nchw::kHeight;
  return nhwc::kHeight;
}

int ChannelAxis(const CallSizes& call, int rank) {
  return ChannelsComeFirst(call) ? nchw::kChannels : rank - 1;
}

int AxisIn(int rank, int64_t axis) {
  const std::vector<bool> marked = MarkAxes(rank, {axis});
  return std::find(marked.begin(), marked.end(), true) - marked.begin();
}

Shape Around(const Shape& shape, int axis) {
  return {Product(shape, 0, axis), shape[axis], Product(shape, axis + 1)};
}

Lookup LookupByCoordinates(const Shape& table, const Shape& indices) {
  if (indices.empty() || indices.back() > static_cast<int64_t>(table.size())) {
    throw InvalidArgument("the indices' last axis is longer than the table has axes");
  }
  const int64_t depth = indices.back(), row = Product(table, depth);
  if (depth > device::kMaxAxes) throw Declined();
  return {/*batch=*/1,
          /*outer=*/1,
          /*entries=*/Product(indices, 0, indices.size() - 1),
          /*bounds=*/{table.begin(), table.begin() + depth},
          row,
          /*first_column=*/0,
          /*columns=*/row};
}

Shape AroundChannels(const Call& call) {
  const Shape shape = call.input(0).shape;
  if (shape.size() < 2) throw InvalidArgument("the input must have at least 2 axes");
  if (ChannelsComeFirst(call)) {
    return {shape[nchw::kBatch], shape[nchw::kChannels], Product(shape, nchw::kHeight)};
  }
  return {Product(shape, 0, shape.size() - 1), shape.back()};
}

bool IsMatrixInNchw(const CallSizes& call) { return call.rank(0) == 2 && ChannelsComeFirst(call); }

void CopyToOutput(Call& call, const Axes& axes, int64_t offset) {
  const Tensor in = call.input(0);
  const Axes simple = Simplify(axes);
  const bool contiguous = simple.size() == 1 && simple[0].in == in.element_bytes;
  // A view keeps all of the input alive, which only a large part of it is worth.
  if (contiguous && offset % kAlignment == 0 && 2 * simple[0].size >= in.size()) {
    return call.AliasOutput(0, /*input=*/0, offset / in.element_bytes);
  }
  StridedCopy(call.queue(), in.data + offset, call.AllocateOutput().data, axes, in.element_bytes);
}

}  // namespace tf_int64::plans
