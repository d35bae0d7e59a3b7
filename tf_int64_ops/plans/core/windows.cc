#include "plans/core/windows.h"

#include "plans/core/filters.h"
#include "plans/core/totals.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

// The batch axis, the channels of a pooling, or an axis that the window slides along.
struct Slide {
  int axis;
  int64_t inputs, outputs, stride;
  int64_t margin;  // In outputs, on either side.
  int64_t step;    // Outputs in one tile.
};

// Where the first input with this role is, if there is one.
std::optional<int> InputWith(const WindowedOp& op, Role role) {
  const auto found = std::find(op.inputs.begin(), op.inputs.end(), role);
  return found == op.inputs.end() ? std::nullopt : std::optional<int>(found - op.inputs.begin());
}

// The op `Conv` may have any number of batch axes. Its tiles have one.
int BatchAxes(const Call& call) {
  return call.has_attribute("batch_dims") ? call.integer_attribute("batch_dims") : 1;
}

Shape WithOneBatchAxis(const Call& call, Shape shape) {
  const int64_t batch = Product(shape, 0, BatchAxes(call));
  shape.erase(shape.begin(), shape.begin() + std::min<size_t>(BatchAxes(call), shape.size()));
  shape.insert(shape.begin(), batch);
  return shape;
}

Tensor WithOneBatchAxis(const Call& call, const Tensor& tensor) {
  return tensor.View(0, WithOneBatchAxis(call, tensor.shape));
}

Shape ShapeOf(const Call& call, const WindowedOp& op, Role role) {
  return role == op.output ? call.output_shape() : call.input(InputWith(op, role).value()).shape;
}

Shape WindowSizes(const Call& call, const WindowedOp& op, int first_axis) {
  const auto from = [](const Shape& all, size_t first) {
    return Shape(all.begin() + std::min(first, all.size()), all.end());
  };
  for (const char* name : {"ksize", "ksizes"}) {
    if (call.has_attribute(name)) return from(call.integers_attribute(name), first_axis);
  }
  if (const auto sizes = InputWith(op, Role::kWindowSizes)) {
    return from(call.integers(*sizes), first_axis);
  }
  // The formats are HWIO and OIHW, with O and I for the output and input channels.
  const bool sides_last =
      call.has_attribute("filter_format") && call.string_attribute("filter_format")[0] == 'O';
  return from(ShapeOf(call, op, Role::kFilter), sides_last ? 2 : 0);
}

std::string ShapeText(const Shape& shape) {
  std::string text;
  for (int64_t side : shape) text += (text.empty() ? "" : ",") + std::to_string(side);
  return "[" + text + "]";
}

// Only a gradient is given its windows' results, and its kernel checks them after it has allocated.
void RequireSide(const Shape& results, int axis, int64_t side) {
  if (results[axis] == side) return;
  Shape expected = results;
  expected[axis] = side;
  throw InvalidArgument("Expected grad shape to be " + ShapeText(expected) + ", but got " +
                        ShapeText(results));
}

// The batch axis comes first. A dilated window spans (size - 1) * rate + 1 pixels, so a side that
// is padded by `pad` in all has (side + pad - span) / stride + 1 results.
std::vector<Slide> SlidesOf(const Call& call, const WindowedOp& op, const Shape& images,
                            const Shape& results) {
  const std::optional<int> given = InputWith(op, Role::kStrides);
  const Shape strides = given ? call.integers(*given) : call.integers_attribute("strides");
  if (images.size() != results.size() || images.size() < 3 || images.size() < strides.size()) {
    throw InvalidArgument("the ranks of the tensors and the strides differ");
  }
  RequireSide(results, 0, images[0]);
  std::vector<Slide> slides = {{/*axis=*/0, /*inputs=*/images[0], /*outputs=*/images[0],
                                /*stride=*/1, /*margin=*/0, /*step=*/images[0]}};
  // With more axes than strides, the last holds vectors of channels.
  if (images.size() > strides.size()) return slides;
  const int first = FirstSideAxis(call);
  const Shape sizes = WindowSizes(call, op, first);
  const auto list = [&](const char* name) {
    return call.has_attribute(name) ? call.integers_attribute(name) : Shape();
  };
  const Shape rates = call.has_attribute("rates") ? list("rates") : list("dilations");
  const Shape pads = list("explicit_paddings");
  const std::string padding = call.string_attribute("padding");
  for (size_t i = 0, axis = first; i < images.size() - 2; ++i, ++axis) {
    const int64_t stride = strides[axis];
    const int64_t span = (sizes.at(i) - 1) * (rates.empty() ? 1 : rates.at(axis)) + 1;
    if (stride < 1 || span < 1) {
      throw InvalidArgument("strides, rates and windows must be positive");
    }
    int64_t pad = 0;
    if (padding == "SAME") {
      pad = span - 1;
    } else if (padding != "VALID") {
      pad = pads.at(2 * axis) + pads.at(2 * axis + 1);
    }
    RequireSide(results, axis, (images[axis] + pad - span + stride) / stride);
    // Padding spoils the results whose windows reach into it. A gradient of the images also needs
    // each result whose window covers a kept pixel, and those must be unspoiled themselves.
    const int64_t spoiled = DivideUp(padding == "SAME" ? span / 2 : pad, stride);
    const int64_t margin =
        op.output == Role::kImages ? 2 * spoiled + DivideUp(span, stride) : spoiled;
    slides.push_back(
        {static_cast<int>(axis), images[axis], results[axis], stride, margin, results[axis]});
  }
  return slides;
}

// The elements of a tile, with its margins, in the larger of the two tensors.
double TileSize(const std::vector<Slide>& slides, Shape images, Shape results) {
  for (const Slide& slide : slides) {
    results[slide.axis] = std::min(slide.outputs, slide.step + 2 * slide.margin);
    images[slide.axis] -= (slide.outputs - results[slide.axis]) * slide.stride;
  }
  return std::max(Product(images), Product(results));
}

// A piece's tensors take `spread` times the bytes that they have in the call's own type.
void ChooseSteps(int64_t piece, int64_t spread, std::vector<Slide>& slides, const Shape& images,
                 const Shape& results, int64_t max_batch) {
  slides[0].step = 1;
  const int64_t sample = TileSize(slides, images, results);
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
  constexpr int64_t kTilesInPiece = 8;
  const auto slack = [](const Slide& slide) { return slide.step / (2. * slide.margin + 1); };
  while (TileSize(slides, images, results) > piece / kTilesInPiece / spread) {
    Slide& longest = *std::max_element(slides.begin(), slides.end(),
                                       [&](auto& a, auto& b) { return slack(a) < slack(b); });
    if (slack(longest) <= 1) break;
    longest.step = DivideUp(longest.step, 2);
  }
  if (TileSize(slides, images, results) > kSafeLimit) throw Declined();
}

// Along each axis, the tile keeps the results [first, end) and computes [from, to). It drops `from`
// results at the start and `outputs - to` at the end, and a stride of the image for each of them.
// The images' cores start at `first * stride`, so they cover each pixel once.
std::pair<Tiling, Tiling> TilesAt(const std::vector<Slide>& slides, const Shape& at, Tiling images,
                                  Tiling results) {
  for (size_t i = 0; i < slides.size(); ++i) {
    const Slide& slide = slides[i];
    const int64_t first = at[i] * slide.step, end = std::min(first + slide.step, slide.outputs);
    const int64_t from = std::max<int64_t>(first - slide.margin, 0),
                  to = std::min(end + slide.margin, slide.outputs);
    results.Set(slide.axis, from, to, first, end);
    images.Set(slide.axis, from * slide.stride, slide.inputs - (slide.outputs - to) * slide.stride,
               std::min(first * slide.stride, slide.inputs),
               end == slide.outputs ? slide.inputs : std::min(end * slide.stride, slide.inputs));
  }
  return {images, results};
}

// The tile with zeros in its margin, so that a sum over all tiles counts each element once.
Tensor ReadCore(Call& call, const Tensor& tensor, const Tiling& tile) {
  if (tile.core.shape == tile.whole.shape) return Read(call, tensor, tile.core);
  const Tensor part = call.Temporary(tensor.dtype, tile.whole.shape);
  FillWith(call, part, nullptr);
  Copy(call, tensor, tile.core, part, tile.Inner().origin);
  return part;
}

// The shapes of the images and of the windows' results, on which the inputs must agree.
std::pair<Shape, Shape> CommonShapes(Call& call, const WindowedOp& op) {
  if (op.output == Role::kImages && op.inputs[0] == Role::kImages) {
    call.SetOutputShape(0, call.input(0).shape);
  }
  for (int i = 0; i < call.input_count(); ++i) {
    const Role role = op.inputs.at(i);
    if ((role == Role::kImages || role == Role::kResults) &&
        call.input(i).shape != ShapeOf(call, op, role)) {
      throw InvalidArgument("input " + std::to_string(i) +
                            " does not have the shape that the others call for");
    }
  }
  return {WithOneBatchAxis(call, ShapeOf(call, op, Role::kImages)),
          WithOneBatchAxis(call, ShapeOf(call, op, Role::kResults))};
}

Replaced InputsOfTile(Call& call, const WindowedOp& op, const Tiling& images,
                      const Tiling& results) {
  Replaced parts;
  for (int i = 0; i < call.input_count(); ++i) {
    const auto whole = [&] { return WithOneBatchAxis(call, call.input(i)); };
    if (op.inputs[i] == Role::kImagesShape) {
      parts.emplace_back(i, images.whole.shape);
    } else if (op.inputs[i] == Role::kImages) {
      parts.emplace_back(i, Read(call, whole(), images.whole));
    } else if (op.inputs[i] == Role::kResults && op.output == Role::kFilter) {
      parts.emplace_back(i, ReadCore(call, whole(), results));
    } else if (op.inputs[i] == Role::kResults) {
      parts.emplace_back(i, Read(call, whole(), results.whole));
    }
  }
  return parts;
}

// A fused op's bias is cut with the filter.
Replaced InputsOfFilterPart(Call& call, const WindowedOp& op, const FilterPart& part) {
  Replaced parts;
  for (int i = 0; i < call.input_count(); ++i) {
    if (op.inputs[i] == Role::kFilter) {
      parts.emplace_back(i, Read(call, call.input(i), part.window));
    } else if (op.inputs[i] == Role::kFilterShape) {
      parts.emplace_back(i, part.window.shape);
    } else if (op.inputs[i] == Role::kOther && call.rank(i) == 1) {
      if (call.size(i) < part.results.first + part.results.count) {
        throw InvalidArgument("the bias does not have the results' channels");
      }
      parts.emplace_back(i, call.input(i).View(part.results.first, {part.results.count}));
    }
  }
  return parts;
}

void WriteTile(Call& call, const Replaced& inputs, const Tensor& out, const Tiling& tile) {
  const Attributes changed =
      BatchAxes(call) == 1 ? Attributes() : Attributes{{"batch_dims", int64_t{1}}};
  tile.Keep(call, call.RunStock(inputs, {tile.Room(call, out)}, changed)[0], out);
}

// The tiles of some channels of the images and of the results.
template <class Visit>
void ForEachTileOf(Call& call, const WindowedOp& op, int64_t spread, const Tiling& all_images,
                   const Tiling& all_results, Visit visit) {
  const Shape &images = all_images.whole.shape, &results = all_results.whole.shape;
  std::vector<Slide> slides = SlidesOf(call, op, images, results);
  const int channels = ChannelAxis(call, images.size());
  if (images[channels] > op.limits.channels && images[channels] == results[channels]) {
    slides.push_back({channels, /*inputs=*/images[channels], /*outputs=*/images[channels],
                      /*stride=*/1, /*margin=*/0, /*step=*/op.limits.channels});
  }
  const double by_pixels = 1.0 * op.limits.pixels * std::min(images.back(), results.back());
  const int64_t piece = std::min<double>(call.queue().piece(), by_pixels);
  ChooseSteps(piece, spread, slides, images, results, op.limits.batch);
  Shape counts;
  for (const Slide& slide : slides) counts.push_back(DivideUp(slide.outputs, slide.step));
  ForEachBox(counts, 1, [&](const Box& at) {
    const auto [of_images, of_results] = TilesAt(slides, at.origin, all_images, all_results);
    visit(of_images, of_results);
  });
}

// None if the op has no filter, or one that is not large. cuDNN is tuned anew for each part's
// shape, so a lowered threshold leaves small filters whole.
std::vector<FilterPart> PartsOfFilter(Call& call, const WindowedOp& op, const Shape& images,
                                      const Shape& results) {
  constexpr int64_t kAlwaysWhole = 1 << 14, kTotalWeight = 8;
  if (op.output != Role::kFilter && !InputWith(op, Role::kFilter)) return {};
  const Shape filter = ShapeOf(call, op, Role::kFilter);
  if (Product(filter) <= std::max(call.limit(), kAlwaysWhole)) return {};
  if (call.input(0).dtype == Type::kOpaque) {  // A quantized filter may have another layout.
    if (Product(filter) > kSafeLimit) throw Declined();
    return {};
  }
  const int axis = ChannelAxis(call, images.size());
  // A fused op's activation must follow the whole sum.
  const int64_t whole_up_to =
      call.has_attribute("fused_ops") ? INT64_MAX : std::max(call.limit(), kAlwaysWhole);
  return CutFilter(filter, /*sides=*/images.size() - 2, images[axis], results[axis],
                   /*by_inputs=*/op.output == Role::kImages,
                   std::max(call.queue().piece(), kAlwaysWhole) / kTotalWeight, whole_up_to);
}

// `shared` are inputs of every tile. A filter's gradient is the total of all tiles.
void RunTiles(Call& call, const WindowedOp& op, const Tiling& all_images, const Tiling& all_results,
              const Replaced& shared, const Tensor& out) {
  const bool is_total = op.output == Role::kFilter;
  const Type type = is_total ? PartialType(out.dtype) : out.dtype;
  Total total;
  ForEachTileOf(call, op, BytesOf(type) / BytesOf(out.dtype), all_images, all_results,
                [&](const Tiling& images, const Tiling& results) {
                  Replaced inputs = InputsOfTile(call, op, images, results);
                  inputs.insert(inputs.end(), shared.begin(), shared.end());
                  if (is_total) {
                    total.Add(call, call.RunStock(inputs, {call.Temporary(type, out.shape)})[0]);
                  } else {
                    WriteTile(call, inputs, out, op.output == Role::kImages ? images : results);
                  }
                });
  if (is_total) total.Finish(call, out);
}

}  // namespace

Tensor Tiling::Room(Call& call, const Tensor& out) const {
  return core.shape == whole.shape ? ViewOrTemporary(call, out, core)
                                   : call.Temporary(out.dtype, whole.shape);
}

void Tiling::Keep(Call& call, const Tensor& room, const Tensor& out) const {
  if (core.shape == whole.shape) return Write(call, room, out, core.origin);
  Copy(call, room, Inner(), out, core.origin);
}

void CutWindows(Call& call, WindowedOp op) {
  // A fused op's further inputs are a bias, and perhaps results to add.
  for (int i = op.inputs.size(); i < call.input_count(); ++i) {
    op.inputs.push_back(call.rank(i) == call.rank(0) ? Role::kResults : Role::kOther);
  }
  const auto [images, results] = CommonShapes(call, op);
  if (op.output == Role::kResults && Product(results) == 0) return AllZeros(call);
  if (Product(images) == 0 || Product(results) == 0) throw Declined();
  SlidesOf(call, op, images, results);  // For its checks.
  const std::vector<FilterPart> parts = PartsOfFilter(call, op, images, results);
  const Tensor out = WithOneBatchAxis(call, call.AllocateOutput());
  if (parts.empty()) return RunTiles(call, op, Tiling(images), Tiling(results), {}, out);
  const int axis = ChannelAxis(call, images.size());
  const auto some = [&](const Shape& shape, const Channels& channels) {
    Tiling tiling(shape);
    const int64_t end = channels.first + channels.count;
    tiling.Set(axis, channels.first, end, channels.first, end);
    return tiling;
  };
  Total terms;
  for (const FilterPart& part : parts) {
    Tiling of_images = some(images, part.images), of_results = some(results, part.results);
    const Replaced shared = InputsOfFilterPart(call, op, part);
    if (op.output == Role::kFilter) {
      const Tensor target = ViewOrTemporary(call, out, part.window);
      RunTiles(call, op, of_images, of_results, shared, target);
      Write(call, target, out, part.window.origin);
    } else if (part.is_term) {
      Tiling& written = op.output == Role::kImages ? of_images : of_results;
      const Window place = std::exchange(written, Tiling(written.whole.shape)).whole;
      const Tensor term = call.Temporary(PartialType(out.dtype), place.shape);
      RunTiles(call, op, of_images, of_results, shared, term);
      terms.Add(call, term);
      if (!part.is_last_term) continue;
      const Tensor sum =
          std::exchange(terms, Total()).Finish(call, ViewOrTemporary(call, out, place));
      Write(call, sum, out, place.origin);
    } else {
      RunTiles(call, op, of_images, of_results, shared, out);
    }
  }
}

void ForEachTile(Call& call, const WindowedOp& op, int64_t spread,
                 const std::function<void(const Tiling&, const Tiling&)>& visit) {
  const auto [images, results] = CommonShapes(call, op);
  ForEachTileOf(call, op, spread, Tiling(images), Tiling(results), visit);
}

void CheckWindows(Call& call, const WindowedOp& op) {
  const auto [images, results] = CommonShapes(call, op);
  SlidesOf(call, op, images, results);
}

void EmptyWindowsGradient(Call& call, const WindowedOp& op) {
  const std::optional<int> sizes =
      InputWith(op, op.output == Role::kFilter ? Role::kFilterShape : Role::kImagesShape);
  if (sizes && call.size(*sizes) == call.rank(call.input_count() - 1)) {
    call.SetOutputShape(0, call.integers(*sizes));
  }
  const auto [images, results] = CommonShapes(call, op);
  SlidesOf(call, op, images, results);  // For its checks.
  const int axis = ChannelAxis(call, images.size());
  bool fits = images[axis] == results[axis];
  if (call.has_attribute("dilations")) {
    const Shape filter = ShapeOf(call, op, Role::kFilter);
    const int64_t in = filter.at(images.size() - 2), out = filter.back();
    const bool depthwise = images[axis] == in && results[axis] == in * out;
    fits = in && images[axis] && images[axis] % in == 0 && (results[axis] == out || depthwise);
  } else if (call.has_attribute("rates")) {
    fits &= ShapeOf(call, op, Role::kFilter).back() == images[axis];
  }
  if (!fits) throw InvalidArgument("the channels are none, or do not fit together");
  AllZeros(call);
}

void CheckWindowsFit(const CallSizes& call, const Shape& strides, const Shape& dilations) {
  enum { kInput, kFilter };
  const int sides = call.rank(kFilter) - 2, first = FirstSideAxis(call);
  const int more_batch_axes = call.rank(kInput) - call.rank(kFilter);
  if (more_batch_axes < 0 || call.string_attribute("padding") != "VALID") return;
  for (int side = 0; side < sides; ++side) {
    const size_t axis = first + side;
    if (axis >= strides.size() || call.dim(kInput, more_batch_axes + axis)) continue;
    const int64_t dilation = axis < dilations.size() ? dilations[axis] : 1;
    if ((call.dim(kFilter, side) - 1) * dilation >= strides[axis]) {
      throw InvalidArgument(
          "the images have shrunk to nothing, and the output's size would be negative; "
          "give the model larger images");
    }
  }
}

}  // namespace tf_int64::plans
