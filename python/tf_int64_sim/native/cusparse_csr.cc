// cuSPARSE's conversions of CSR matrices, whose indices count from 0 as TensorFlow's do.
#include <cstring>
#include <numeric>

#include "cusparse_handle.h"
#include "gemm.h"
#include "lapack.h"

using namespace sim;

namespace {

void RequireCsrArrays(const int* starts, int rows, const int* indices, int count,
                      cusparseIndexBase_t base) {
  RequireValid(rows >= 0 && count >= 0, "a size is negative");
  if (base != CUSPARSE_INDEX_BASE_ZERO) throw Refusal{Refusal::kNotSupported, "indices from 1"};
  RequireArray<int>(starts, rows + int64_t{1}, "the rows' starts");
  RequireArray<int>(indices, count, "the indices");
}

// Where the entries of each index would start, if they were sorted by it.
void CountStarts(const int* indices, int count, int* starts, int bound) {
  std::fill_n(starts, bound + int64_t{1}, 0);
  for (int i = 0; i < count; ++i) {
    RequireValid(indices[i] >= 0 && indices[i] < bound, "an index is out of range");
    ++starts[indices[i] + 1];
  }
  std::partial_sum(starts, starts + bound + 1, starts);
}

template <class Visit>
void ForEachCsrEntry(const int* starts, int rows, int count, Visit visit) {
  RequireValid(starts[0] == 0 && starts[rows] == count && std::is_sorted(starts, starts + rows + 1),
               "the rows' starts do not rise from 0 to the number of entries");
  for (int row = 0; row < rows; ++row) {
    for (int entry = starts[row]; entry < starts[row + 1]; ++entry) visit(row, entry);
  }
}

}  // namespace

SIM_API cusparseStatus_t cusparseXcoo2csr(cusparseHandle_t handle, const int* row_of_entry,
                                          int count, int rows, int* starts,
                                          cusparseIndexBase_t base) {
  return RunSparseCall(__func__, handle, [=] {
    RequireCsrArrays(starts, rows, row_of_entry, count, base);
    CountStarts(row_of_entry, count, starts, rows);
  });
}

SIM_API cusparseStatus_t cusparseXcsr2coo(cusparseHandle_t handle, const int* starts, int count,
                                          int rows, int* row_of_entry, cusparseIndexBase_t base) {
  return RunSparseCall(__func__, handle, [=] {
    RequireCsrArrays(starts, rows, row_of_entry, count, base);
    ForEachCsrEntry(starts, rows, count, [&](int row, int entry) { row_of_entry[entry] = row; });
  });
}

SIM_API cusparseStatus_t cusparseCsr2cscEx2_bufferSize(cusparseHandle_t, int, int, int, const void*,
                                                       const int*, const int*, void*, int*, int*,
                                                       cudaDataType, cusparseAction_t,
                                                       cusparseIndexBase_t, cusparseCsr2CscAlg_t,
                                                       size_t* bytes) {
  *bytes = 0;
  return CUSPARSE_STATUS_SUCCESS;
}

SIM_API cusparseStatus_t cusparseCsr2cscEx2(cusparseHandle_t handle, int rows, int columns,
                                            int count, const void* values, const int* starts,
                                            const int* column_of_entry, void* moved_values,
                                            int* column_starts, int* row_of_entry,
                                            cudaDataType type, cusparseAction_t action,
                                            cusparseIndexBase_t base, cusparseCsr2CscAlg_t, void*) {
  return RunSparseCall(__func__, handle, [=] {
    RequireCsrArrays(starts, rows, column_of_entry, count, base);
    RequireCsrArrays(column_starts, columns, row_of_entry, count, base);
    const int64_t size = action == CUSPARSE_ACTION_NUMERIC ? SizeOf(BlasFormat(type, false)) : 0;
    RequireArray<char>(values, count * size, "the values");
    RequireArray<char>(moved_values, count * size, "the moved values");
    CountStarts(column_of_entry, count, column_starts, columns);
    std::vector<int> next(column_starts, column_starts + columns);
    ForEachCsrEntry(starts, rows, count, [&](int row, int entry) {
      const int to = next[column_of_entry[entry]]++;
      row_of_entry[to] = row;
      std::memcpy(static_cast<char*>(moved_values) + to * size,
                  static_cast<const char*>(values) + entry * size, size);
    });
  });
}
