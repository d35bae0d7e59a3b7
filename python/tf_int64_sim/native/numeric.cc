#include "numeric.h"

#include <dlfcn.h>
#include <immintrin.h>

#include <algorithm>
#include <complex>
#include <type_traits>

#include "../ptx/floats.h"
#include "machine.h"
#include "memory.h"

namespace sim {

void* BlasFunction(const std::string& name) {
  static void* const library = [] {
    void* handle = dlopen(settings().blas.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!handle) Unsupported(Cat("running without OpenBLAS (", dlerror(), ")"));
    reinterpret_cast<void (*)(int)>(dlsym(handle, "scipy_openblas_set_num_threads"))(1);
    return handle;
  }();
  void* function = dlsym(library, ("scipy_" + name).c_str());
  if (!function) Unsupported("an OpenBLAS without " + name);
  return function;
}

namespace {

float RoundToTf32(float value) {
  return value != value ? value : Decode_f32((Encode_f32(value) + 0x1000) & ~0x1fffu);
}

template <class T>
void Encode(Format format, const T* in, int64_t count, void* out) {
  auto* narrow = static_cast<u16*>(out);
  int64_t i = 0;
  if (format == Format::kBf16) {
    for (; i < count; ++i) narrow[i] = Encode_bf16(static_cast<float>(in[i]));
  } else if (format != Format::kF16) {
    std::copy_n(in, count, static_cast<float*>(out));
  } else {
    if constexpr (std::is_same_v<T, float>) {
      for (; i + 8 <= count; i += 8) {
        _mm_storeu_si128(reinterpret_cast<__m128i*>(narrow + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(in + i), _MM_FROUND_TO_NEAREST_INT));
      }
    }
    for (; i < count; ++i) narrow[i] = Encode_f16(static_cast<float>(in[i]));
  }
}

template <class T>
void Decode(Format format, const void* in, int64_t count, T* out) {
  const auto* narrow = static_cast<const u16*>(in);
  const auto* single = static_cast<const float*>(in);
  int64_t i = 0;
  if (format == Format::kBf16) {
    for (; i < count; ++i) out[i] = Decode_bf16(narrow[i]);
  } else if (format == Format::kTf32) {
    for (; i < count; ++i) out[i] = RoundToTf32(single[i]);
  } else if (format == Format::kF32) {
    std::copy_n(single, count, out);
  } else {
    if constexpr (std::is_same_v<T, float>) {
      for (; i + 8 <= count; i += 8) {
        _mm256_storeu_ps(
            out + i,
            _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(narrow + i))));
      }
    }
    for (; i < count; ++i) out[i] = Decode_f16(narrow[i]);
  }
}

}  // namespace

int SizeOf(Format format) {
  constexpr int kSizes[] = {2, 2, 4, 4, 8, 8, 16};
  return kSizes[static_cast<int>(format)];
}

void RequireMapped(const void* data, Format format, int64_t count, const char* what) {
  if (Address(data) % SizeOf(format))
    throw Refusal{Refusal::kBadParameter, Cat(what, " is misaligned")};
  if (IsMapped(CurrentContext()->device, Address(data), count * SizeOf(format))) return;
  SetStickyError(CUDA_ERROR_ILLEGAL_ADDRESS);
  throw Refusal{Refusal::kFailed, Cat("illegal address: ", what, " is outside any allocation")};
}

template <class T>
void ReadNumbers(const void* data, Format format, int64_t first, int64_t count, T* out) {
  const void* start = static_cast<const char*>(data) + first * SizeOf(format);
  if constexpr (std::is_floating_point_v<T>) {
    if (format != Format::kF64) return Decode(format, start, count, out);
  }
  std::copy_n(static_cast<const T*>(start), count, out);
}

template <class T>
void WriteNumbers(void* data, Format format, int64_t first, int64_t count, const T* in) {
  char* start = static_cast<char*>(data) + first * SizeOf(format);
  if constexpr (std::is_floating_point_v<T>) {
    if (format != Format::kF64) {
      constexpr int64_t kChunk = 1024;
      float encoded[kChunk];
      for (int64_t at = 0; at < count; at += kChunk) {
        const int64_t size = std::min(kChunk, count - at);
        Encode(format, in + at, size, encoded);
        CopyBytes(start + at * SizeOf(format), encoded, size * SizeOf(format));
      }
      return;
    }
  }
  CopyBytes(start, in, count * sizeof(T));
}

template <class T>
void MultiplyMatrices(int64_t m, int64_t n, int64_t k, Matrix<T> a, Matrix<T> b, bool accumulate,
                      T* c, int64_t c_stride) {
  using Gemm = void(const char*, const char*, const int*, const int*, const int*, const T*,
                    const T*, const int*, const T*, const int*, const T*, T*, const int*);
  static Gemm* const gemm = reinterpret_cast<Gemm*>(
      BlasFunction(std::is_floating_point_v<T> ? (sizeof(T) == 4 ? "sgemm_" : "dgemm_")
                                               : (sizeof(T) == 8 ? "cgemm_" : "zgemm_")));
  const auto narrow = [](int64_t size) {
    if (size > INT32_MAX) Unsupported("a matrix dimension above 2^31");
    return static_cast<int>(size);
  };
  const int rows = narrow(m), columns = narrow(n), depth = narrow(k);
  const int lda = narrow(a.stride), ldb = narrow(b.stride), ldc = narrow(c_stride);
  const T one(1), beta(accumulate ? 1 : 0);
  // BLAS is column-major, in which the same bytes are the transposed product b' * a'.
  gemm(&b.operation, &a.operation, &columns, &rows, &depth, &one, b.data, &ldb, a.data, &lda, &beta,
       c, &ldc);
}

#define INSTANTIATE(T)                                                                      \
  template void ReadNumbers(const void*, Format, int64_t, int64_t, T*);                     \
  template void WriteNumbers(void*, Format, int64_t, int64_t, const T*);                    \
  template void MultiplyMatrices(int64_t, int64_t, int64_t, Matrix<T>, Matrix<T>, bool, T*, \
                                 int64_t);
INSTANTIATE(float)
INSTANTIATE(double)
INSTANTIATE(std::complex<float>)
INSTANTIATE(std::complex<double>)

}  // namespace sim
