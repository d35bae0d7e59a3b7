// cuSPARSE's tridiagonal solves. Those without pivoting get LAPACK's, which pivots.
#include <limits>

#include "cusparse_handle.h"
#include "lapack.h"

using namespace sim;

namespace {

// At least what NVIDIA's library asks for. It counts these bytes in 32 bits, and wraps.
template <class T>
cusparseStatus_t TellBuffer(double rows, double columns, bool pivots, size_t* bytes) {
  const double needed = (1 << 17) + sizeof(T) * rows * (pivots ? 16 : 4 * (columns + 3));
  if (needed > UINT32_MAX) {
    return Refuse(CUSPARSE_STATUS_INVALID_VALUE, "a tridiagonal solve's buffer above 4 GiB");
  }
  *bytes = needed;
  return CUSPARSE_STATUS_SUCCESS;
}

struct Systems {
  int rows, columns, stride, count;
  const void *below, *main, *above;
  void* sides;
};

template <class T>
cusparseStatus_t SolveTridiagonal(const char* name, cusparseHandle_t handle, Systems given,
                                  bool pivots, void* buffer) {
  size_t bytes;
  const double columns = 1.0 * given.columns * given.count;
  if (const auto refusal = TellBuffer<T>(given.rows, columns, pivots, &bytes)) return refusal;
  return RunSparseCall(name, handle, [=] {
    RequireValid(given.rows >= 3, "fewer than 3 rows");
    RequireArray<char>(buffer, bytes, "the buffer");
    const auto batch = [&](const void* data, int width) {
      return Batch<T>::Spaced(data, given.rows, width, given.stride, given.count);
    };
    const Batch<T> below = batch(given.below, 1), main = batch(given.main, 1),
                   above = batch(given.above, 1), sides = batch(given.sides, given.columns);
    ShareBatch(given.count, [&](int64_t first, int64_t end) {
      std::vector<T> lower, middle, upper, x;
      for (int64_t i = first; i < end; ++i) {
        int singular_row;
        SIM_LAPACK("gtsv", given.rows, given.columns, below.Load(i, lower) + 1,
                   main.Load(i, middle), above.Load(i, upper), sides.Load(i, x), given.rows,
                   &singular_row);
        if (singular_row) x.assign(x.size(), std::numeric_limits<float>::quiet_NaN());
        sides.Store(i, x.data());
      }
    });
  });
}

}  // namespace

SIM_API cusparseStatus_t cusparseCreate(cusparseHandle_t* handle) {
  *handle = new cusparseContext;
  return CUSPARSE_STATUS_SUCCESS;
}

SIM_API cusparseStatus_t cusparseDestroy(cusparseHandle_t handle) {
  delete handle;
  return CUSPARSE_STATUS_SUCCESS;
}

SIM_API cusparseStatus_t cusparseSetStream(cusparseHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUSPARSE_STATUS_SUCCESS;
}

#define ONE_SYSTEM(name, Theirs, T, pivots)                                                       \
  SIM_API cusparseStatus_t name##_bufferSizeExt(cusparseHandle_t, int m, int n, const Theirs*,    \
                                                const Theirs*, const Theirs*, const Theirs*, int, \
                                                size_t* bytes) {                                  \
    return TellBuffer<T>(m, n, pivots, bytes);                                                    \
  }                                                                                               \
  SIM_API cusparseStatus_t name(cusparseHandle_t handle, int m, int n, const Theirs* below,       \
                                const Theirs* main, const Theirs* above, Theirs* sides,           \
                                int stride, void* buffer) {                                       \
    return SolveTridiagonal<T>(__func__, handle, {m, n, stride, 1, below, main, above, sides},    \
                               pivots, buffer);                                                   \
  }

#define TRIDIAGONAL(letter, Theirs, T, Real)                                                       \
  ONE_SYSTEM(cusparse##letter##gtsv2, Theirs, T, true)                                             \
  ONE_SYSTEM(cusparse##letter##gtsv2_nopivot, Theirs, T, false)                                    \
  SIM_API cusparseStatus_t cusparse##letter##gtsv2StridedBatch_bufferSizeExt(                      \
      cusparseHandle_t, int m, const Theirs*, const Theirs*, const Theirs*, const Theirs*,         \
      int count, int, size_t* bytes) {                                                             \
    return TellBuffer<T>(m, count, false, bytes);                                                  \
  }                                                                                                \
  SIM_API cusparseStatus_t cusparse##letter##gtsv2StridedBatch(                                    \
      cusparseHandle_t handle, int m, const Theirs* below, const Theirs* main,                     \
      const Theirs* above, Theirs* sides, int count, int stride, void* buffer) {                   \
    return SolveTridiagonal<T>(__func__, handle, {m, 1, stride, count, below, main, above, sides}, \
                               false, buffer);                                                     \
  }

SIM_TYPES(TRIDIAGONAL)
