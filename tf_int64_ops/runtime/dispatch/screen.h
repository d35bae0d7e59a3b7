// Clears a small call for its stock kernel without looking its rule up.
//
// An eager op finds the processor's caches cold, so the hook's cost is the number of lines of code
// and data that it touches. This reads the op's name, one byte of a table, and the inputs.
#pragma once

#include <array>

#include "plans/rules.h"
#include "runtime/hook/hook.h"
#include "runtime/settings.h"

namespace tf_int64 {

// FNV-1a, which needs no call and no table.
inline uint32_t HashOfName(std::string_view name) {
  uint32_t hash = 2166136261;
  for (const unsigned char letter : name) hash = (hash ^ letter) * 16777619;
  return hash;
}

// By the hash of an op's name. Ops that share a place get the stricter screening, so a
// collision only sends a call the long way.
inline const auto kScreenings = [] {
  std::array<Screening, 1 << 13> screenings{};
  for (const auto& [op, rule] : Rules()) {
    Screening& screening = screenings[HashOfName(op) % screenings.size()];
    screening = std::max(screening, rule.screening);
  }
  return screenings;
}();

// Whether no input is empty, a variable, or large by any rule's limit.
ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool HasPlainInputs(const tf::OpKernelContext& context) {
  const int64_t limit = Lowered(kHalfLimit);
  for (const tf::TensorValue& input : context.params()->inputs) {
    if (!input.tensor || input->dtype() == tf::DT_RESOURCE) return false;
    if (input->NumElements() == 0 || input->NumElements() > limit) return false;
  }
  return true;
}

// Whether a call with plain inputs is sure to have no hazard and no large bound.
ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool IsClear(const tf::OpKernel& kernel,
                                                 const tf::OpKernelContext& context) {
  const Screening screening =
      kScreenings[HashOfName(kernel.type_string_view()) % kScreenings.size()];
  if (screening == Screening::kNone || screening == Screening::kByRule) {
    return screening == Screening::kNone;
  }
  const double limit = Lowered(kHalfLimit);
  const auto inputs = context.params()->inputs;
  double bound = kThreadsPerRow;
  for (size_t i = 0; i < inputs.size() && bound <= limit; ++i) {
    const tf::Tensor& input = *inputs[i].tensor;
    bound *= input.NumElements() + 1;
    if (screening == Screening::kSizes || kernel.input_memory_types()[i] != tf::HOST_MEMORY) {
      continue;
    }
    if (input.dtype() != tf::DT_INT32) return false;
    const auto* values = static_cast<const int32_t*>(input.data());
    for (int64_t k = 0; k < input.NumElements() && bound <= limit; ++k) {
      bound *= std::abs(double(values[k])) + 1;
    }
  }
  return bound <= limit;
}

}  // namespace tf_int64
