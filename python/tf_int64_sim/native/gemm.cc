#include "gemm.h"

#include <algorithm>
#include <vector>

#include "cores.h"
#include "library_call.h"
#include "machine.h"

namespace sim {
namespace {

// A product is computed in square tiles, so that it needs little memory beside its operands.
constexpr int64_t kTile = 1024;

// The stored rows and columns of an operand that is `rows` by `columns` after its operation.
std::pair<int64_t, int64_t> Stored(const Operand& operand, int64_t rows, int64_t columns) {
  return operand.operation == CUBLAS_OP_N ? std::pair(rows, columns) : std::pair(columns, rows);
}

void Check(const Operand& operand, int64_t logical_rows, int64_t logical_columns,
           const char* name) {
  const auto [rows, columns] = Stored(operand, logical_rows, logical_columns);
  if (operand.stride < std::max<int64_t>(rows, 1)) {
    throw Refusal{Refusal::kBadParameter, Cat("the leading dimension of ", name, " is too small")};
  }
  if (rows && columns) {
    RequireMapped(operand.data, operand.format, (columns - 1) * operand.stride + rows, name);
  }
}

template <class T>
Matrix<T> ReadTile(const Operand& operand, int64_t row, int64_t column, int64_t logical_rows,
                   int64_t logical_columns, std::vector<T>& tile) {
  const auto [first_row, first_column] = Stored(operand, row, column);
  const auto [rows, columns] = Stored(operand, logical_rows, logical_columns);
  tile.resize(rows * columns);
  for (int64_t j = 0; j < columns; ++j) {
    ReadNumbers(operand.data, operand.format, (first_column + j) * operand.stride + first_row, rows,
                &tile[j * rows]);
  }
  return {tile.data(), rows, "NTC"[operand.operation]};
}

template <class T>
T As(std::complex<double> value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value.real();
  } else {
    return T(value);
  }
}

template <class T>
void ComputeTile(const Gemm& g, int64_t row, int64_t column) {
  const int64_t m = std::min(kTile, g.m - row), n = std::min(kTile, g.n - column);
  std::vector<T> a, b, c, bias(m), d(m * n);
  for (int64_t at = 0; at < g.k; at += kTile) {
    const int64_t k = std::min(kTile, g.k - at);
    MultiplyMatrices(n, m, k, ReadTile(g.b, at, column, k, n, b), ReadTile(g.a, row, at, m, k, a),
                     true, d.data(), m);
  }
  if (g.beta != 0.0) ReadTile(g.c, row, column, m, n, c);
  if (g.bias) ReadNumbers(g.bias, g.d.format, row, m, bias.data());
  const T alpha = As<T>(g.alpha), beta = As<T>(g.beta);
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = 0; i < m; ++i) {
      T& value = d[j * m + i];
      value = alpha * value + (c.empty() ? T() : beta * c[j * m + i]) + bias[i];
      if (g.activation) value = g.activation(std::real(value));
    }
    WriteNumbers(const_cast<void*>(g.d.data), g.d.format, (column + j) * g.d.stride + row, m,
                 &d[j * m]);
  }
}

}  // namespace

Format BlasFormat(cudaDataType type, bool tf32) {
  if (type == CUDA_R_16F) return Format::kF16;
  if (type == CUDA_R_16BF) return Format::kBf16;
  if (type == CUDA_R_32F) return tf32 ? Format::kTf32 : Format::kF32;
  if (type == CUDA_R_64F) return Format::kF64;
  if (type == CUDA_C_32F) return Format::kC64;
  if (type == CUDA_C_64F) return Format::kC128;
  Unsupported(Cat("a matrix product of CUDA data type ", type));
}

std::complex<double> ReadScale(const void* scale, Format format) {
  if (format == Format::kC64) return *static_cast<const std::complex<float>*>(scale);
  if (format == Format::kC128) return *static_cast<const std::complex<double>*>(scale);
  double value;
  ReadNumbers(scale, format, 0, 1, &value);
  return value;
}

void Compute(const Gemm& g) {
  if (g.m < 0 || g.n < 0 || g.k < 0) throw Refusal{Refusal::kBadParameter, "a negative dimension"};
  if (g.a.format != g.b.format) throw Refusal{Refusal::kNotSupported, "A and B differ in type"};
  Check(g.a, g.m, g.k, "A");
  Check(g.b, g.k, g.n, "B");
  if (g.beta != 0.0) Check(g.c, g.m, g.n, "C");
  Check(g.d, g.m, g.n, "the result");
  if (g.bias) RequireMapped(g.bias, g.d.format, g.m, "the bias");
  const auto compute = g.d.format == Format::kC128  ? ComputeTile<std::complex<double>>
                       : g.d.format == Format::kC64 ? ComputeTile<std::complex<float>>
                       : g.d.format == Format::kF64 ? ComputeTile<double>
                                                    : ComputeTile<float>;
  const int64_t down = (g.m + kTile - 1) / kTile, tiles = down * ((g.n + kTile - 1) / kTile);
  const int workers = std::clamp<int64_t>(tiles, 1, Cores());
  RunOnCores(workers, [&](int worker) {
    for (int64_t i = worker; i < tiles; i += workers)
      compute(g, i % down * kTile, i / down * kTile);
  });
}

cublasStatus_t RunBlasCall(const char* name, CUstream stream, const std::function<void()>& body) {
  constexpr Statuses kStatuses = {CUBLAS_STATUS_INVALID_VALUE, CUBLAS_STATUS_NOT_SUPPORTED,
                                  CUBLAS_STATUS_EXECUTION_FAILED};
  return static_cast<cublasStatus_t>(RunLibraryCall(name, stream, kStatuses, body));
}

}  // namespace sim
