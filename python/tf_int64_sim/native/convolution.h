// Convolution and its two gradients, as matrix products.
#pragma once

#include <functional>
#include <vector>

#include "images.h"

namespace sim {

struct Convolution {
  enum Pass { kForward, kInputGradient, kFilterGradient } pass;
  // The filter's "samples" are its output channels. One of the three is written, by `pass`.
  Images x, filter, y;
  Window window;
  double alpha = 1, beta = 0;
  // Changes a sample of the forward result before it is stored.
  std::function<void(int64_t, std::vector<double>&)> epilogue{};
};

void Compute(const Convolution& convolution);

}  // namespace sim
