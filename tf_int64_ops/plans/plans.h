// The plans, and the table that gives each op its rule.
#pragma once

#include <string_view>

#include "plans/call.h"

namespace tf_int64 {

// Stock kernels fail a little below 2^31 too: a grid-stride loop's `int` wraps on its last step,
// which is a few million elements at most.
constexpr int64_t kStockLimit = (int64_t{1} << 31) - 1;
constexpr int64_t kSafeLimit = kStockLimit + 1 - (int64_t{1} << 24);

// Runs a large call. False, before it has allocated anything, if the call is not of a form that
// it handles.
using Plan = bool (*)(Call&);

// At least the output's size for the usual forms of a call, and cheap. It may not assume that the
// inputs are valid.
using OutputBound = double (*)(const CallSizes&);

// A variable stands as its value, without data.
struct Inputs : std::vector<Tensor> {
  bool deterministic;  // Some ops choose other kernels when they must be.
  int64_t batch_dims;  // The attribute of that name, or 0.
};

// Whether the stock kernel is right for these inputs at any size. It may not assume that the inputs
// are valid.
using PassCondition = bool (*)(const Inputs& inputs);

struct Rule {
  std::string_view kind;
  Plan plan = nullptr;
  OutputBound output_bound = nullptr;  // For an op whose output can be larger than its inputs.
  bool passes = false;                 // The stock kernel is right at any size.
  bool fails_early = false;            // The stock kernel is wrong above kSafeLimit.
  PassCondition passes_if = nullptr;
};

// An op that is not listed gets the guard alone.
const std::vector<std::pair<std::string_view, Rule>>& Rules();

namespace plans {

// map.cc
bool Map(Call&);
bool MapInOrder(Call&);
bool Select(Call&);
bool BiasAdd(Call&);
bool Fill(Call&);
double BroadcastBound(const CallSizes&);

// convolution.cc
bool Convolution(Call&);
bool ConvolutionInputGradient(Call&);
bool ConvolutionFilterGradient(Call&);
double ConvolutionBound(const CallSizes&);

// strided_copy.cc
bool Transpose(Call&);
bool Tile(Call&);
bool BroadcastTo(Call&);
bool Reverse(Call&);
bool Concat(Call&);
bool Pack(Call&);
bool Pad(Call&);
double PadBound(const CallSizes&);
double TotalBound(const CallSizes&);

// slice.cc
bool Slice(Call&);
bool StridedSlice(Call&);
bool StridedSliceGradient(Call&);

// reduce.cc
bool ReduceSum(Call&);
bool ReduceMean(Call&);
bool BiasGradient(Call&);

// passes.cc
bool GatherPasses(const Inputs&);
bool GatherNdPasses(const Inputs&);
bool ScatterPasses(const Inputs&);
bool SegmentSumPasses(const Inputs&);
bool AxesFit(const Inputs&);

// resample.cc
bool Resize(Call&);
bool ResizeGradient(Call&);
double ResizeBound(const CallSizes&);

}  // namespace plans
}  // namespace tf_int64
