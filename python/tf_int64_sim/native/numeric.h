// The arithmetic behind the cuBLAS and cuDNN models: number formats, and OpenBLAS's products.
#pragma once

#include <cstdint>
#include <string>

namespace sim {

// kTf32 is stored as float32, and loses all but 10 bits of its fraction when read.
enum class Format { kF16, kBf16, kTf32, kF32, kF64, kC64, kC128 };

int SizeOf(Format format);

// A routine of OpenBLAS, such as "sgemm_", which then runs on one core.
void* BlasFunction(const std::string& name);

// A library call's failure, which its entry point turns into that library's status.
struct Refusal {
  enum Kind { kBadParameter, kNotSupported, kFailed } kind;
  std::string reason;
};

// Throws unless the current device may touch `count` numbers at `data`. The device would fault.
void RequireMapped(const void* data, Format format, int64_t count, const char* what);

// `count` stored numbers from index `first`, to and from the type that they are computed in.
template <class T>
void ReadNumbers(const void* data, Format format, int64_t first, int64_t count, T* out);
template <class T>
void WriteNumbers(void* data, Format format, int64_t first, int64_t count, const T* in);

template <class T>
struct Matrix {
  const T* data;
  int64_t stride;
  char operation = 'N';  // Or 'T' to transpose, or 'C' to conjugate as well.
};

// Row-major: c[m, n] = a[m, k] * b[k, n], added to c if `accumulate`. It runs on one core.
template <class T>
void MultiplyMatrices(int64_t m, int64_t n, int64_t k, Matrix<T> a, Matrix<T> b, bool accumulate,
                      T* c, int64_t c_stride);

}  // namespace sim
