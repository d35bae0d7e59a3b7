// What the models of the solvers share: LAPACK's routines, and matrices in device memory.
#pragma once

#include <cuComplex.h>
#include <cublas_v2.h>

#include <algorithm>
#include <complex>
#include <vector>

#include "library_call.h"
#include "machine.h"
#include "memory.h"
#include "numeric.h"

// Expands `EACH(letter, CUDA's type, ours, the real one)` for the types of the solvers.
#define SIM_REAL_TYPES(EACH) EACH(S, float, float, float) EACH(D, double, double, double)
#define SIM_TYPES(EACH)                          \
  SIM_REAL_TYPES(EACH)                           \
  EACH(C, cuComplex, std::complex<float>, float) \
  EACH(Z, cuDoubleComplex, std::complex<double>, double)

// Calls a routine of OpenBLAS for the type T. An argument that is no pointer is passed by address.
#define SIM_LAPACK(name, ...)                                                        \
  [&] {                                                                              \
    static void* const routine = sim::BlasFunction(sim::LetterOf<T>() + name + "_"); \
    sim::CallFortran(routine, __VA_ARGS__);                                          \
  }()

namespace sim {

template <class T>
constexpr bool kIsComplex = !std::is_floating_point_v<T>;

template <class T>
std::string LetterOf() {
  return kIsComplex<T> ? (sizeof(T) == 8 ? "c" : "z") : (sizeof(T) == 4 ? "s" : "d");
}

template <class T>
const void* ByAddress(const T& argument) {
  if constexpr (std::is_pointer_v<T>) {
    return argument;
  } else {
    return &argument;
  }
}

// The lengths of up to four one-letter arguments follow the others.
template <class... Arguments>
void CallFortran(void* routine, const Arguments&... arguments) {
  using Routine = void(decltype(ByAddress(arguments))..., size_t, size_t, size_t, size_t);
  reinterpret_cast<Routine*>(routine)(ByAddress(arguments)..., 1, 1, 1, 1);
}

inline char Letter(cublasFillMode_t part) { return part == CUBLAS_FILL_MODE_UPPER ? 'U' : 'L'; }
inline char Letter(cublasOperation_t operation) { return "NTC"[operation]; }

inline void RequireValid(bool condition, const char* otherwise) {
  if (!condition) throw Refusal{Refusal::kBadParameter, otherwise};
}

template <class T>
void RequireArray(const void* data, int64_t count, const char* what) {
  if (count) RequireMapped(data, Format::kF32, count * sizeof(T) / sizeof(float), what);
}

// Column-major matrices of one shape: evenly spaced, or named by a device array of pointers.
// LAPACK works on copies, so that the host's memory is watched as they are stored.
template <class T>
class Batch {
 public:
  // Each checks that the device may touch all `count` matrices.
  static Batch Spaced(const void* first, int rows, int columns, int stride, int count = 1) {
    return {first, false, rows, columns, stride, count};
  }
  static Batch Listed(const void* pointers, int rows, int columns, int stride, int count) {
    return {pointers, true, rows, columns, stride, count};
  }
  // One vector for each matrix, such as its pivots or its status.
  static Batch Vectors(const void* first, int length, int count = 1) {
    return Spaced(first, length, 1, std::max(length, 1), count);
  }

  int count() const { return count_; }
  int rows() const { return rows_; }
  int columns() const { return columns_; }
  // That of a copy.
  int stride() const { return std::max(rows_, 1); }
  int64_t size() const { return int64_t{rows_} * columns_; }

  T* Load(int64_t index, std::vector<T>& copy) const {
    copy.resize(size());
    for (int64_t j = 0; j < columns_; ++j) {
      std::copy_n(At(index) + j * stride_, rows_, copy.data() + j * rows_);
    }
    return copy.data();
  }

  void Store(int64_t index, const T* copy) const {
    if (stride_ == rows_) return CopyBytes(At(index), copy, size() * sizeof(T));
    for (int64_t j = 0; j < columns_; ++j) {
      CopyBytes(At(index) + j * stride_, copy + j * rows_, rows_ * sizeof(T));
    }
  }

 private:
  Batch(const void* data, bool is_listed, int rows, int columns, int stride, int count)
      : data_(data),
        is_listed_(is_listed),
        rows_(rows),
        columns_(columns),
        stride_(stride),
        count_(count) {
    RequireValid(std::min({rows, columns, count}) >= 0, "a size is negative");
    RequireValid(stride >= std::max(rows, 1), "a leading dimension is too small");
    if (!size() || !count) return;
    const int64_t span = (columns - 1) * int64_t{stride} + rows;
    if (!is_listed) {
      RequireArray<T>(data, (count - 1) * int64_t{stride} * columns + span, "an array");
      return;
    }
    RequireArray<void*>(data, count, "an array of pointers");
    for (int i = 0; i < count; ++i) RequireArray<T>(At(i), span, "a matrix");
  }

  T* At(int64_t index) const {
    if (is_listed_) return static_cast<T* const*>(data_)[index];
    return const_cast<T*>(static_cast<const T*>(data_)) + index * stride_ * columns_;
  }

  const void* data_;
  bool is_listed_;
  int rows_, columns_, stride_, count_;
};

// LU with row exchanges, in place.
template <class T>
void Factor(const Batch<T>& a, int* pivots_at, int* statuses_at) {
  if (!pivots_at) Unsupported("an LU factorization without pivots");
  const auto pivots = Batch<int>::Vectors(pivots_at, std::min(a.rows(), a.columns()), a.count());
  const auto statuses = Batch<int>::Vectors(statuses_at, 1, a.count());
  ShareBatch(a.count(), [&](int64_t first, int64_t end) {
    std::vector<T> matrix;
    std::vector<int> order(pivots.size());
    for (int64_t i = first; i < end; ++i) {
      int status;
      SIM_LAPACK("getrf", a.rows(), a.columns(), a.Load(i, matrix), a.stride(), order.data(),
                 &status);
      a.Store(i, matrix.data());
      pivots.Store(i, order.data());
      statuses.Store(i, &status);
    }
  });
}

// Overwrites `b`, given the results of Factor.
template <class T>
void SolveFactored(cublasOperation_t operation, const Batch<T>& a, const int* pivots_at,
                   const Batch<T>& b) {
  const auto pivots = Batch<int>::Vectors(pivots_at, a.rows(), a.count());
  ShareBatch(a.count(), [&](int64_t first, int64_t end) {
    std::vector<T> factors, x;
    std::vector<int> order;
    for (int64_t i = first; i < end; ++i) {
      int status;
      SIM_LAPACK("getrs", Letter(operation), a.rows(), b.columns(), a.Load(i, factors), a.stride(),
                 pivots.Load(i, order), b.Load(i, x), b.stride(), &status);
      b.Store(i, x.data());
    }
  });
}

}  // namespace sim
