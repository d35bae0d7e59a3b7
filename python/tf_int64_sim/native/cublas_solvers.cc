// cuBLAS's calls around the solvers and the FFTs: batched LU, triangular solves, and scaling.
#include <optional>

#include "gemm.h"
#include "lapack.h"
#include "machine.h"

using namespace sim;

namespace {

// Before CUDA 12.1, a batched triangular solve is reported to fail with more right-hand sides.
constexpr int kMostRightHandSides = 524280;

// `a` holds the matrices themselves, or with `pivots_at` their factors.
template <class T>
void Invert(const Batch<T>& a, const int* pivots_at, const Batch<T>& inverses, int* statuses_at) {
  const int n = a.rows();
  const auto pivots = Batch<int>::Vectors(pivots_at, pivots_at ? n : 0, a.count());
  const auto statuses = Batch<int>::Vectors(statuses_at, 1, a.count());
  ShareBatch(a.count(), [&](int64_t first, int64_t end) {
    std::vector<T> matrix, work(a.stride());
    std::vector<int> order(n);
    for (int64_t i = first; i < end; ++i) {
      int status;
      a.Load(i, matrix);
      if (pivots_at) {
        pivots.Load(i, order);
      } else {
        SIM_LAPACK("getrf", n, n, matrix.data(), a.stride(), order.data(), &status);
      }
      SIM_LAPACK("getri", n, matrix.data(), a.stride(), order.data(), work.data(), a.stride(),
                 &status);
      inverses.Store(i, matrix.data());
      statuses.Store(i, &status);
    }
  });
}

struct Triangle {
  cublasSideMode_t side;
  cublasFillMode_t part;
  cublasOperation_t operation;
  cublasDiagType_t diagonal;
};

// `count` is that of a listed batch.
template <class T>
cublasStatus_t SolveTriangular(const char* name, cublasHandle_t handle, Triangle form, int m, int n,
                               const void* alpha_at, const void* a_at, int lda, void* b_at, int ldb,
                               std::optional<int> count) {
  const T alpha = *static_cast<const T*>(alpha_at);
  const bool is_left = form.side == CUBLAS_SIDE_LEFT;
  if (count && (is_left ? n : m) > kMostRightHandSides) {
    return Refuse(CUBLAS_STATUS_EXECUTION_FAILED, name,
                  ": more than 524,280 right-hand sides in a batch");
  }
  return RunBlasCall(name, handle->stream, [=] {
    const auto batch = count ? Batch<T>::Listed : Batch<T>::Spaced;
    const Batch<T> a = batch(a_at, is_left ? m : n, is_left ? m : n, lda, count.value_or(1));
    const Batch<T> b = batch(b_at, m, n, ldb, a.count());
    ShareBatch(a.count(), [&](int64_t first, int64_t end) {
      std::vector<T> triangle, x;
      for (int64_t i = first; i < end; ++i) {
        SIM_LAPACK("trsm", is_left ? 'L' : 'R', Letter(form.part), Letter(form.operation),
                   form.diagonal == CUBLAS_DIAG_UNIT ? 'U' : 'N', m, n, alpha, a.Load(i, triangle),
                   a.stride(), b.Load(i, x), b.stride());
        b.Store(i, x.data());
      }
    });
  });
}

// TensorFlow uses the sum of two matrices only to transpose one.
template <class T>
cublasStatus_t Transposed(const char* name, cublasHandle_t handle, cublasOperation_t operation,
                          int m, int n, const void* alpha, const void* a_at, int lda,
                          const void* beta, void* c_at, int ldc) {
  if (operation != CUBLAS_OP_T || *static_cast<const T*>(alpha) != T(1) ||
      *static_cast<const T*>(beta) != T(0)) {
    Unsupported(Cat(name, " other than as a transpose"));
  }
  return RunBlasCall(name, handle->stream, [=] {
    const auto c = Batch<T>::Spaced(c_at, m, n, ldc);
    std::vector<T> a, turned(c.size());
    Batch<T>::Spaced(a_at, n, m, lda).Load(0, a);
    for (int64_t i = 0; i < c.size(); ++i) turned[i] = a[i / m + i % m * n];
    c.Store(0, turned.data());
  });
}

// As in BLAS, a count below 1 is no error, and nothing is scaled.
template <class T, class Factor>
cublasStatus_t Scale(const char* name, cublasHandle_t handle, int n, const void* factor_at,
                     void* x_at, int step) {
  if (step != 1) Unsupported(Cat(name, " with a strided vector"));
  const Factor factor = *static_cast<const Factor*>(factor_at);
  return RunBlasCall(name, handle->stream, [=] {
    if (n < 1) return;
    RequireArray<T>(x_at, n, "the vector");
    ShareBatch(n, [&](int64_t first, int64_t end) {
      std::array<T, 1024> part;
      for (T* x = static_cast<T*>(x_at); first < end; first += part.size()) {
        const int64_t size = std::min<int64_t>(part.size(), end - first);
        for (int64_t i = 0; i < size; ++i) part[i] = x[first + i] * factor;
        CopyBytes(x + first, part.data(), size * sizeof(T));
      }
    });
  });
}

}  // namespace

#define TRIANGLE                                                       \
  cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t part, \
      cublasOperation_t operation, cublasDiagType_t diagonal, int m, int n

#define BLAS_SOLVERS(letter, Theirs, T, Real)                                                      \
  SIM_API cublasStatus_t cublas##letter##getrfBatched(cublasHandle_t handle, int n,                \
                                                      Theirs* const a[], int lda, int* pivots,     \
                                                      int* statuses, int count) {                  \
    return RunBlasCall(__func__, handle->stream,                                                   \
                       [=] { Factor(Batch<T>::Listed(a, n, n, lda, count), pivots, statuses); });  \
  }                                                                                                \
  SIM_API cublasStatus_t cublas##letter##getrsBatched(                                             \
      cublasHandle_t handle, cublasOperation_t operation, int n, int sides,                        \
      const Theirs* const a[], int lda, const int* pivots, Theirs* const b[], int ldb,             \
      int* host_status, int count) {                                                               \
    *host_status = 0;                                                                              \
    return RunBlasCall(__func__, handle->stream, [=] {                                             \
      SolveFactored(operation, Batch<T>::Listed(a, n, n, lda, count), pivots,                      \
                    Batch<T>::Listed(b, n, sides, ldb, count));                                    \
    });                                                                                            \
  }                                                                                                \
  SIM_API cublasStatus_t cublas##letter##getriBatched(                                             \
      cublasHandle_t handle, int n, const Theirs* const a[], int lda, const int* pivots,           \
      Theirs* const c[], int ldc, int* statuses, int count) {                                      \
    return RunBlasCall(__func__, handle->stream, [=] {                                             \
      Invert(Batch<T>::Listed(a, n, n, lda, count), pivots, Batch<T>::Listed(c, n, n, ldc, count), \
             statuses);                                                                            \
    });                                                                                            \
  }                                                                                                \
  SIM_API cublasStatus_t cublas##letter##matinvBatched(                                            \
      cublasHandle_t handle, int n, const Theirs* const a[], int lda, Theirs* const c[], int ldc,  \
      int* statuses, int count) {                                                                  \
    return RunBlasCall(__func__, handle->stream, [=] {                                             \
      RequireValid(n <= 32, "a side above 32");                                                    \
      Invert(Batch<T>::Listed(a, n, n, lda, count), nullptr,                                       \
             Batch<T>::Listed(c, n, n, ldc, count), statuses);                                     \
    });                                                                                            \
  }                                                                                                \
  SIM_API cublasStatus_t cublas##letter##trsm_v2(TRIANGLE, const Theirs* alpha, const Theirs* a,   \
                                                 int lda, Theirs* b, int ldb) {                    \
    return SolveTriangular<T>(__func__, handle, {side, part, operation, diagonal}, m, n, alpha, a, \
                              lda, b, ldb, std::nullopt);                                          \
  }                                                                                                \
  SIM_API cublasStatus_t cublas##letter##trsmBatched(TRIANGLE, const Theirs* alpha,                \
                                                     const Theirs* const a[], int lda,             \
                                                     Theirs* const b[], int ldb, int count) {      \
    return SolveTriangular<T>(__func__, handle, {side, part, operation, diagonal}, m, n, alpha, a, \
                              lda, const_cast<Theirs**>(b), ldb, count);                           \
  }                                                                                                \
  SIM_API cublasStatus_t cublas##letter##geam(                                                     \
      cublasHandle_t handle, cublasOperation_t operation, cublasOperation_t, int m, int n,         \
      const Theirs* alpha, const Theirs* a, int lda, const Theirs* beta, const Theirs*, int,       \
      Theirs* c, int ldc) {                                                                        \
    return Transposed<T>(__func__, handle, operation, m, n, alpha, a, lda, beta, c, ldc);          \
  }                                                                                                \
  SIM_API cublasStatus_t cublas##letter##scal_v2(cublasHandle_t handle, int n,                     \
                                                 const Theirs* factor, Theirs* x, int step) {      \
    return Scale<T, T>(__func__, handle, n, factor, x, step);                                      \
  }

SIM_TYPES(BLAS_SOLVERS)

SIM_API cublasStatus_t cublasCsscal_v2(cublasHandle_t handle, int n, const float* factor,
                                       cuComplex* x, int step) {
  return Scale<std::complex<float>, float>(__func__, handle, n, factor, x, step);
}

SIM_API cublasStatus_t cublasZdscal_v2(cublasHandle_t handle, int n, const double* factor,
                                       cuDoubleComplex* x, int step) {
  return Scale<std::complex<double>, double>(__func__, handle, n, factor, x, step);
}
