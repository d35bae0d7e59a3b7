// A matrix product as cuBLAS and cuBLASLt state it: column-major, d = alpha * a * b + beta * c.
#pragma once

#include <cublas_v2.h>

#include <complex>
#include <functional>

#include "numeric.h"

struct cublasContext {
  cudaStream_t stream = nullptr;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
};

namespace sim {

struct Operand {
  const void* data;
  Format format;
  int64_t stride;
  cublasOperation_t operation = CUBLAS_OP_N;
};

struct Gemm {
  int64_t m, n, k;
  Operand a, b, c, d;
  std::complex<double> alpha, beta;
  const void* bias = nullptr;  // One number for each row, in d's format.
  double (*activation)(double) = nullptr;
};

Format BlasFormat(cudaDataType type, bool tf32);
// A scale factor in host memory.
std::complex<double> ReadScale(const void* scale, Format format);

// Throws a Refusal where cuBLAS would fail.
void Compute(const Gemm& gemm);

// RunLibraryCall, with cuBLAS's statuses.
cublasStatus_t RunBlasCall(const char* name, CUstream_st* stream,
                           const std::function<void()>& body);

}  // namespace sim
