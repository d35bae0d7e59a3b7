// Works out on the host what a call of int32 arithmetic would give if nothing wrapped.
#pragma once

#include "runtime/counts/wrapping.h"
#include "runtime/hook/hook.h"

namespace tf_int64 {

// Whether the kernel is of `kCountingOps`, and its result is int32 and may wrap.
bool ComputesInInt32(const tf::OpKernel& kernel);

// `inputs` are the kernel's, in host memory. A call that the kernel is going to reject passes.
absl::Status CheckArithmetic(const tf::OpKernel& kernel, const std::vector<tf::Tensor>& inputs);

// The axes along which a reduction or a scan runs, or nothing if one is out of range.
std::optional<std::vector<bool>> AxesOfTotal(int rank, const tf::Tensor& axes);

// Whether a scan leaves out its first term or its last, as an exclusive one does.
struct OmittedTerms {
  bool first, last;
};
OmittedTerms OmittedBy(const tf::OpKernel& kernel);

}  // namespace tf_int64
