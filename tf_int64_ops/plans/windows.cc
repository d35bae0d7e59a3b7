// Rows, Accumulate and Halo for ops that slide a window over images: convolution, pooling, dilation
// and patches. The stock kernel gets a part of the batch at a time, or a tile of one sample.
//
// A tile lacks a whole number of strides at either end of the image, so the op's
// own padding lines up with the whole image's. What that padding spoils lies in a margin around the
// tile, which is computed and dropped.
#include <cmath>

#include "plans/cut.h"
#include "plans/plans.h"
#include "plans/totals.h"
#include "plans/views.h"

namespace tf_int64::plans {
namespace {

// An int32 convolution is a product in Eigen, whose grid has a row for each 64 pixels.
constexpr int64_t kMaxIntegerPixels = kMaxGridHeight * 64;

// The gradient also counts each pixel's patch of results in an `int`.
int64_t MostIntegerPixels(const CallSizes& call) {
  const int64_t patch = call.size(1) / call.dim(1, 2);
  return std::clamp<int64_t>(kSafeLimit / patch, 1, kMaxIntegerPixels);
}

bool IsIntegerConvolution(const CallSizes& call) {
  return call.input_count() > 1 && call.rank(1) == 4 && call.input_type(1) == Type::kInt32 &&
         call.size(1);
}

// The batch axis, the channels of a pooling, or an axis that the window slides along.
struct Slide {
  int axis;
  int64_t inputs, outputs, stride;
  int64_t margin;  // In outputs, on either side.
  int64_t step;    // Outputs in one tile.
};

Shape WindowSizes(const Call& call, const std::string& roles, int first_axis) {
  const auto from = [](const Shape& all, size_t first) {
    return Shape(all.begin() + std::min(first, all.size()), all.end());
  };
  for (const char* name : {"ksize", "ksizes"}) {
    if (call.has_attribute(name)) return from(call.integers_attribute(name), first_axis);
  }
  if (roles.find('k') != roles.npos) return from(call.integers(roles.find('k')), first_axis);
  const size_t filter = roles.find('f');
  const bool sides_last =
      call.has_attribute("filter_format") && call.string_attribute("filter_format")[0] == 'O';
  return from(filter == roles.npos ? call.output_shape() : call.input(filter).shape,
              sides_last ? 2 : 0);
}

std::string ShapeText(const Shape& shape) {
  std::string text;
  for (int64_t side : shape) text += (text.empty() ? "" : ",") + std::to_string(side);
  return "[" + text + "]";
}

// Only a gradient is given its windows' results, and its kernel checks them after it has allocated.
void RequireSide(const Shape& pooled, int axis, int64_t side) {
  if (pooled[axis] == side) return;
  Shape expected = pooled;
  expected[axis] = side;
  throw InvalidArgument("Expected grad shape to be " + ShapeText(expected) + ", but got " +
                        ShapeText(pooled));
}

std::vector<Slide> SlidesOf(const Call& call, const std::string& roles, const Shape& images,
                            const Shape& pooled, bool writes_images) {
  const Shape strides = roles.find('k') == roles.npos ? call.integers_attribute("strides")
                                                      : call.integers(roles.find('k') + 1);
  if (images.size() != pooled.size() || images.size() < 3 || images.size() < strides.size()) {
    throw InvalidArgument("the ranks of the tensors and the strides differ");
  }
  RequireSide(pooled, 0, images[0]);
  std::vector<Slide> slides = {{0, images[0], images[0], 1, 0, images[0]}};
  // With more axes than strides, the rest are a batch's or vectors of channels.
  if (images.size() > strides.size()) return slides;
  const int first = ChannelsComeFirst(call) ? 2 : 1;
  const Shape sizes = WindowSizes(call, roles, first);
  const auto list = [&](const char* name) {
    return call.has_attribute(name) ? call.integers_attribute(name) : Shape();
  };
  const Shape rates = call.has_attribute("rates") ? list("rates") : list("dilations");
  const Shape pads = list("explicit_paddings");
  const std::string padding = call.string_attribute("padding");
  for (size_t i = 0, axis = first; i < images.size() - 2; ++i, ++axis) {
    const int64_t stride = strides[axis];
    const int64_t span = (sizes.at(i) - 1) * (rates.empty() ? 1 : rates.at(axis)) + 1;
    if (stride < 1 || span < 1)
      throw InvalidArgument("strides, rates and windows must be positive");
    const int64_t pad = padding == "SAME"    ? span - 1
                        : padding == "VALID" ? 0
                                             : pads.at(2 * axis) + pads.at(2 * axis + 1);
    RequireSide(pooled, axis, (images[axis] + pad - span + stride) / stride);
    const int64_t spoiled = DivideUp(padding == "SAME" ? span / 2 : pad, stride);
    const int64_t margin = writes_images ? 2 * spoiled + DivideUp(span, stride) : spoiled;
    slides.push_back(
        {static_cast<int>(axis), images[axis], pooled[axis], stride, margin, pooled[axis]});
  }
  return slides;
}

// The elements of a tile, with its margins, in the larger of the two tensors.
double TileSize(const std::vector<Slide>& slides, Shape images, Shape pooled) {
  for (const Slide& slide : slides) {
    pooled[slide.axis] = std::min(slide.outputs, slide.step + 2 * slide.margin);
    images[slide.axis] -= (slide.outputs - pooled[slide.axis]) * slide.stride;
  }
  return std::max(Product(images), Product(pooled));
}

// A piece's tensors take `spread` times the bytes that they have in the call's own type.
void ChooseSteps(int64_t piece, int64_t spread, std::vector<Slide>& slides, const Shape& images,
                 const Shape& pooled, int64_t max_batch) {
  slides[0].step = 1;
  const int64_t sample = TileSize(slides, images, pooled);
  const int64_t room = std::min(piece, kMaxWindowsPiece) / spread;
  if (sample <= room) {
    const int64_t fitting = std::clamp<int64_t>(room / sample, 1, max_batch);
    // The first box has the length of all but the last.
    ForEachBox({images[0]}, fitting,
               [&](const Box& run) { slides[0].step = std::max(slides[0].step, run.shape[0]); });
    return;
  }
  // Up to four tensors' tiles are copied, and the kernel may copy them again to change their
  // layout. The axis with the least margin for its length is halved.
  const auto slack = [](const Slide& slide) { return slide.step / (2. * slide.margin + 1); };
  while (TileSize(slides, images, pooled) > piece / 8 / spread) {
    Slide& longest = *std::max_element(slides.begin(), slides.end(),
                                       [&](auto& a, auto& b) { return slack(a) < slack(b); });
    if (slack(longest) <= 1) break;
    longest.step = DivideUp(longest.step, 2);
  }
  if (TileSize(slides, images, pooled) > kSafeLimit) throw Declined();
}

// A tile of one tensor: all that is computed, and the part of that which is kept.
struct Tiling {
  Window whole, core;

  explicit Tiling(const Shape& shape) : whole{Shape(shape.size()), shape}, core(whole) {}
  void Set(int axis, int64_t first, int64_t end, int64_t core_first, int64_t core_end) {
    whole.origin[axis] = first, whole.shape[axis] = end - first;
    core.origin[axis] = core_first, core.shape[axis] = core_end - core_first;
  }
  // The core's place within the whole.
  Window Inner() const {
    Window inner = core;
    for (size_t axis = 0; axis < inner.origin.size(); ++axis)
      inner.origin[axis] -= whole.origin[axis];
    return inner;
  }
};

std::pair<Tiling, Tiling> TilesAt(const std::vector<Slide>& slides, const Shape& at, Tiling images,
                                  Tiling pooled) {
  for (size_t i = 0; i < slides.size(); ++i) {
    const Slide& s = slides[i];
    const int64_t first = at[i] * s.step, end = std::min(first + s.step, s.outputs);
    const int64_t from = std::max<int64_t>(first - s.margin, 0),
                  to = std::min(end + s.margin, s.outputs);
    pooled.Set(s.axis, from, to, first, end);
    images.Set(s.axis, from * s.stride, s.inputs - (s.outputs - to) * s.stride,
               std::min(first * s.stride, s.inputs),
               end == s.outputs ? s.inputs : std::min(end * s.stride, s.inputs));
  }
  return {images, pooled};
}

// The tile with zeros in its margin, so that a sum over all tiles counts each element once.
Tensor ReadCore(Call& call, const Tensor& tensor, const Tiling& tile) {
  if (tile.core.shape == tile.whole.shape) return Read(call, tensor, tile.core);
  const Tensor part = call.Temporary(tensor.dtype, tile.whole.shape);
  FillWith(call, part, nullptr);
  Copy(call, tensor, tile.core, part, tile.Inner().origin);
  return part;
}

Shape ShapeOf(const Call& call, const std::string& roles, char result, char role) {
  return role == result ? call.output_shape() : call.input(roles.find(role)).shape;
}

// The shapes of the images and of the windows' results, on which the inputs must agree.
std::pair<Shape, Shape> CommonShapes(Call& call, const std::string& roles, char result) {
  if (result == 'i' && roles[0] == 'i') call.SetOutputShape(0, call.input(0).shape);
  for (int i = 0; i < call.input_count(); ++i) {
    if ((roles[i] == 'i' || roles[i] == 'o') &&
        call.input(i).shape != ShapeOf(call, roles, result, roles[i])) {
      throw InvalidArgument("input " + std::to_string(i) +
                            " does not have the shape that the others call for");
    }
  }
  return {ShapeOf(call, roles, result, 'i'), ShapeOf(call, roles, result, 'o')};
}

}  // namespace

void EmptyWindows(Call& call, std::string roles, char result) {
  const int sizes = result == 'f';
  if (roles[sizes] != 'i' && call.size(sizes) == call.rank(call.input_count() - 1)) {
    call.SetOutputShape(0, call.integers(sizes));
  }
  const auto [images, pooled] = CommonShapes(call, roles, result);
  SlidesOf(call, roles, images, pooled, false);
  const int axis = ChannelsComeFirst(call) ? 1 : images.size() - 1;
  bool fits = images[axis] == pooled[axis];
  if (call.has_attribute("dilations")) {
    const Shape filter = ShapeOf(call, roles, result, 'f');
    const int64_t in = filter.at(images.size() - 2), out = filter.back();
    const bool depthwise = images[axis] == in && pooled[axis] == in * out;
    fits = in && images[axis] && images[axis] % in == 0 && (pooled[axis] == out || depthwise);
  }
  if (!fits) throw InvalidArgument("the channels are none, or do not fit together");
  AllZeros(call);
}

void Windows(Call& call, std::string roles, char result, WindowLimits limits) {
  // A fused op's further inputs are a bias, and perhaps results to add.
  for (int i = roles.size(); i < call.input_count(); ++i)
    roles += call.rank(i) == call.rank(0) ? 'o' : '.';
  const auto shapes = CommonShapes(call, roles, result);
  const Shape &images = shapes.first, &pooled = shapes.second;
  if (roles.find('f') != roles.npos && call.size(roles.find('f')) > kSafeLimit) throw Declined();
  if (Product(images) == 0 || Product(pooled) == 0) throw Declined();
  std::vector<Slide> slides = SlidesOf(call, roles, images, pooled, result == 'i');
  const Tensor out = call.AllocateOutput();
  const Type part_type = result == 'f' ? PartialType(out.dtype) : out.dtype;
  const int channels = ChannelsComeFirst(call) ? 1 : images.size() - 1;
  if (images[channels] > limits.channels && images[channels] == pooled[channels]) {
    slides.push_back({channels, images[channels], images[channels], 1, 0, limits.channels});
  }
  int64_t piece = call.queue().piece();
  if (IsIntegerConvolution(call)) {
    piece = std::min(piece, MostIntegerPixels(call) * std::min(images.back(), pooled.back()));
  }
  ChooseSteps(piece, BytesOf(part_type) / BytesOf(out.dtype), slides, images, pooled, limits.batch);
  if (result == 'f' && out.size() > kSafeLimit) throw Declined();

  Shape counts;
  for (const Slide& slide : slides) counts.push_back(DivideUp(slide.outputs, slide.step));
  Total total;
  ForEachBox(counts, 1, [&](const Box& at) {
    const auto [of_images, of_pooled] = TilesAt(slides, at.origin, Tiling(images), Tiling(pooled));
    Replaced parts;
    for (int i = 0; i < call.input_count(); ++i) {
      if (roles[i] == 's') parts.emplace_back(i, of_images.whole.shape);
      if (roles[i] == 'i') parts.emplace_back(i, Read(call, call.input(i), of_images.whole));
      if (roles[i] != 'o') continue;
      parts.emplace_back(i, result == 'f' ? ReadCore(call, call.input(i), of_pooled)
                                          : Read(call, call.input(i), of_pooled.whole));
    }
    if (result == 'f')
      return total.Add(call, call.RunStock(parts, {call.Temporary(part_type, out.shape)})[0]);
    const Tiling& tile = result == 'i' ? of_images : of_pooled;
    if (tile.core.shape == tile.whole.shape) {
      return Write(call, call.RunStock(parts, {ViewOrTemporary(call, out, tile.core)})[0], out,
                   tile.core.origin);
    }
    const Tensor part = call.RunStock(parts, {call.Temporary(out.dtype, tile.whole.shape)})[0];
    Copy(call, part, tile.Inner(), out, tile.core.origin);
  });
  if (result == 'f') total.Finish(call, out);
}

// The indices count through one sample, or through the whole batch. The last tensor among the
// inputs and outputs holds them.
void PoolWithIndices(Call& call) {
  const int64_t sample = call.flag("include_batch_in_index") ? Product(call.input(0).shape, 1) : 0;
  const bool forward = call.input_count() == 1;
  Cut cut(call, 4);
  for (int i = 0; i < call.input_count(); ++i) cut.In(i, "n...");
  for (int i = 0; i < call.output_count(); ++i) cut.Out(call.AllocateOutput(i), "n...");
  cut.Run([&](Piece& piece) {
    const int64_t before = piece.origin('n') * sample;
    const Tensor offset = before ? Scalar(call, Type::kInt64, before) : Tensor();
    if (before && !forward) piece.input(2) = Apply(call, "Sub", {piece.input(2), offset});
    call.RunStock(piece.inputs, piece.outputs);
    if (before && forward) Apply(call, "AddV2", {piece.outputs[1], offset}, piece.outputs[1]);
  });
}

// With the channels last, which is all that these kernels take.
bool HasTooManyIntegerPixels(const CallSizes& call) {
  if (!IsIntegerConvolution(call) || call.rank(0) < 4 || !call.size(0)) return false;
  return call.size(0) / call.dim(0, call.rank(0) - 1) > MostIntegerPixels(call) ||
         call.string_attribute("padding") == "EXPLICIT";
}

bool HasTooManyIntegerPixelsBackward(const CallSizes& call) {
  if (!IsIntegerConvolution(call) || call.rank(2) != 4) return false;
  const int height = call.size(0) == 4 ? 1 : 0;  // The sizes may be just the height and the width.
  const double pixels = 1.0 * call.integer(0, height) * call.integer(0, height + 1);
  return pixels * call.dim(2, 0) > MostIntegerPixels(call);
}

double PoolingBound(const CallSizes& call, int images) {
  const int rank = call.rank(images);
  if (rank < 4 || call.size(images) <= kMaxCudnnBatch) return 0;
  const int64_t channels = call.dim(images, ChannelsComeFirst(call) ? 1 : rank - 1);
  return call.dim(images, 0) > kMaxCudnnBatch || channels > kMaxCudnnChannels ? INFINITY : 0;
}

// Maxima of images whose channels come last have no such limits, unless they are asked for a
// deterministic gradient. The stock kernel puts a volume's channels first.
double MaxPoolingBound(const CallSizes& call) {
  if (!PoolingBound(call, 0)) return 0;
  return call.rank(0) == 5 || ChannelsComeFirst(call) || call.deterministic() ? INFINITY : 0;
}

// Explicit padding can make the output larger still. The guard then stops its allocation, and the
// plan runs after all.
double ConvolutionBound(const CallSizes& call) {
  const int rank = call.rank(1);
  if (rank < 2 || call.size(1) == 0) return 0;
  return static_cast<double>(call.size(0)) * call.dim(1, rank - 1) / call.dim(1, rank - 2);
}

}  // namespace tf_int64::plans
