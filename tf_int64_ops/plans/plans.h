// The plans, and the table that gives each op its rule.
#pragma once

#include <map>
#include <string_view>

#include "kernels/indexed.h"
#include "plans/call.h"

namespace tf_int64 {

// Stock kernels fail a little below 2^31 too: a grid-stride loop's `int` wraps on its last step,
// which is a few million elements at most.
constexpr int64_t kStockLimit = (int64_t{1} << 31) - 1;
constexpr int64_t kSafeLimit = kStockLimit + 1 - (int64_t{1} << 24);
// For a kernel that adds two indices in an `int`.
constexpr int64_t kHalfLimit = int64_t{1} << 30;
// A piece of a convolution or pooling is smaller than others: cuDNN's workspace, the autotuner's
// buffers and a change of layout all grow with it, and this many elements still fill a device.
constexpr int64_t kMaxWindowsPiece = int64_t{1} << 28;
// The most samples that cuDNN's pooling and local response normalization always take, and the most
// channels that its pooling does.
constexpr int64_t kMaxCudnnBatch = 65535, kMaxCudnnChannels = 65535;
// The limits of a launch.
constexpr int64_t kMaxGridHeight = 65535, kSharedMemoryBytes = 48 << 10;
// The stock reduction of rows that have one column launches this many threads for each, and counts
// them in an `int`.
constexpr int64_t kThreadsPerRow = 32;

// Runs a large or an empty call, or throws Declined.
using Plan = void (*)(Call&);

// At least the output's size for the usual forms of a call, and cheap. It may not assume that the
// inputs are valid.
using OutputBound = double (*)(const CallSizes&);

// A variable stands as its value, without data.
struct Inputs : std::vector<Tensor> {
  bool deterministic;        // Some ops choose other kernels when they must be.
  int64_t batch_dims;        // The attribute of that name, or 0.
  int64_t limit;             // The size above which a tensor is large.
  int64_t axis = -1;         // The attribute of that name.
  std::string padding = "";  // Likewise.
  bool uses_nccl = false;    // Whether a collective would.
};

// Whether the stock kernel is right for these inputs at any size. It may not assume that the inputs
// are valid.
using PassCondition = bool (*)(const Inputs& inputs);

// Whether a size inside the stock kernel may overflow, or an output stay unwritten, though no
// tensor is large or empty. It is cheap, and may not assume that the inputs are valid.
using Hazard = bool (*)(const CallSizes&);

struct Rule {
  std::string_view kind;
  Plan plan = nullptr;
  OutputBound output_bound = nullptr;  // For an op whose output can be larger than its inputs.
  bool passes = false;                 // The stock kernel is right at any size.
  bool fails_early = false;            // The stock kernel is wrong above kSafeLimit.
  bool in_place = false;               // The op writes to an input that is no variable.
  PassCondition passes_if = nullptr;
  bool bound_is_work = false;  // The bound is of what the kernel counts, though no tensor holds it.
  int64_t limit = kSafeLimit;  // The plan takes over above this size. At least kHalfLimit.
  Plan when_empty = nullptr;   // It takes over if one of the first `empty_inputs` inputs is empty.
  int empty_inputs = 0;
  Hazard hazard = nullptr;  // The detour then takes over, or else the plan.
  Plan detour = nullptr;
};

// How much of a call can bring its rule into play, if no input is large or empty. With the two
// products, each factor is taken as one more than it is, and the whole kThreadsPerRow times.
enum class Screening : uint8_t {
  kNone,    // Nothing: the rule has no bound and no hazard.
  kSizes,   // The bound is at most the product of the inputs' sizes.
  kShapes,  // It is at most that, times the product of the integers in host memory.
  kByRule,
};
Screening ScreeningOf(const Rule& rule);

// The tables separate names by spaces.
std::vector<std::string_view> Words(std::string_view text);

// An op that is not listed gets the guard alone.
const std::map<std::string_view, Rule>& Rules();

namespace plans {

// batch_norm.cc
void BatchNorm(Call&);
void BatchNormGradient(Call&);
double BatchNormBound(const CallSizes&);
double BatchNormGradientBound(const CallSizes&);

// blocks.cc
void SpaceToDepth(Call&);
void DepthToSpace(Call&);
void SpaceToBatch(Call&);
void BatchToSpace(Call&);
void ImagePatches(Call&);

// counts.cc
void CountBins(Call&);
void Histogram(Call&);
double CountsBound(const CallSizes&);
double DenseCountsBound(const CallSizes&);
double HistogramBound(const CallSizes&);

// depthwise.cc. `images` is the input that has the batch.
bool OverflowsSmallImageKernel(const CallSizes&, int images);
void AvoidSmallImageKernel(Call&, int images);
bool OverflowsFilterGradient(const CallSizes&);
void FilterGradientByChannels(Call&);

// detection.cc
bool OverflowsMask(const CallSizes&);
bool OverflowsMaskOrPads(const CallSizes&);
void Suppress(Call&);
bool MayProposeTooMany(const CallSizes&);
void LimitProposals(Call&);

// diagonals.cc
void BandPart(Call&);
void MatrixFromDiagonals(Call&);
void SetDiagonals(Call&);
void DiagonalsOfMatrix(Call&);
void TensorFromDiagonal(Call&);
void DiagonalOfTensor(Call&);

// empty.cc
void AllZeros(Call&);
void CheckWindowsFit(const CallSizes& call, const Shape& strides, const Shape& dilations);
void EmptyConvolution(Call&);
void EmptyDepthwiseConvolution(Call&);
void EmptyBatchNorm(Call&);
void EmptyBatchNormGradient(Call&);
void EmptyMaxPool(Call&);
void EmptyFusedProduct(Call&);
void EmptyBlockLstm(Call&);
bool StopsEarly(const CallSizes&);
void ClearGatesFirst(Call&);
void EmptyCsrProduct(Call&);
void EmptyProposals(Call&);
void EmptyDiagonals(Call&);
void EmptySparseSegments(Call&);
void EmptySparseSegmentsGradient(Call&);
void EmptySuppression(Call&);
void EmptyFillGradient(Call&);
void EmptyReorder(Call&);
void EmptySparseConcat(Call&);
void EmptyCtcLoss(Call&);
void RejectRowlessEntries(Call&);
double RowlessEntriesBound(const CallSizes&);

// gather.cc
void GatherAlongAxis(Call&);
void GatherByCoordinates(Call&);

// images.cc
void EachPixel(Call&);
void EachPlane(Call&);
void AdjustContrast(Call&);
void TransformImages(Call&);
void Crop(Call&);
void CropImageGradient(Call&);
void CropBoxesGradient(Call&);

// lists.cc
void StackList(Call&);
void GatherFromList(Call&);
void ConcatList(Call&);
void GatherFromArray(Call&);
void ConcatArray(Call&);
void ScatterToArray(Call&);
void SplitToArray(Call&);
double JoinedArrayBound(const CallSizes&);

// map.cc
void Map(Call&);
void MapInOrder(Call&);
void MapFlat(Call&);
void Clip(Call&);
void Select(Call&);
void BiasAdd(Call&);
void Fill(Call&);
void Check(Call&);
void MakeRange(Call&);
double BroadcastBound(const CallSizes&);

// optimizers.cc
void DenseUpdate(Call&);
void SparseUpdate(Call&);

// pad.cc
void Pad(Call&);
void MirrorPad(Call&);
void MirrorPadGradient(Call&);
double PadBound(const CallSizes&);

// passes.cc
bool HoldsVariants(const Inputs&);
bool LikePasses(const Inputs&);
bool BroadcastPasses(const Inputs&);
bool GatherPasses(const Inputs&);
bool GatherNdPasses(const Inputs&);
bool ReluRejects(const Inputs&);
bool ScatterPasses(const Inputs&);
bool SegmentSumPasses(const Inputs&);
bool AxesFit(const Inputs&);
bool PatchesPass(const Inputs&);
bool OneHotPasses(const Inputs&);

// product.cc
void MatrixProduct(Call&);
void FusedProduct(Call&);
void BatchProduct(Call&);
void Einsum(Call&);
void SparseProduct(Call&);
double SparseProductBound(const CallSizes&);

// random.cc
void Stateful(Call&, int shape_input);
void Stateless(Call&, const char* op, bool rejects);
void Gamma(Call&);
void TruncatedNormalByRow(Call&);
void Categorical(Call&);
void StatelessCategorical(Call&);
double CategoricalBound(const CallSizes&);

// recurrent.cc
void Recur(Call&);
void RecurBackward(Call&);
void EmptyOlderRecurrence(Call&);
double RecurBound(const CallSizes&);
double RecurBackwardBound(const CallSizes&);

// reduce.cc
void ReduceSum(Call&);
void ReduceMean(Call&);
void ReduceMax(Call&);
void ReduceMin(Call&);
void ReduceProduct(Call&);
void ReduceAll(Call&);
void ReduceAny(Call&);
void Norm(Call&);
void HalfSumOfSquares(Call&);
void BiasGradient(Call&);
double BiasGradientBound(const CallSizes&);

// resample.cc
void Resize(Call&);
void ResizeGradient(Call&);
void BilinearGradient(Call&);
double ResizeBound(const CallSizes&);

// rows.cc
void Softmax(Call&);
void LogSoftmax(Call&);
void CrossEntropy(Call&);
void SparseCrossEntropy(Call&);
void InTopK(Call&);
void SearchSorted(Call&);
void LastAxis(Call&);
void LastAxisOfTwo(Call&);
void TridiagonalProduct(Call&);
void ReverseSequences(Call&);
void FakeQuantize(Call&);
void FakeQuantizeGradient(Call&);
void FakeQuantizeGradientByChannel(Call&);
void QuantizeAndBack(Call&);
void QuantizeAndBackGradient(Call&);
void LstmCell(Call&);
double OneColumnBound(const CallSizes&);

// scan.cc
void Scan(Call&);
void RunningSum(Call&);

// scatter.cc
void ScatterRows(Call&, Combine combine);
void ScatterToVariable(Call&, Combine combine);
void ScatterToCopy(Call&, Combine combine);
void ScatterToZeros(Call&);
void ScatterInPlace(Call&, Combine combine);
void UnsortedSegments(Call&, Combine combine);
void SparseToDense(Call&);
void OneHot(Call&);
void Stitch(Call&);
bool SpreadsScalarTooFar(const CallSizes&);

// segments.cc
// `averages` says whether the op divides by a segment's length, or by its root.
void SortedSegments(Call&, bool averages);
void SegmentsByColumns(Call&);
void SparseSegments(Call&, bool averages);
void SparseSegmentsGradient(Call&, bool averages);
bool MayOverflowLength(const CallSizes&);
bool MayOverflowLengthOrRow(const CallSizes&);
// The kernels take the number of segments, which is the last input, in the type of the ids.
bool HasTooManySegments(const CallSizes&);
bool MayOverflowLengthOrSegments(const CallSizes&);
void RejectSegments(Call&);

// selection.cc
void TopK(Call&);
void ArgExtreme(Call&);
void Where(Call&);
void Partition(Call&);

// slice.cc
void Slice(Call&);
void StridedSlice(Call&);
void StridedSliceGradient(Call&);
void AssignVariableSlice(Call&);
void UpdateSlice(Call&);

// sparse.cc
bool HasSeveralCoordinates(const CallSizes&);
void Reorder(Call&);
bool OverflowsSlice(const CallSizes&);
void RejectSlice(Call&);
bool MayOverflowConcat(const CallSizes&);
void CheckConcat(Call&);
bool HasTooManyColumns(const CallSizes&);
void RejectColumns(Call&);
// Each matrix of a CSR batch takes `bytes` of a block's shared memory.
bool OverflowsSharedMemory(const CallSizes&, int64_t bytes);
void RejectMatrices(Call&, int64_t bytes);
bool MisplacesFactors(const CallSizes&);
void ScaleEachMatrix(Call&);

// strided_copy.cc
bool HasInt8Sizes(const CallSizes&);
void Transpose(Call&);
void ConjugateTranspose(Call&);
void Tile(Call&);
void BroadcastTo(Call&);
void Reverse(Call&);
void ReverseMarked(Call&);
void Roll(Call&);
void Concat(Call&);
void ConcatAxisFirst(Call&);
void Pack(Call&);
void Split(Call&);
void SplitBySizes(Call&);
void Unpack(Call&);
void UpdateRow(Call&);
double TotalBound(const CallSizes&);

// windows.cc
// The most that one piece may have.
struct WindowLimits {
  int64_t batch = INT64_MAX;
  int64_t channels = INT64_MAX;  // Only for an op that keeps its channels apart.
};
constexpr WindowLimits kPoolingLimits{kMaxCudnnBatch, kMaxCudnnChannels};
// `roles` has a letter for each input, and `result` is the output's: 'i' is like the images, 'o'
// like the windows' results, and 'f' like the filter. 's' is the images' shape, 'k' the window's
// sizes, which its strides follow, and '.' anything else.
void Windows(Call&, std::string roles, char result, WindowLimits limits);
// For a gradient, one of whose tensors is empty.
void EmptyWindows(Call&, std::string roles, char result);
void PoolWithIndices(Call&);
bool HasTooManyIntegerPixels(const CallSizes&);
bool HasTooManyIntegerPixelsBackward(const CallSizes&);
// `images` is an input that has the batch and the channels.
double PoolingBound(const CallSizes&, int images);
double MaxPoolingBound(const CallSizes&);
double ConvolutionBound(const CallSizes&);

}  // namespace plans
}  // namespace tf_int64
