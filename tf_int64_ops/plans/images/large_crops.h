// Crops where one channel of an image or of a crop is too large for the stock kernel. The host
// finds where a crop's rows and columns lie, and our kernels read or write the four pixels around
// each.
#pragma once

#include "plans/core/parts.h"

namespace tf_int64::plans {

// Each box's image. Throws InvalidArgument if one is not in the batch.
Shape OwnersOfBoxes(Call& call, const Tensor& indices, int64_t batch);

class LargeCrops {
 public:
  // `boxes` is that input of the op, and is followed by each box's image. `images` and `crops` may
  // be the gradients of those.
  LargeCrops(Call& call, int boxes, const Tensor& images, const Tensor& crops);

  // Writes the crops.
  void Sample();
  // Writes the images' gradient.
  void SpreadOverImages();
  // Writes the boxes' gradient.
  void SumForBoxes(const Tensor& out);

 private:
  struct Taps;
  struct Tile;

  Taps TapsAlong(int axis, int64_t box, const Box& pixels) const;
  void ForEachTile(const std::function<void(const Tile&)>& visit) const;
  Tensor Corner(const Tile& tile, int row, int column) const;
  Tensor Between(const Tensor& low, const Tensor& high, const Tensor& fraction) const;
  Tensor WhereInside(const Tile& tile, const Tensor& values, float otherwise) const;

  Call& call_;
  const Tensor images_, crops_;
  const bool is_bilinear_;
  std::vector<float> boxes_;
  Shape owners_;
};

}  // namespace tf_int64::plans
