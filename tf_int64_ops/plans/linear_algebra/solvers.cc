// Solvers and factorizations take some matrices at a time. k labels a solve's right-hand sides.
//
// A stock kernel ends the process if there is no room for its workspace, or for its arrays of
// pointers and statuses. So a call of any size takes its plan when the card is nearly full. The
// pieces are then as small as the room demands, and the room for each is tried first.

#include "plans/core/cut.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

namespace solver {
enum Input { kMatrix, kSides };
// The kernels copy and transpose their matrices, and some have a workspace of as much again.
constexpr int64_t kSpread = 4;
// A batched routine gets no more matrices than any axis of a grid takes. Where the kernel makes a
// call for each matrix, it keeps all of their workspaces until the last has ended.
constexpr int64_t kMostInBatch = kMaxGridHeight, kMostInLoop = 1024;
// The most numbers that those workspaces may take together.
constexpr int64_t kMostWorkspace = kMaxPiece / kSpread;
// The largest side for which an SVD is batched.
constexpr int64_t kLargestJacobiSide = 32;
// Before CUDA 12.1, cuBLAS's batched triangular solve fails with more.
constexpr int64_t kMostSides = 524280;
// cuSPARSE counts a tridiagonal solve's buffer in 32 bits. It is at most this many times its
// diagonals and sides, or with one side this many numbers for each row.
constexpr int64_t kBufferCopies = 4, kBufferPerRow = 16;
// Free memory lies in several blocks, so only a part of it is counted on.
constexpr int64_t kRoomMargin = 2;
// The pointers and statuses take at most a byte for this many elements of a full piece.
constexpr int64_t kElementsPerStatusByte = 256;
// The free bytes that even the smallest call needs to go without a plan.
constexpr int64_t kAmpleRoom = 256 << 20;
}  // namespace solver

// Of input 0, or 0 if that has no matrices.
int64_t MatrixSize(const CallSizes& call) {
  const int rank = call.rank(0);
  return rank < 2 ? 0 : call.dim(0, rank - 2) * call.dim(0, rank - 1);
}

int64_t MatrixCount(const CallSizes& call) {
  return call.size(0) / std::max<int64_t>(MatrixSize(call), 1);
}

void RequireMatrixFits(int64_t size) {
  if (size <= kStockLimit) return;
  throw TooLarge("one matrix has " + std::to_string(size) +
                 " elements, and NVIDIA's solvers take at most " + std::to_string(kStockLimit) +
                 ". Run it under tf.device(\"/CPU:0\").");
}

bool IsBatchedSvd(const CallSizes& call, int64_t rows, int64_t columns) {
  return std::max(rows, columns) <= solver::kLargestJacobiSide &&
         (rows == columns || call.flag("full_matrices"));
}

// The numbers that the kernel keeps for each matrix, if it makes a call for each: those of
// eigenvalues and of most SVDs. These are upper bounds on what cuSOLVER 12.0 asks for on an H100. A
// small or narrow matrix needs many times its size.
double LoopWorkspace(const CallSizes& call) {
  const int rank = call.rank(0);
  if (rank < 2) return 0;
  const double rows = call.dim(0, rank - 2), columns = call.dim(0, rank - 1);
  const double m = std::max(rows, columns), n = std::min(rows, columns);
  if (call.has_attribute("compute_v")) return 4 * n * n + 512 * n + (1 << 17);
  if (!call.has_attribute("compute_uv") || IsBatchedSvd(call, m, n) || !n) return 0;
  return 3 * m * n + 260 * m + (m > n ? 3 * n * n + (1 << 20) : 1 << 17);
}

// For one matrix of the batch, with its sides or its singular vectors.
double RoomForOne(const CallSizes& call) {
  const bool has_full_vectors = call.flag("compute_uv") && call.flag("full_matrices");
  double elements = 0;
  for (int i = 0; i < call.input_count(); ++i) {
    const int rank = call.rank(i);
    if (rank < 2) continue;
    const double rows = call.dim(i, rank - 2), columns = call.dim(i, rank - 1);
    elements += has_full_vectors ? rows * rows + columns * columns : rows * columns;
  }
  return (elements * solver::kSpread + LoopWorkspace(call)) * BytesOf(call.input_type(0)) *
         solver::kRoomMargin;
}

bool IsShortOfRoom(const CallSizes& call) {
  double count = 1;  // Of the batch that the inputs broadcast to.
  for (int from_end = 3; from_end <= std::max(call.rank(0), call.rank(call.input_count() - 1));
       ++from_end) {
    int64_t side = 1;
    for (int i = 0; i < call.input_count(); ++i) {
      if (from_end <= call.rank(i)) side = std::max(side, call.dim(i, call.rank(i) - from_end));
    }
    count *= side;
  }
  return count * RoomForOne(call) + solver::kAmpleRoom > call.free_bytes();
}

int64_t MostInRoom(const CallSizes& call, int64_t most) {
  return std::clamp<double>(call.free_bytes() / RoomForOne(call), 1, most);
}

// Raises unless the card can hold tensors like these as well.
void RunIfRoom(Call& call, Piece& piece, Tensors room) {
  for (Tensor& tensor : room) tensor = TemporaryLike(call, tensor);
  const int64_t statuses = DivideUp(call.queue().piece(), solver::kElementsPerStatusByte);
  room.push_back(call.Temporary(Type::kUint8, {statuses}));
  room.clear();
  call.RunStock(piece.inputs, piece.outputs);
}

// The most matrices in one run of a kernel that has this LoopWorkspace.
int64_t MostInCall(double workspace) {
  using namespace solver;
  return workspace ? std::clamp<double>(kMostWorkspace / workspace, 1, kMostInLoop) : kMostInBatch;
}

// The same, with the workspaces of the piece's matrices.
void RunLoopIfRoom(Call& call, Piece& piece, Tensors room) {
  const double each = LoopWorkspace(call);
  const Tensor& in = piece.input(0);
  room.push_back(in.View(0, {std::min<int64_t>(in.shape[0] * each, kStockLimit)}));
  try {
    RunIfRoom(call, piece, room);
  } catch (...) {
    // The library is asked first, since another release of it may need less.
    if (each <= kStockLimit) throw;
    throw TooLarge("one matrix needs a workspace of about " + std::to_string(int64_t(each)) +
                   " numbers, and NVIDIA's solvers take at most " + std::to_string(kStockLimit) +
                   ". Run it under tf.device(\"/CPU:0\").");
  }
}

// The first `outputs` have a part for each matrix. The kernel takes `copies` of its input, and one
// of its singular vectors.
void FactorizeSome(Call& call, int outputs, int copies) {
  const Tensor in = call.input(0);
  const int64_t count = in.rank() < 2 ? 0 : Product({in.shape.begin(), in.shape.end() - 2});
  if (!count) throw Declined();
  RequireMatrixFits(MatrixSize(call));
  for (int i = 0; i < outputs; ++i) RequireMatrixFits(Product(call.output_shape(i)) / count);
  Cut cut(call, solver::kSpread);
  cut.In(0, in.View(0, {count, in.shape.end()[-2], in.shape.back()}), "r..");
  for (int i = 0; i < outputs; ++i) {
    // Cholesky, LU and the inverse may overwrite their input, as stock does.
    const bool is_in_place = i == 0 && call.output_shape() == in.shape;
    const Tensor out = is_in_place ? call.AllocateOutput(i, {0}) : call.AllocateOutput(i);
    cut.Out(out.View(0, {count, out.size() / count}), "r.");
  }
  // An empty matrix has a determinant and full singular vectors, which need no solver.
  if (!in.size()) return cut.Run();
  const double workspace = LoopWorkspace(call);
  cut.AtMost('r', StepWithin(MostInRoom(call, MostInCall(workspace)))).Run([&](Piece& piece) {
    Tensors room(copies, piece.input(0));
    if (call.flag("compute_uv")) room.insert(room.end(), {piece.outputs[1], piece.outputs[2]});
    (workspace ? RunLoopIfRoom : RunIfRoom)(call, piece, room);
  });
}

void Factorize(Call& call, int copies) { FactorizeSome(call, call.output_count(), copies); }

// Without the vectors, the kernel gives a scalar in their place.
void Eigenvalues(Call& call) {
  FactorizeSome(call, call.flag("compute_v") ? 2 : 1, /*copies=*/2);
  if (!call.flag("compute_v")) Zeros(call, 1, {});
}

bool MayLackWorkspaces(const CallSizes& call) {
  const double workspace = LoopWorkspace(call);
  return MatrixCount(call) > MostInCall(workspace) || workspace > solver::kMostWorkspace ||
         IsShortOfRoom(call);
}

void SingularValues(Call& call) {
  const int outputs = call.flag("compute_uv") ? 3 : 1;
  FactorizeSome(call, outputs, /*copies=*/2);
  for (int i = outputs; i < call.output_count(); ++i) Zeros(call, i, {0});
}

// Only a triangular solve broadcasts its batch. The kernel takes `copies` of its matrices, and then
// one of its sides.
void SolveSome(Call& call, bool broadcasts, int64_t spread, int copies) {
  using namespace solver;
  const Shape matrix = call.input(kMatrix).shape, sides = call.input(kSides).shape;
  if (std::min(matrix.size(), sides.size()) < 2) throw Declined();
  if (!broadcasts &&
      !std::equal(matrix.begin(), matrix.end() - 2, sides.begin(), sides.end() - 2)) {
    throw InvalidArgument("the inputs' batches differ");
  }
  if (!call.size(kMatrix) || !call.size(kSides)) return AllZeros(call);  // The result is empty.
  RequireMatrixFits(MatrixSize(call));
  const Tensor out = call.AllocateOutput();
  const std::string batch = Labels(out.rank() - 2);
  const auto labels = [&](int rank, const char* last) {
    return batch.substr(out.rank() - rank) + last;
  };
  // An array that is full with the most matrices that a piece may have.
  Shape weights(out.shape.begin(), out.shape.end() - 2);
  weights.push_back(DivideUp(call.queue().piece() / spread, MostInRoom(call, kMostInBatch)));
  Cut cut(call, spread);
  cut.In(kMatrix, labels(matrix.size(), "..")).In(kSides, labels(sides.size(), ".k"));
  cut.Out(out, labels(out.rank(), ".k")).Hidden(weights, batch + ".");
  cut.AtMost('k', StepWithin(kMostSides)).Run([&](Piece& piece) {
    Tensors room(copies, piece.input(kMatrix));
    if (copies) room.push_back(piece.input(kSides));
    RunIfRoom(call, piece, room);
  });
}

bool TriangularSolveMayFail(const CallSizes& call) {
  using namespace solver;
  return (call.rank(kSides) && call.dim(kSides, call.rank(kSides) - 1) > kMostSides) ||
         IsShortOfRoom(call);
}

bool MayOverflowBuffer(const CallSizes& call) {
  using namespace solver;
  const double elements = 1.0 * call.size(kMatrix) + call.size(kSides);
  return elements * kBufferCopies * BytesOf(call.input_type(kMatrix)) > call.limit();
}

// One system that is too long for cuSPARSE goes to the CPU.
void SolveTridiagonal(Call& call) {
  using namespace solver;
  const int64_t bytes = BytesOf(call.input_type(kMatrix)), rows = MatrixSize(call) / 3;
  if (rows * kBufferPerRow * bytes > 2 * call.limit()) return call.RunOnHost();
  SolveSome(call, /*broadcasts=*/false, /*spread=*/kBufferCopies * bytes, /*copies=*/0);
}

}  // namespace

void AddSolversRules(RuleTable& table) {
  using solver::kSpread;
  table.For("Cholesky").Plan("rows", With(Factorize, /*copies=*/0));
  table.For("LogMatrixDeterminant Lu MatrixDeterminant MatrixInverse")
      .Plan("rows", With(Factorize, /*copies=*/2));
  table.For("SelfAdjointEigV2").Plan("rows", Eigenvalues).Hazard(MayLackWorkspaces);
  table.For("Svd").Plan("rows", SingularValues).Hazard(MayLackWorkspaces);
  table.For("MatrixSolve")
      .Plan("rows", With(SolveSome, /*broadcasts=*/false, kSpread, /*copies=*/2));
  table.For("MatrixTriangularSolve")
      .Plan("rows", With(SolveSome, /*broadcasts=*/true, kSpread, /*copies=*/0))
      .Hazard(TriangularSolveMayFail);
  table.For("TridiagonalSolve").Plan("rows", SolveTridiagonal).Hazard(MayOverflowBuffer);
  table.For("Cholesky LogMatrixDeterminant Lu MatrixDeterminant MatrixInverse MatrixSolve")
      .Hazard(IsShortOfRoom);
  // Each has a loop over all elements that wraps just under 2^31.
  table.For("Cholesky Lu MatrixInverse MatrixSolve SelfAdjointEigV2 Svd").FailsEarly();
  table
      .For(
          "Cholesky LogMatrixDeterminant Lu MatrixDeterminant MatrixInverse MatrixSolve "
          "MatrixTriangularSolve SelfAdjointEigV2 Svd")
      .Needs(Vectors::kTemporariesAndOutputs);
  table.For("Lu").WhenEmpty(AllZeros);
  table.For("TridiagonalSolve").WhenEmpty(AllZeros, /*inputs=*/2);
}

}  // namespace tf_int64::plans
