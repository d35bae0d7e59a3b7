// Work that goes to its stream or, if that is being captured, into a CUDA graph.
#pragma once

#include <cuda.h>

#include "streams.h"

namespace sim {

bool IsCapturing(CUstream stream);
// For a call that can't be kept for later.
void RequireNoCapture(CUstream stream, const char* call);

// A stream that waits for a captured event joins that capture, until it ends.
CUresult JoinCapture(CUstream stream, CUgraph graph);

// Gives each node the work of its like in `newer`. False if the two differ in their nodes' kinds.
bool UpdateGraph(CUgraphExec graph, CUgraph newer);

// Whether work that is submitted now runs later, and so needs copies of its arguments.
inline bool RunsLater(CUstream stream) { return IsCapturing(stream) || IsDeferring(); }
CUresult Submit(CUstream stream, CUgraphNodeType type, Work work);

}  // namespace sim
