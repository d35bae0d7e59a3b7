// Watches the shapes that a program has, and checks its int32 arithmetic against them.
//
// The hook is in the kernels' own vtables and not a device's, because Grappler and shape inference
// fold constants by calling a kernel directly.
#pragma once

#include <vector>

#include "runtime/hook/hook.h"
#include "runtime/hook/slots.h"

namespace tf_int64 {

std::vector<Slot> CountingKernelSlots();

// Has shape inference report large shapes, so that they are known before any constant is folded.
void WatchShapeFunctions();

void LearnShapeOf(const tf::TensorShape& shape);
void LearnShapesOfInputs(const tf::OpKernelContext& context);

// After a GPU op with inputs: learns the few positions or totals that it found in a large tensor.
void LearnPositions(tf::OpKernelContext* context);

}  // namespace tf_int64
