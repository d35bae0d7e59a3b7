// The sizes that set our kernels' speed, and not their results. `./build.sh evidence` also builds
// and times the smaller and the larger of each.
#pragma once

#ifndef TF_INT64_TILE_STEP
#define TF_INT64_TILE_STEP 0
#endif
#define TF_INT64_TUNED(smaller, shipped, larger) \
  (TF_INT64_TILE_STEP < 0 ? (smaller) : TF_INT64_TILE_STEP > 0 ? (larger) : (shipped))

namespace tf_int64::device {

// Loads that a copying thread starts before its first store, to hide their latency.
constexpr int kCopiesPerThread = TF_INT64_TUNED(2, 4, 8);
// The elements in a transpose's tile, of up to 4 bytes each. Of wider ones it holds a quarter.
constexpr int kNarrowTileElements = TF_INT64_TUNED(2048, 4096, 8192);
// The bytes in a row of the tile of a transpose whose rows start anywhere.
constexpr int kOddTileRowBytes = TF_INT64_TUNED(192, 256, 384);
// A transpose's blocks take 2 to this power tiles along the output's rows before they move on along
// the input's. Those that run together then write long stretches of memory, as well as read them.
constexpr int kLogTileGroup = TF_INT64_TUNED(2, 4, 6);
// The resized rows that share one table of their columns.
constexpr int kResizeTileRows = TF_INT64_TUNED(8, 16, 32);
// The bytes of short rows that a block stages to sum them.
constexpr int kShortSumBytes = TF_INT64_TUNED(8, 16, 32) << 10;
// With fewer results than this, a sum's terms are sliced until the threads fill an A100 or an H100.
constexpr int kBusyThreads = TF_INT64_TUNED(1 << 17, 1 << 18, 1 << 19);

}  // namespace tf_int64::device
