// cuSOLVER's dense factorizations. Their workspaces are counted in an `int`, in elements.
#include <cusolverDn.h>

#include "lapack.h"

using namespace sim;

struct cusolverDnContext {
  cudaStream_t stream = nullptr;
};

namespace {

constexpr int kLargestJacobiSide = 32;

// Each is at least what cuSOLVER 12.0 asks for on an H100, which `./build.sh evidence` checks. That
// release needs far less for LU, where this is LAPACK's, and for the batched Jacobi SVD, where this
// is twice what is reported for each matrix of older releases' batched eigensolver.
double CholeskyWorkspace(int n) { return std::max(n, 64); }
double LuWorkspace(int m, int n) { return 1.0 * m * n + 192; }
double EigenWorkspace(int n) { return 4.0 * n * n + 512.0 * n + (1 << 17); }
double SvdWorkspace(int m, int n) {
  return 3.0 * m * n + 260.0 * m + (m > n ? 3.0 * n * n + (1 << 20) : 1 << 17);
}
double JacobiWorkspace(int count) { return 2100.0 * count; }

cusolverStatus_t Tell(double workspace, int* told) {
  if (workspace > INT32_MAX) return Refuse(CUSOLVER_STATUS_INVALID_VALUE, "a workspace above 2^31");
  *told = workspace;
  return CUSOLVER_STATUS_SUCCESS;
}

template <class T>
void RequireWorkspace(const void* data, double given, double needed) {
  RequireValid(given >= needed, "the workspace is too short");
  RequireArray<T>(data, needed, "the workspace");
}

cusolverStatus_t RunSolverCall(const char* name, cusolverDnHandle_t handle,
                               const std::function<void()>& body) {
  constexpr Statuses kStatuses = {CUSOLVER_STATUS_INVALID_VALUE, CUSOLVER_STATUS_NOT_SUPPORTED,
                                  CUSOLVER_STATUS_EXECUTION_FAILED};
  return static_cast<cusolverStatus_t>(RunLibraryCall(name, handle->stream, kStatuses, body));
}

template <class T>
void Cholesky(cublasFillMode_t part, const Batch<T>& a, int* statuses_at) {
  const auto statuses = Batch<int>::Vectors(statuses_at, 1, a.count());
  ShareBatch(a.count(), [&](int64_t first, int64_t end) {
    std::vector<T> matrix;
    for (int64_t i = first; i < end; ++i) {
      int status;
      SIM_LAPACK("potrf", Letter(part), a.rows(), a.Load(i, matrix), a.stride(), &status);
      a.Store(i, matrix.data());
      statuses.Store(i, &status);
    }
  });
}

template <class T, class Real>
void Eigenvalues(cusolverEigMode_t mode, cublasFillMode_t part, const Batch<T>& a, Real* values_at,
                 int* status_at) {
  const int n = a.rows(), room = 64 * a.stride();
  const char job = mode == CUSOLVER_EIG_MODE_VECTOR ? 'V' : 'N';
  std::vector<T> matrix, work(room);
  std::vector<Real> values(n), real_work(room);
  int status;
  a.Load(0, matrix);
  if constexpr (kIsComplex<T>) {
    SIM_LAPACK("heev", job, Letter(part), n, matrix.data(), a.stride(), values.data(), work.data(),
               room, real_work.data(), &status);
  } else {
    SIM_LAPACK("syev", job, Letter(part), n, matrix.data(), a.stride(), values.data(), work.data(),
               room, &status);
  }
  a.Store(0, matrix.data());
  Batch<Real>::Vectors(values_at, n).Store(0, values.data());
  Batch<int>::Vectors(status_at, 1).Store(0, &status);
}

// `job` is LAPACK's, for both sides. The right vectors are stored as rows, unless `as_columns`.
template <class T>
void SingularValues(char job, const Batch<T>& a, T* values_at, T* u_at, int ldu, T* v_at, int ldv,
                    bool as_columns, int* statuses_at) {
  const int m = a.rows(), n = a.columns(), least = std::min(m, n), count = a.count();
  const bool has_vectors = job != 'N';
  const auto values = Batch<T>::Vectors(values_at, least, count);
  const auto u = Batch<T>::Spaced(u_at, m, has_vectors * (job == 'A' ? m : least), ldu, count);
  const auto v = Batch<T>::Spaced(v_at, n, has_vectors * n, ldv, count);
  const auto statuses = Batch<int>::Vectors(statuses_at, 1, count);
  const int room = 5 * (m + n) + 1;
  ShareBatch(count, [&](int64_t first, int64_t end) {
    std::vector<T> matrix, s(least), left(u.size()), right(v.size()), work(room);
    for (int64_t i = first; i < end; ++i) {
      int status;
      SIM_LAPACK("gesvd", job, job, m, n, a.Load(i, matrix), a.stride(), s.data(), left.data(),
                 u.stride(), right.data(), v.stride(), work.data(), room, &status);
      for (int64_t k = 0; as_columns && k < v.size(); ++k) {
        if (k / n < k % n) std::swap(right[k], right[k % n * n + k / n]);
      }
      a.Store(i, matrix.data());
      values.Store(i, s.data());
      u.Store(i, left.data());
      v.Store(i, right.data());
      statuses.Store(i, &status);
    }
  });
}

}  // namespace

SIM_API cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  *handle = new cusolverDnContext;
  return CUSOLVER_STATUS_SUCCESS;
}

SIM_API cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
  delete handle;
  return CUSOLVER_STATUS_SUCCESS;
}

SIM_API cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUSOLVER_STATUS_SUCCESS;
}

// These hold a tolerance and a number of sweeps, which LAPACK's method has no use for.
SIM_API cusolverStatus_t cusolverDnCreateGesvdjInfo(gesvdjInfo_t* settings) {
  *settings = nullptr;
  return CUSOLVER_STATUS_SUCCESS;
}

SIM_API cusolverStatus_t cusolverDnDestroyGesvdjInfo(gesvdjInfo_t) {
  return CUSOLVER_STATUS_SUCCESS;
}

#define FACTORIZATIONS(letter, Theirs, T, Real)                                                   \
  SIM_API cusolverStatus_t cusolverDn##letter##potrf_bufferSize(                                  \
      cusolverDnHandle_t, cublasFillMode_t, int n, Theirs*, int, int* size) {                     \
    return Tell(CholeskyWorkspace(n), size);                                                      \
  }                                                                                               \
  SIM_API cusolverStatus_t cusolverDn##letter##potrf(                                             \
      cusolverDnHandle_t handle, cublasFillMode_t part, int n, Theirs* a, int lda, Theirs* work,  \
      int size, int* status) {                                                                    \
    return RunSolverCall(__func__, handle, [=] {                                                  \
      RequireWorkspace<T>(work, size, CholeskyWorkspace(n));                                      \
      Cholesky(part, Batch<T>::Spaced(a, n, n, lda), status);                                     \
    });                                                                                           \
  }                                                                                               \
  SIM_API cusolverStatus_t cusolverDn##letter##potrfBatched(                                      \
      cusolverDnHandle_t handle, cublasFillMode_t part, int n, Theirs* a[], int lda,              \
      int* statuses, int count) {                                                                 \
    return RunSolverCall(__func__, handle, [=] {                                                  \
      Cholesky(part, Batch<T>::Listed(a, n, n, lda, count), statuses);                            \
    });                                                                                           \
  }                                                                                               \
  SIM_API cusolverStatus_t cusolverDn##letter##getrf_bufferSize(cusolverDnHandle_t, int m, int n, \
                                                                Theirs*, int, int* size) {        \
    return Tell(LuWorkspace(m, n), size);                                                         \
  }                                                                                               \
  SIM_API cusolverStatus_t cusolverDn##letter##getrf(cusolverDnHandle_t handle, int m, int n,     \
                                                     Theirs* a, int lda, Theirs* work,            \
                                                     int* pivots, int* status) {                  \
    return RunSolverCall(__func__, handle, [=] {                                                  \
      RequireArray<T>(work, LuWorkspace(m, n), "the workspace");                                  \
      Factor(Batch<T>::Spaced(a, m, n, lda), pivots, status);                                     \
    });                                                                                           \
  }                                                                                               \
  SIM_API cusolverStatus_t cusolverDn##letter##getrs(                                             \
      cusolverDnHandle_t handle, cublasOperation_t operation, int n, int sides, const Theirs* a,  \
      int lda, const int* pivots, Theirs* b, int ldb, int* status) {                              \
    return RunSolverCall(__func__, handle, [=] {                                                  \
      SolveFactored(operation, Batch<T>::Spaced(a, n, n, lda), pivots,                            \
                    Batch<T>::Spaced(b, n, sides, ldb));                                          \
      const int solved = 0;                                                                       \
      Batch<int>::Vectors(status, 1).Store(0, &solved);                                           \
    });                                                                                           \
  }

#define EIGENVALUES(name, Theirs, T, Real)                                                       \
  SIM_API cusolverStatus_t cusolverDn##name##_bufferSize(cusolverDnHandle_t, cusolverEigMode_t,  \
                                                         cublasFillMode_t, int n, const Theirs*, \
                                                         int, const Real*, int* size) {          \
    return Tell(EigenWorkspace(n), size);                                                        \
  }                                                                                              \
  SIM_API cusolverStatus_t cusolverDn##name(cusolverDnHandle_t handle, cusolverEigMode_t mode,   \
                                            cublasFillMode_t part, int n, Theirs* a, int lda,    \
                                            Real* values, Theirs* work, int size, int* status) { \
    return RunSolverCall(__func__, handle, [=] {                                                 \
      RequireWorkspace<T>(work, size, EigenWorkspace(n));                                        \
      Eigenvalues(mode, part, Batch<T>::Spaced(a, n, n, lda), values, status);                   \
    });                                                                                          \
  }

#define SINGULAR_VALUES(letter, T, ...)                                                           \
  SIM_API cusolverStatus_t cusolverDn##letter##gesvd_bufferSize(cusolverDnHandle_t, int m, int n, \
                                                                int* size) {                      \
    return Tell(SvdWorkspace(m, n), size);                                                        \
  }                                                                                               \
  SIM_API cusolverStatus_t cusolverDn##letter##gesvd(                                             \
      cusolverDnHandle_t handle, signed char job, signed char right_job, int m, int n, T* a,      \
      int lda, T* values, T* u, int ldu, T* v, int ldv, T* work, int size, T*, int* status) {     \
    if (job != right_job || job == 'O')                                                           \
      Unsupported("an SVD with vectors on one side, or in place");                                \
    return RunSolverCall(__func__, handle, [=] {                                                  \
      RequireValid(m >= n, "fewer rows than columns");                                            \
      RequireWorkspace<T>(work, size, SvdWorkspace(m, n));                                        \
      SingularValues(job, Batch<T>::Spaced(a, m, n, lda), values, u, ldu, v, ldv, false, status); \
    });                                                                                           \
  }                                                                                               \
  SIM_API cusolverStatus_t cusolverDn##letter##gesvdjBatched_bufferSize(                          \
      cusolverDnHandle_t, cusolverEigMode_t, int, int, const T*, int, const T*, const T*, int,    \
      const T*, int, int* size, gesvdjInfo_t, int count) {                                        \
    return Tell(JacobiWorkspace(count), size);                                                    \
  }                                                                                               \
  SIM_API cusolverStatus_t cusolverDn##letter##gesvdjBatched(                                     \
      cusolverDnHandle_t handle, cusolverEigMode_t mode, int m, int n, T* a, int lda, T* values,  \
      T* u, int ldu, T* v, int ldv, T* work, int size, int* statuses, gesvdjInfo_t, int count) {  \
    return RunSolverCall(__func__, handle, [=] {                                                  \
      RequireValid(std::max(m, n) <= kLargestJacobiSide, "a side above 32");                      \
      RequireWorkspace<T>(work, size, JacobiWorkspace(count));                                    \
      SingularValues(mode == CUSOLVER_EIG_MODE_VECTOR ? 'A' : 'N',                                \
                     Batch<T>::Spaced(a, m, n, lda, count), values, u, ldu, v, ldv, true,         \
                     statuses);                                                                   \
    });                                                                                           \
  }

SIM_TYPES(FACTORIZATIONS)
SIM_REAL_TYPES(SINGULAR_VALUES)
EIGENVALUES(Ssyevd, float, float, float)
EIGENVALUES(Dsyevd, double, double, double)
EIGENVALUES(Cheevd, cuComplex, std::complex<float>, float)
EIGENVALUES(Zheevd, cuDoubleComplex, std::complex<double>, double)
