// CUDA graphs, as XLA builds them. A node's dependencies are older than it is, so nodes run in the
// order in which they were added.
#include "graph.h"

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "launch.h"
#include "machine.h"
#include "memory.h"

using namespace sim;

struct CUgraphNode_st {
  CUgraphNodeType type;
  bool is_root;
  Work work;
  // A conditional node has these in place of work.
  const unsigned* condition = nullptr;
  bool repeats = false;
  std::vector<CUgraph> bodies{};
};

struct CUgraph_st {
  std::list<CUgraphNode_st> nodes;
  std::list<CUgraph_st> bodies;
  std::list<std::shared_ptr<unsigned>> conditions;
};

// A copy of each node's work, which can be replaced.
struct CUgraphExec_st {
  std::map<const CUgraphNode_st*, std::shared_ptr<Work>> steps;
  Work all;
  std::vector<CUgraphNodeType> types{};  // Of the graph's own nodes, in order.
};

namespace {

// The streams that take part in each capture.
std::mutex captures_mutex;
std::map<CUgraph, std::vector<CUstream>> captures;

CUresult BeginCapture(CUstream stream, CUgraph graph) {
  if (IsNullStream(stream) || stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
  const std::lock_guard lock(captures_mutex);
  captures[graph] = {stream};
  stream->capture = graph;
  return CUDA_SUCCESS;
}

std::vector<CUgraphNodeType> TypesOf(CUgraph graph) {
  std::vector<CUgraphNodeType> types;
  for (const CUgraphNode_st& node : graph->nodes) types.push_back(node.type);
  return types;
}

CUgraphNode Add(CUgraph graph, size_t dependencies, CUgraphNodeType type, Work work) {
  return &graph->nodes.emplace_back(CUgraphNode_st{type, dependencies == 0, std::move(work)});
}

Work Instantiate(const CUgraph_st& graph, CUgraphExec_st& into);

Work Branch(const CUgraphNode_st& node, CUgraphExec_st& into) {
  std::vector<Work> bodies;
  for (CUgraph body : node.bodies) bodies.push_back(Instantiate(*body, into));
  return [bodies, condition = node.condition, repeats = node.repeats](CUstream stream) {
    if (!*condition) return bodies.size() > 1 ? bodies[1](stream) : CUDA_SUCCESS;
    CUresult error;
    while (!(error = bodies[0](stream)) && repeats && *condition) continue;
    return error;
  };
}

Work Instantiate(const CUgraph_st& graph, CUgraphExec_st& into) {
  std::vector<std::shared_ptr<Work>> steps;
  for (const CUgraphNode_st& node : graph.nodes) {
    steps.push_back(std::make_shared<Work>(node.condition ? Branch(node, into) : node.work));
    into.steps[&node] = steps.back();
  }
  return [steps, kept = graph.conditions](CUstream stream) {
    for (const auto& step : steps) {
      if (CUresult error = (*step)(stream)) return error;
    }
    return CUDA_SUCCESS;
  };
}

Work WorkOf(CUgraph child) {
  CUgraphExec_st unused;
  return Instantiate(*child, unused);
}

template <class KernelParameters>
Work WorkOf(const KernelParameters* p) {
  if (p->extra) Unsupported("a graph's kernel with packed arguments");
  return LaunchLater(p->func, {{p->gridDimX, p->gridDimY, p->gridDimZ},
                               {p->blockDimX, p->blockDimY, p->blockDimZ},
                               p->sharedMemBytes,
                               nullptr,
                               p->kernelParams});
}

Work WorkOf(const CUDA_MEMSET_NODE_PARAMS* fill) {
  if (fill->height != 1) Unsupported("a graph's fill of several rows");
  const uint32_t pattern = fill->elementSize == 1   ? (fill->value & 0xff) * 0x01010101
                           : fill->elementSize == 2 ? (fill->value & 0xffff) * 0x00010001
                                                    : fill->value;
  return [pattern, p = *fill](CUstream) {
    return CheckedFill(p.dst, pattern, p.width * p.elementSize);
  };
}

Work WorkOf(const CUDA_MEMCPY3D* copy) {
  if (copy->Height * copy->Depth != 1 || copy->srcMemoryType != CU_MEMORYTYPE_DEVICE ||
      copy->dstMemoryType != CU_MEMORYTYPE_DEVICE) {
    Unsupported("a graph's copy other than of one row within the device");
  }
  return [p = *copy](CUstream) {
    return cuMemcpyDtoD(p.dstDevice + p.dstXInBytes, p.srcDevice + p.srcXInBytes, p.WidthInBytes);
  };
}

CUresult Replace(CUgraphExec graph, CUgraphNode node, Work work) {
  if (!graph->steps.count(node)) return Refuse(CUDA_ERROR_INVALID_VALUE, "a node of another graph");
  FinishContext(nullptr);  // Earlier launches share the steps.
  *graph->steps[node] = std::move(work);
  return CUDA_SUCCESS;
}

CUresult ListNodes(CUgraph graph, CUgraphNode* nodes, size_t* count, bool roots_only) {
  size_t found = 0;
  for (CUgraphNode_st& node : graph->nodes) {
    if (roots_only && !node.is_root) continue;
    if (nodes && found == *count) break;
    if (nodes) nodes[found] = &node;
    ++found;
  }
  *count = found;
  return CUDA_SUCCESS;
}

}  // namespace

bool sim::IsCapturing(CUstream stream) { return !IsNullStream(stream) && stream->capture; }

void sim::RequireNoCapture(CUstream stream, const char* call) {
  if (IsCapturing(stream)) Unsupported(Cat(call, " on a stream that is being captured"));
}

CUresult sim::JoinCapture(CUstream stream, CUgraph graph) {
  const std::lock_guard lock(captures_mutex);
  const auto capture = captures.find(graph);
  if (capture == captures.end() || IsNullStream(stream) ||
      (stream->capture && stream->capture != graph)) {
    return Refuse(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a wait for an event of another capture");
  }
  capture->second.push_back(stream);
  stream->capture = graph;
  return CUDA_SUCCESS;
}

bool sim::UpdateGraph(CUgraphExec graph, CUgraph newer) {
  if (graph->types != TypesOf(newer)) return false;
  graph->steps.clear();  // Earlier launches keep theirs.
  graph->all = Instantiate(*newer, *graph);
  return true;
}

CUresult sim::Submit(CUstream stream, CUgraphNodeType type, Work work) {
  if (!IsCapturing(stream)) return Enqueue(stream, std::move(work));
  Add(stream->capture, stream->capture->nodes.size(), type, std::move(work));
  return CUDA_SUCCESS;
}

SIM_API CUresult cuGraphCreate(CUgraph* graph, unsigned) {
  *graph = new CUgraph_st;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuGraphDestroy(CUgraph graph) {
  delete graph;
  return CUDA_SUCCESS;
}

#define NODE CUgraphNode *node, CUgraph graph, const CUgraphNode *, size_t dependencies
#define ADD_AND_REPLACE(Kind, TYPE, ...)                                                 \
  SIM_API CUresult cuGraphAdd##Kind##Node(NODE, __VA_ARGS__) {                           \
    *node = Add(graph, dependencies, CU_GRAPH_NODE_TYPE_##TYPE, WorkOf(given));          \
    return CUDA_SUCCESS;                                                                 \
  }                                                                                      \
  SIM_API CUresult cuGraphExec##Kind##NodeSetParams(CUgraphExec graph, CUgraphNode node, \
                                                    __VA_ARGS__) {                       \
    return Replace(graph, node, WorkOf(given));                                          \
  }

ADD_AND_REPLACE(Kernel, KERNEL, const CUDA_KERNEL_NODE_PARAMS* given)
ADD_AND_REPLACE(Memset, MEMSET, const CUDA_MEMSET_NODE_PARAMS* given, CUcontext)
ADD_AND_REPLACE(Memcpy, MEMCPY, const CUDA_MEMCPY3D* given, CUcontext)
ADD_AND_REPLACE(ChildGraph, GRAPH, CUgraph given)

SIM_API CUresult cuGraphAddEmptyNode(NODE) {
  *node = Add(graph, dependencies, CU_GRAPH_NODE_TYPE_EMPTY, [](CUstream) { return CUDA_SUCCESS; });
  return CUDA_SUCCESS;
}

SIM_API CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return ListNodes(graph, nodes, count, false);
}

SIM_API CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return ListNodes(graph, nodes, count, true);
}

SIM_API CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  *type = node->type;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuGraphInstantiateWithFlags(CUgraphExec* made, CUgraph graph, unsigned long long) {
  *made = new CUgraphExec_st;
  (*made)->all = Instantiate(*graph, **made);
  (*made)->types = TypesOf(graph);
  return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 12000
SIM_API CUresult cuGraphExecUpdate(CUgraphExec graph, CUgraph newer,
                                   CUgraphExecUpdateResultInfo* info) {
  *info = {};
  if (UpdateGraph(graph, newer)) return CUDA_SUCCESS;
  info->result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
  return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
}
#endif

// It frees what graphs have allocated, and these allocate nothing.
SIM_API CUresult cuDeviceGraphMemTrim(CUdevice) { return CUDA_SUCCESS; }

SIM_API CUresult cuGraphExecDestroy(CUgraphExec graph) {
  delete graph;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  if (CUresult error = CheckStream(stream)) return error;
  RequireNoCapture(stream, __func__);
  Log(__func__);
  return Enqueue(stream, graph->all);
}

SIM_API CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  const CUgraph graph = new CUgraph_st;
  const CUresult error = BeginCapture(stream, graph);
  if (error) delete graph;
  return error;
}

SIM_API CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  if (!IsCapturing(stream)) return CUDA_ERROR_ILLEGAL_STATE;
  *graph = stream->capture;
  const std::lock_guard lock(captures_mutex);
  for (CUstream member : captures.at(*graph)) member->capture = nullptr;
  captures.erase(*graph);
  return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 12030
SIM_API CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode*,
                                             const CUgraphEdgeData*, size_t, CUstreamCaptureMode) {
  return BeginCapture(stream, graph);
}

// A kernel sets the condition through this address.
SIM_API CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle* handle, CUgraph graph,
                                                CUcontext, unsigned value, unsigned flags) {
  if (flags) Unsupported("a graph's condition that is reset at each launch");
  *handle = Address(graph->conditions.emplace_back(std::make_shared<unsigned>(value)).get());
  return CUDA_SUCCESS;
}

SIM_API CUresult cuGraphAddNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode*,
                                   const CUgraphEdgeData*, size_t dependencies,
                                   CUgraphNodeParams* given) {
  if (given->type == CU_GRAPH_NODE_TYPE_KERNEL) {
    *node = Add(graph, dependencies, given->type, WorkOf(&given->kernel));
    return CUDA_SUCCESS;
  }
  CUDA_CONDITIONAL_NODE_PARAMS& conditional = given->conditional;
  if (given->type != CU_GRAPH_NODE_TYPE_CONDITIONAL ||
      conditional.type > CU_GRAPH_COND_TYPE_WHILE) {
    Unsupported(Cat("cuGraphAddNode for this node of type ", given->type));
  }
  CUgraphNode_st& made = *(*node = Add(graph, dependencies, given->type, nullptr));
  made.condition = Pointer<unsigned>(conditional.handle);
  made.repeats = conditional.type == CU_GRAPH_COND_TYPE_WHILE;
  while (made.bodies.size() < conditional.size)
    made.bodies.push_back(&graph->bodies.emplace_back());
  conditional.phGraph_out = made.bodies.data();
  return CUDA_SUCCESS;
}

SIM_API CUresult cuGraphAddNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                size_t dependencies, CUgraphNodeParams* given) {
  return cuGraphAddNode_v2(node, graph, after, nullptr, dependencies, given);
}
#endif
