// cuBLASLt's matrix product with a bias and an activation.
#include <cublasLt.h>

#include <array>
#include <cmath>
#include <cstring>
#include <map>

#include "gemm.h"
#include "machine.h"
#include "memory.h"
#include "recording.h"

using namespace sim;

struct cublasLtContext {};

namespace {

// Any of cuBLASLt's descriptors. Every attribute fits 64 bits, and 0 is the default of most.
struct Attributes : std::map<int, int64_t> {
  int64_t Get(int name, int64_t otherwise = 0) const { return count(name) ? at(name) : otherwise; }
};

Attributes& Of(const void* handle) { return *Pointer<Attributes>(Address(handle)); }

template <class Handle>
cublasStatus_t Create(Handle* handle, std::map<int, int64_t> attributes) {
  *handle = reinterpret_cast<Handle>(new Attributes{std::move(attributes)});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t Destroy(const void* handle) {
  delete &Of(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t Set(const void* handle, int name, const void* value, size_t size) {
  if (size > sizeof(int64_t)) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&(Of(handle)[name] = 0), value, size);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t Get(const void* handle, int name, void* value, size_t size, size_t* written) {
  if (!Of(handle).count(name)) Unsupported(Cat("reading the unset cuBLASLt attribute ", name));
  if (size > sizeof(int64_t)) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(value, &Of(handle).at(name), size);
  if (written) *written = size;
  return CUBLAS_STATUS_SUCCESS;
}

double Relu(double x) { return x < 0 ? 0 : x; }
double Gelu(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

bool IsRowMajor(const Attributes& layout) {
  const int64_t order = layout.Get(CUBLASLT_MATRIX_LAYOUT_ORDER);
  if (order > CUBLASLT_ORDER_ROW) Unsupported("a tiled cuBLASLt layout");
  return order == CUBLASLT_ORDER_ROW;
}

// The rows and columns of a matrix after its operation.
std::pair<int64_t, int64_t> Extents(const Attributes& layout, int64_t operation) {
  const int64_t rows = layout.at(CUBLASLT_MATRIX_LAYOUT_ROWS);
  const int64_t columns = layout.at(CUBLASLT_MATRIX_LAYOUT_COLS);
  return operation == CUBLAS_OP_N ? std::pair(rows, columns) : std::pair(columns, rows);
}

Operand MakeOperand(const void* data, const Attributes& layout, int64_t batch, int64_t operation,
                    bool tf32) {
  if (IsRowMajor(layout)) {
    if (operation == CUBLAS_OP_C) Unsupported("a conjugated row-major cuBLASLt matrix");
    operation = operation == CUBLAS_OP_N ? CUBLAS_OP_T : CUBLAS_OP_N;
  }
  const auto type = static_cast<cudaDataType>(layout.at(CUBLASLT_MATRIX_LAYOUT_TYPE));
  const Format format = BlasFormat(type, tf32);
  const int64_t offset = batch * layout.Get(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
  return {Pointer(Address(data) + offset * SizeOf(format)), format,
          layout.at(CUBLASLT_MATRIX_LAYOUT_LD), static_cast<cublasOperation_t>(operation)};
}

void SetEpilogue(const Attributes& operation, Gemm& gemm) {
  int64_t epilogue = operation.Get(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_DEFAULT);
  if (epilogue & CUBLASLT_EPILOGUE_BIAS) {
    gemm.bias = Pointer(operation.Get(CUBLASLT_MATMUL_DESC_BIAS_POINTER));
    if (!gemm.bias) throw Refusal{Refusal::kBadParameter, "no bias pointer"};
    epilogue -= CUBLASLT_EPILOGUE_BIAS;
  }
  if (epilogue == CUBLASLT_EPILOGUE_RELU) {
    gemm.activation = Relu;
  } else if (epilogue == CUBLASLT_EPILOGUE_GELU) {
    gemm.activation = Gelu;
  } else if (epilogue > CUBLASLT_EPILOGUE_DEFAULT) {
    Unsupported(Cat("the cuBLASLt epilogue ", epilogue));
  }
}

// As the same product in cuBLAS, with an epilogue.
void RecordProduct(const Attributes& operation, const Attributes& a, const Attributes& b,
                   const Attributes& d) {
  const int64_t ta = operation.Get(CUBLASLT_MATMUL_DESC_TRANSA);
  const int64_t tb = operation.Get(CUBLASLT_MATMUL_DESC_TRANSB);
  const auto of_each = [&](int name) { return std::array{a.at(name), b.at(name), d.at(name)}; };
  const auto [m, k] = Extents(a, ta);
  RecordStep(
      "product",
      {{"sides", std::array{m, Extents(b, tb).second, k}},
       {"operations", std::array{MakeOperand(nullptr, a, 0, ta, false).operation,
                                 MakeOperand(nullptr, b, 0, tb, false).operation}},
       {"types", of_each(CUBLASLT_MATRIX_LAYOUT_TYPE)},
       {"strides", of_each(CUBLASLT_MATRIX_LAYOUT_LD)},
       {"epilogue", operation.Get(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_DEFAULT)},
       {"batch", d.Get(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1)},
       {"tf32", operation.at(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE) == CUBLAS_COMPUTE_32F_FAST_TF32}});
}

}  // namespace

SIM_API cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = new cublasLtContext;
  return CUBLAS_STATUS_SUCCESS;
}

SIM_API cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

SIM_API cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                                  uint64_t rows, uint64_t columns, int64_t stride) {
  return Create(layout, {{CUBLASLT_MATRIX_LAYOUT_TYPE, type},
                         {CUBLASLT_MATRIX_LAYOUT_ROWS, rows},
                         {CUBLASLT_MATRIX_LAYOUT_COLS, columns},
                         {CUBLASLT_MATRIX_LAYOUT_LD, stride}});
}

SIM_API cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation,
                                                cublasComputeType_t compute, cudaDataType_t scale) {
  return Create(operation, {{CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute},
                            {CUBLASLT_MATMUL_DESC_SCALE_TYPE, scale}});
}

SIM_API cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return Create(preference, {});
}

#define DESCRIPTOR(kind, Attribute)                                                                \
  SIM_API cublasStatus_t cublasLt##kind##Destroy(cublasLt##kind##_t handle) {                      \
    return Destroy(handle);                                                                        \
  }                                                                                                \
  SIM_API cublasStatus_t cublasLt##kind##SetAttribute(cublasLt##kind##_t handle, Attribute name,   \
                                                      const void* value, size_t size) {            \
    return Set(handle, name, value, size);                                                         \
  }                                                                                                \
  SIM_API cublasStatus_t cublasLt##kind##GetAttribute(cublasLt##kind##_t handle, Attribute name,   \
                                                      void* value, size_t size, size_t* written) { \
    return Get(handle, name, value, size, written);                                                \
  }

DESCRIPTOR(MatrixLayout, cublasLtMatrixLayoutAttribute_t)
DESCRIPTOR(MatmulDesc, cublasLtMatmulDescAttributes_t)
DESCRIPTOR(MatmulPreference, cublasLtMatmulPreferenceAttributes_t)

// There is one algorithm, and it needs no workspace.
SIM_API cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
    cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatmulPreference_t, int wanted,
    cublasLtMatmulHeuristicResult_t results[], int* count) {
  if (wanted < 1) return CUBLAS_STATUS_INVALID_VALUE;
  results[0] = {};
  *count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

SIM_API cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t descriptor,
                                      const void* alpha, const void* a, cublasLtMatrixLayout_t al,
                                      const void* b, cublasLtMatrixLayout_t bl, const void* beta,
                                      const void* c, cublasLtMatrixLayout_t cl, void* d,
                                      cublasLtMatrixLayout_t dl, const cublasLtMatmulAlgo_t*, void*,
                                      size_t, cudaStream_t stream) {
  const Attributes operation = Of(descriptor), of_a = Of(al), of_b = Of(bl), of_c = Of(cl),
                   of_d = Of(dl);
  const Format scale =
      BlasFormat(static_cast<cudaDataType>(operation.at(CUBLASLT_MATMUL_DESC_SCALE_TYPE)), false);
  const auto scales = std::pair(ReadScale(alpha, scale), ReadScale(beta, scale));
  if (IsRecording()) RecordProduct(operation, of_a, of_b, of_d);
  return RunBlasCall(__func__, stream, [=] {
    if (IsRowMajor(of_d) || operation.Get(CUBLASLT_MATMUL_DESC_POINTER_MODE)) {
      Unsupported("cublasLtMatmul with a row-major result or scale factors in device memory");
    }
    const int64_t ta = operation.Get(CUBLASLT_MATMUL_DESC_TRANSA);
    const int64_t tb = operation.Get(CUBLASLT_MATMUL_DESC_TRANSB);
    const auto [m, k] = Extents(of_a, ta);
    const auto [rows, n] = Extents(of_b, tb);
    if (rows != k || Extents(of_d, CUBLAS_OP_N) != std::pair(m, n)) {
      throw Refusal{Refusal::kBadParameter, "the shapes don't match"};
    }
    const bool tf32 =
        operation.at(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE) == CUBLAS_COMPUTE_32F_FAST_TF32;
    for (int64_t i = 0; i < of_d.Get(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1); ++i) {
      Gemm gemm{m,
                n,
                k,
                MakeOperand(a, of_a, i, ta, tf32),
                MakeOperand(b, of_b, i, tb, tf32),
                MakeOperand(c, of_c, i, CUBLAS_OP_N, false),
                MakeOperand(d, of_d, i, CUBLAS_OP_N, false),
                scales.first,
                scales.second};
      SetEpilogue(operation, gemm);
      Compute(gemm);
    }
  });
}
