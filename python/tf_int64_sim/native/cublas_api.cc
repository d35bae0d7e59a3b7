// cuBLAS's matrix products.
#include <cublas_v2.h>

#include <array>

#include "gemm.h"
#include "machine.h"
#include "memory.h"
#include "recording.h"

using namespace sim;

namespace {

// A batch of matrices: evenly spaced, or given as a device array of pointers.
struct Matrices {
  const void* data;
  cudaDataType type;
  int stride;
  long long batch_stride = 0;
  bool indirect = false;

  Operand At(int index, cublasOperation_t operation, bool tf32) const {
    const Format format = BlasFormat(type, tf32);
    if (!indirect) {
      return {Pointer(Address(data) + index * batch_stride * SizeOf(format)), format, stride,
              operation};
    }
    RequireMapped(data, Format::kF64, index + 1, "the array of pointers");
    return {static_cast<const void* const*>(data)[index], format, stride, operation};
  }
};

struct Shape {
  cublasOperation_t a, b;
  int m, n, k, batch = 1;
};

cublasStatus_t Product(const char* name, cublasHandle_t handle, const Shape& shape,
                       const void* alpha, const Matrices& a, const Matrices& b, const void* beta,
                       const Matrices& c, cublasComputeType_t compute = CUBLAS_COMPUTE_32F) {
  const bool tf32 =
      handle->math == CUBLAS_TF32_TENSOR_OP_MATH || compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  const Format scale = compute == CUBLAS_COMPUTE_16F
                           ? Format::kF16
                           : std::max(BlasFormat(c.type, false), Format::kF32);
  const auto of_product = ReadScale(alpha, scale), of_c = ReadScale(beta, scale);
  RecordStep("product", {{"sides", std::array{shape.m, shape.n, shape.k}},
                         {"operations", std::array{shape.a, shape.b}},
                         {"types", std::array{a.type, b.type, c.type}},
                         {"strides", std::array{a.stride, b.stride, c.stride}},
                         {"batch", shape.batch},
                         {"tf32", tf32}});
  return RunBlasCall(name, handle->stream, [=] {
    if (shape.batch < 0) throw Refusal{Refusal::kBadParameter, "a negative batch count"};
    for (int i = 0; i < shape.batch; ++i) {
      const Operand result = c.At(i, CUBLAS_OP_N, false);
      Compute({shape.m, shape.n, shape.k, a.At(i, shape.a, tf32), b.At(i, shape.b, tf32), result,
               result, of_product, of_c});
    }
  });
}

cublasStatus_t VectorProduct(const char* name, cublasHandle_t handle, cublasOperation_t operation,
                             int m, int n, const void* alpha, const Matrices& a, const void* x,
                             int x_step, const void* beta, void* y, int y_step) {
  if (x_step != 1 || y_step != 1) Unsupported(Cat(name, " with a strided vector"));
  if (operation != CUBLAS_OP_N) std::swap(m, n);
  cublasContext without_tensor_cores{handle->stream};
  return Product(name, &without_tensor_cores, {operation, CUBLAS_OP_N, m, 1, n}, alpha, a,
                 {x, a.type, std::max(n, 1)}, beta, {y, a.type, std::max(m, 1)});
}

}  // namespace

SIM_API cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

SIM_API cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

SIM_API cublasStatus_t cublasGetVersion(cublasHandle_t, int* version) {
  *version = CUBLAS_VERSION;
  return CUBLAS_STATUS_SUCCESS;
}

SIM_API cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

SIM_API cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) {
  *stream = handle->stream;
  return CUBLAS_STATUS_SUCCESS;
}

// The products here need no workspace.
SIM_API cublasStatus_t cublasSetWorkspace(cublasHandle_t, void*, size_t) {
  return CUBLAS_STATUS_SUCCESS;
}

SIM_API cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t* math) {
  *math = handle->math;
  return CUBLAS_STATUS_SUCCESS;
}

SIM_API cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t math) {
  handle->math = math;
  return CUBLAS_STATUS_SUCCESS;
}

SIM_API cublasStatus_t cublasGetPointerMode(cublasHandle_t, cublasPointerMode_t* mode) {
  *mode = CUBLAS_POINTER_MODE_HOST;
  return CUBLAS_STATUS_SUCCESS;
}

SIM_API cublasStatus_t cublasSetPointerMode(cublasHandle_t, cublasPointerMode_t mode) {
  if (mode != CUBLAS_POINTER_MODE_HOST) Unsupported("cuBLAS scale factors in device memory");
  return CUBLAS_STATUS_SUCCESS;
}

#define SHAPE cublasHandle_t handle, cublasOperation_t ta, cublasOperation_t tb, int m, int n, int k

#define PRODUCTS(letter, T, type)                                                                  \
  SIM_API cublasStatus_t cublas##letter##gemv_v2(                                                  \
      cublasHandle_t handle, cublasOperation_t ta, int m, int n, const T* alpha, const T* a,       \
      int lda, const T* x, int incx, const T* beta, T* y, int incy) {                              \
    return VectorProduct(__func__, handle, ta, m, n, alpha, {a, type, lda}, x, incx, beta, y,      \
                         incy);                                                                    \
  }                                                                                                \
  SIM_API cublasStatus_t cublas##letter##gemm_v2(SHAPE, const T* alpha, const T* a, int lda,       \
                                                 const T* b, int ldb, const T* beta, T* c,         \
                                                 int ldc) {                                        \
    return Product(__func__, handle, {ta, tb, m, n, k}, alpha, {a, type, lda}, {b, type, ldb},     \
                   beta, {c, type, ldc});                                                          \
  }                                                                                                \
  SIM_API cublasStatus_t cublas##letter##gemmStridedBatched(                                       \
      SHAPE, const T* alpha, const T* a, int lda, long long sa, const T* b, int ldb, long long sb, \
      const T* beta, T* c, int ldc, long long sc, int batch) {                                     \
    return Product(__func__, handle, {ta, tb, m, n, k, batch}, alpha, {a, type, lda, sa},          \
                   {b, type, ldb, sb}, beta, {c, type, ldc, sc});                                  \
  }                                                                                                \
  SIM_API cublasStatus_t cublas##letter##gemmBatched(                                              \
      SHAPE, const T* alpha, const T* const a[], int lda, const T* const b[], int ldb,             \
      const T* beta, T* const c[], int ldc, int batch) {                                           \
    return Product(__func__, handle, {ta, tb, m, n, k, batch}, alpha, {a, type, lda, 0, true},     \
                   {b, type, ldb, 0, true}, beta, {c, type, ldc, 0, true});                        \
  }

PRODUCTS(S, float, CUDA_R_32F)
PRODUCTS(D, double, CUDA_R_64F)
PRODUCTS(C, cuComplex, CUDA_C_32F)
PRODUCTS(Z, cuDoubleComplex, CUDA_C_64F)

SIM_API cublasStatus_t cublasSgemmEx(SHAPE, const float* alpha, const void* a, cudaDataType at,
                                     int lda, const void* b, cudaDataType bt, int ldb,
                                     const float* beta, void* c, cudaDataType ct, int ldc) {
  return Product(__func__, handle, {ta, tb, m, n, k}, alpha, {a, at, lda}, {b, bt, ldb}, beta,
                 {c, ct, ldc});
}

SIM_API cublasStatus_t cublasGemmEx(SHAPE, const void* alpha, const void* a, cudaDataType at,
                                    int lda, const void* b, cudaDataType bt, int ldb,
                                    const void* beta, void* c, cudaDataType ct, int ldc,
                                    cublasComputeType_t compute, cublasGemmAlgo_t) {
  return Product(__func__, handle, {ta, tb, m, n, k}, alpha, {a, at, lda}, {b, bt, ldb}, beta,
                 {c, ct, ldc}, compute);
}

SIM_API cublasStatus_t cublasGemmStridedBatchedEx(SHAPE, const void* alpha, const void* a,
                                                  cudaDataType at, int lda, long long sa,
                                                  const void* b, cudaDataType bt, int ldb,
                                                  long long sb, const void* beta, void* c,
                                                  cudaDataType ct, int ldc, long long sc, int batch,
                                                  cublasComputeType_t compute, cublasGemmAlgo_t) {
  return Product(__func__, handle, {ta, tb, m, n, k, batch}, alpha, {a, at, lda, sa},
                 {b, bt, ldb, sb}, beta, {c, ct, ldc, sc}, compute);
}

SIM_API cublasStatus_t cublasGemmBatchedEx(SHAPE, const void* alpha, const void* const a[],
                                           cudaDataType at, int lda, const void* const b[],
                                           cudaDataType bt, int ldb, const void* beta,
                                           void* const c[], cudaDataType ct, int ldc, int batch,
                                           cublasComputeType_t compute, cublasGemmAlgo_t) {
  return Product(__func__, handle, {ta, tb, m, n, k, batch}, alpha, {a, at, lda, 0, true},
                 {b, bt, ldb, 0, true}, beta, {c, ct, ldc, 0, true}, compute);
}
