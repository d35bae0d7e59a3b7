// What the parts of cuSPARSE share.
#pragma once

#include <cusparse.h>

#include "library_call.h"

struct cusparseContext {
  cudaStream_t stream = nullptr;
};

namespace sim {

inline cusparseStatus_t RunSparseCall(const char* name, cusparseHandle_t handle,
                                      const std::function<void()>& body) {
  constexpr Statuses kStatuses = {CUSPARSE_STATUS_INVALID_VALUE, CUSPARSE_STATUS_NOT_SUPPORTED,
                                  CUSPARSE_STATUS_EXECUTION_FAILED};
  return static_cast<cusparseStatus_t>(RunLibraryCall(name, handle->stream, kStatuses, body));
}

}  // namespace sim
