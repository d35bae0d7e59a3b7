// The guard: finding what is too large in a call, and saying so.
#pragma once

#include <optional>

#include "plans/core/decision.h"
#include "runtime/hook/hook.h"

namespace tf_int64 {

// Decide, with the op's rule and this process's settings. A call that is only being compiled or
// foreseen has no kernel.
Decision DecideCall(const std::string& op, const CallSizes& call, int64_t largest, Stage stage,
                    const tf::OpKernel* kernel = nullptr);

struct Oversized {
  std::string_view role;  // "input", "variable", "output" or "temporary".
  tf::TensorShape shape;
};

// The largest input or variable in device memory with more than `limit` elements. A tensor in
// host memory is the CPU's work, which counts in 64 bits.
std::optional<Oversized> FindLargeInput(tf::OpKernelContext* context, int64_t limit);

// Whether this temporary is raw workspace, such as cuDNN's or CUB's, which no kernel indexes.
bool IsByteScratch(const tf::OpKernel& kernel, tf::DataType type);

// Whether the kernel would end the process without this tensor.
bool IsNeededVector(const tf::OpKernel& kernel, const Oversized& tensor);

// A ResourceExhausted error, because that is what back-off loops catch.
absl::Status Refusal(const tf::OpKernel& kernel, const Oversized& tensor, int64_t limit);

std::string WithCommas(int64_t number);

}  // namespace tf_int64
