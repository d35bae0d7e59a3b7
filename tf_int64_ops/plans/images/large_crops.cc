#include "plans/images/large_crops.h"

#include <array>
#include <cmath>

#include "plans/core/updates.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

// A box is the top, left, bottom and right of its crop, as parts of the image's sides.
constexpr int kBoxNumbers = 4, kBoxEnd = 2;
// Stands for a row or a column outside the image. Any pixel's number that it goes into is negative.
constexpr int64_t kOutside = INT64_MIN / 4;

Tensor ByPixel(const Tensor& images) {
  return images.View(0, {Product(images.shape, 0, nhwc::kChannels), images.shape.back()});
}

}  // namespace

// For some of a crop's rows, or its columns.
struct LargeCrops::Taps {
  std::array<Tensor, 2> offsets;  // In pixels, of the image's rows before and after each.
  Tensor fractions;               // How far each is from the one to the other.
  std::vector<double> shares;     // How far it is from the box's start to its end.
};

// Some of one crop's pixels.
struct LargeCrops::Tile {
  int64_t box;
  Tensor values;  // Their part of the crops, as [rows, columns, channels].
  Taps rows, columns;

  Tensor Pixels(Call& call, int row, int column) const {
    return Apply(call, "AddV2", {rows.offsets[row], columns.offsets[column]});
  }
};

Shape OwnersOfBoxes(Call& call, const Tensor& indices, int64_t batch) {
  const Shape owners = DownloadIntegers(call, indices);
  if (std::any_of(owners.begin(), owners.end(),
                  [&](int64_t at) { return at < 0 || at >= batch; })) {
    throw OutOfRange("box_index has values outside [0, batch_size)");
  }
  return owners;
}

LargeCrops::LargeCrops(Call& call, int boxes, const Tensor& images, const Tensor& crops)
    : call_(call),
      images_(images),
      crops_(crops),
      is_bilinear_(call.string_attribute("method") == "bilinear") {
  using namespace nhwc;
  if (images.shape[kChannels] != crops.shape[kChannels] ||
      call.input(boxes).shape != Shape{crops.shape[kBatch], kBoxNumbers} ||
      call.size(boxes + 1) != crops.shape[kBatch]) {
    throw InvalidArgument("the images, the boxes and the crops do not fit together");
  }
  if (!Product(images.shape, kHeight, kChannels) || !Product(crops.shape, kHeight, kChannels)) {
    throw InvalidArgument("the sides of the images and of the crops must be positive");
  }
  boxes_ = Download<float>(call, call.input(boxes));
  owners_ = OwnersOfBoxes(call, call.input(boxes + 1), images.shape[kBatch]);
}

// The places are found in float32, as TensorFlow finds them.
LargeCrops::Taps LargeCrops::TapsAlong(int axis, int64_t box, const Box& pixels) const {
  const int side = axis - nhwc::kHeight;
  const float start = boxes_[box * kBoxNumbers + side],
              end = boxes_[box * kBoxNumbers + kBoxEnd + side];
  const int64_t last = images_.shape[axis] - 1, steps = crops_.shape[axis] - 1;
  const int64_t stride = Product(images_.shape, axis + 1, nhwc::kChannels);
  const int64_t first = side ? 0 : owners_[box] * (last + 1) * stride;
  const float length = last, ratio = steps ? length / steps : 0;
  Taps taps;
  std::array<Shape, 2> offsets;
  std::vector<float> fractions;
  for (int64_t i = pixels.origin[side]; i < pixels.origin[side] + pixels.shape[side]; ++i) {
    const float at =
        steps ? start * length + i * (end - start) * ratio : (start + end) / 2 * length;
    // The stock kernel takes NaN for the first pixel, with a weight of NaN.
    const bool is_inside = !(at < 0 || at > length);
    const float place = std::isnan(at) ? 0 : at;
    const float around[] = {is_bilinear_ ? std::floor(place) : std::round(place), std::ceil(place)};
    for (int tap : {0, 1}) {
      offsets[tap].push_back(is_inside ? first + std::min<int64_t>(around[tap], last) * stride
                                       : kOutside);
    }
    fractions.push_back(is_inside ? at - around[0] : 0);
    taps.shares.push_back(steps ? 1. * i / steps : 0.5);
  }
  Shape shape = {1, 1, 1};
  shape[side] = pixels.shape[side];
  for (int tap : {0, 1})
    taps.offsets[tap] = Upload(call_, Type::kInt64, offsets[tap]).View(0, shape);
  taps.fractions = Upload(call_, Type::kFloat32, fractions).View(0, shape);
  return taps;
}

void LargeCrops::ForEachTile(const std::function<void(const Tile&)>& visit) const {
  using namespace nhwc;
  constexpr int64_t kSpread = 32;  // Room for four corners in float32, and for their numbers.
  const int64_t channels = crops_.shape[kChannels], crop = Product(crops_.shape, kHeight);
  for (int64_t box = 0; crop && box < crops_.shape[kBatch]; ++box) {
    ForEachBox({crops_.shape[kHeight], crops_.shape[kWidth]},
               DivideUp(call_.queue().piece(), kSpread * channels), [&](const Box& pixels) {
                 const Shape shape = {pixels.shape[0], pixels.shape[1], channels};
                 visit({box, crops_.View(box * crop + pixels.first * channels, shape),
                        TapsAlong(kHeight, box, pixels), TapsAlong(kWidth, box, pixels)});
               });
  }
}

// In float32, and 0 outside the image.
Tensor LargeCrops::Corner(const Tile& tile, int row, int column) const {
  const Tensor found = RowsAt(call_, ByPixel(images_), tile.Pixels(call_, row, column));
  return CastTo(call_, found.View(0, tile.values.shape), Type::kFloat32);
}

Tensor LargeCrops::Between(const Tensor& low, const Tensor& high, const Tensor& fraction) const {
  const Tensor step = Apply(call_, "Sub", {high, low});
  return Apply(call_, "AddV2", {low, Apply(call_, "Mul", {step, fraction}, step)}, step);
}

Tensor LargeCrops::WhereInside(const Tile& tile, const Tensor& values, float otherwise) const {
  const Tensor is_outside =
      Apply(call_, "Less", {tile.Pixels(call_, 0, 0), Scalar(call_, Type::kInt64, int64_t{0})});
  return Apply(call_, "SelectV2", {is_outside, Scalar(call_, Type::kFloat32, otherwise), values});
}

void LargeCrops::Sample() {
  ForEachTile([&](const Tile& tile) {
    const auto along = [&](int row) {
      return Between(Corner(tile, row, 0), Corner(tile, row, 1), tile.columns.fractions);
    };
    const Tensor found =
        is_bilinear_ ? Between(along(0), along(1), tile.rows.fractions) : Corner(tile, 0, 0);
    const Tensor whole = WhereInside(tile, found, call_.float_attribute("extrapolation_value"));
    Write(call_, whole, tile.values, {0, 0, 0});
  });
}

// The stock kernel raises where the program wants the same bits in every run.
void LargeCrops::SpreadOverImages() {
  if (call_.deterministic()) throw Declined();
  FillWith(call_, images_, nullptr);
  const Tensor one = Scalar(call_, Type::kFloat32, 1.f);
  const auto weighed = [&](const Tensor& values, const Taps& taps, int tap) {
    if (!is_bilinear_) return values;
    return Apply(call_, "Mul",
                 {values, tap ? taps.fractions : Apply(call_, "Sub", {one, taps.fractions})});
  };
  const Tensor table = ByPixel(images_);
  const int taps = is_bilinear_ ? 2 : 1;
  ForEachTile([&](const Tile& tile) {
    for (int row = 0; row < taps; ++row) {
      const Tensor of_row = weighed(tile.values, tile.rows, row);
      for (int column = 0; column < taps; ++column) {
        const Tensor pixels = tile.Pixels(call_, row, column);
        Scatter(call_.queue(), table, pixels, RowsOf(table, pixels.size()),
                CastTo(call_, weighed(of_row, tile.columns, column), table.dtype), Combine::kAdd);
      }
    }
  });
}

// A row moves with the box's end by its share, and with the start by the rest. So does a column.
void LargeCrops::SumForBoxes(const Tensor& out) {
  std::vector<double> totals(boxes_.size());
  ForEachTile([&](const Tile& tile) {
    const Tensor corners[2][2] = {{Corner(tile, 0, 0), Corner(tile, 0, 1)},
                                  {Corner(tile, 1, 0), Corner(tile, 1, 1)}};
    for (int side : {0, 1}) {
      const auto edge = [&](int tap) {
        return side ? Between(corners[0][tap], corners[1][tap], tile.rows.fractions)
                    : Between(corners[tap][0], corners[tap][1], tile.columns.fractions);
      };
      const Tensor slopes =
          Apply(call_, "Mul", {Apply(call_, "Sub", {edge(1), edge(0)}), tile.values});
      const std::vector<float> sums = Download<float>(
          call_, Apply(call_, "Sum", {WhereInside(tile, slopes, 0), Shape{1 - side, 2}}));
      const std::vector<double>& shares = (side ? tile.columns : tile.rows).shares;
      const int64_t start = tile.box * kBoxNumbers + side,
                    last = images_.shape[nhwc::kHeight + side] - 1;
      for (size_t i = 0; i < sums.size(); ++i) {
        totals[start] += (1 - shares[i]) * sums[i] * last;
        totals[start + kBoxEnd] += shares[i] * sums[i] * last;
      }
    }
  });
  call_.queue().Upload(out.data, std::vector<float>(totals.begin(), totals.end()).data(),
                       out.bytes());
}

}  // namespace tf_int64::plans
