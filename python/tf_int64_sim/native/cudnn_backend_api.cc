// The entry points of cuDNN's graph API, and the two engines that it offers.
#include <algorithm>

#include "cores.h"
#include "cudnn_common.h"
#include "cudnn_graph.h"
#include "machine.h"
#include "memory.h"

using namespace sim;

namespace {

// The first engine is the faster on the made-up clock, rounds float32 to TF32, and wants a
// workspace. TensorFlow takes the second when TF32 is off or the workspace does not fit.
constexpr int64_t kTensorCoreEngine = 0, kEngines = 2;

Descriptor& Of(cudnnBackendDescriptor_t handle) { return *static_cast<Descriptor*>(handle); }

// From a plan, a configuration or an engine.
const Descriptor& EngineOf(const Descriptor& descriptor) {
  if (descriptor.type == CUDNN_BACKEND_ENGINE_DESCRIPTOR) return descriptor;
  return EngineOf(descriptor.Child(descriptor.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR
                                       ? CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG
                                       : CUDNN_ATTR_ENGINECFG_ENGINE));
}

bool UsesTensorCores(const Descriptor& descriptor) {
  return EngineOf(descriptor).Integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX) == kTensorCoreEngine;
}

int64_t WorkspaceBytes(const Descriptor& descriptor) {
  return UsesTensorCores(descriptor) ? settings().cudnn_workspace : 0;
}

bool IsWide(cudnnBackendAttributeType_t type) {
  return type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE;
}

void RankEngines(Descriptor& heuristics) {
  const auto& graph = heuristics.children.at(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  auto& results = heuristics.children[CUDNN_ATTR_ENGINEHEUR_RESULTS];
  const bool fallback = heuristics.Integer(CUDNN_ATTR_ENGINEHEUR_MODE) == CUDNN_HEUR_MODE_FALLBACK;
  if (!HasEngines(*graph.at(0))) return;
  for (int64_t index = 0; index < kEngines; ++index) {
    // For 16-bit types the second engine computes the same, so autotuners are spared trying it.
    if (fallback != (index != kTensorCoreEngine && Is16Bit(*graph.at(0)))) continue;
    Descriptor engine{CUDNN_BACKEND_ENGINE_DESCRIPTOR, true};
    engine.integers[CUDNN_ATTR_ENGINE_GLOBAL_INDEX] = {index};
    engine.children[CUDNN_ATTR_ENGINE_OPERATION_GRAPH] = graph;
    Descriptor configuration{CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, true};
    configuration.children[CUDNN_ATTR_ENGINECFG_ENGINE] = {std::make_shared<Descriptor>(engine)};
    results.push_back(std::make_shared<Descriptor>(configuration));
  }
}

std::vector<int64_t> IntegersOf(const Descriptor& descriptor, cudnnBackendAttributeName_t name) {
  switch (name) {
    case CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT:
      return {kEngines};
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
#if CUDNN_MAJOR >= 9
    case CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE:
#endif
      return {WorkspaceBytes(descriptor)};
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
      if (UsesTensorCores(descriptor)) return {CUDNN_NUMERICAL_NOTE_TENSOR_CORE};
      return {};
    case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE:
    case CUDNN_ATTR_ENGINE_KNOB_INFO:
    case CUDNN_ATTR_ENGINECFG_KNOB_CHOICES:
      return {};
    default:
      if (!descriptor.integers.count(name)) Unsupported(Cat("reading cuDNN attribute ", name));
      return descriptor.integers.at(name);
  }
}

}  // namespace

SIM_API cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                                   cudnnBackendDescriptor_t* handle) {
  *handle = new Descriptor{type};
  return CUDNN_STATUS_SUCCESS;
}

SIM_API cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t handle) {
  delete static_cast<Descriptor*>(handle);
  return CUDNN_STATUS_SUCCESS;
}

SIM_API cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle,
                                               cudnnBackendAttributeName_t name,
                                               cudnnBackendAttributeType_t type, int64_t count,
                                               const void* values) {
  return DnnStatus(__func__, [&] {
    Descriptor& descriptor = Of(handle);
    const auto assign = [&](auto* first) {
      descriptor.integers[name].assign(first, first + count);
    };
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      descriptor.children[name].clear();
      for (int64_t i = 0; i < count; ++i) {
        const Descriptor& child = Of(static_cast<const cudnnBackendDescriptor_t*>(values)[i]);
        Require(child.finalized, Refusal::kBadParameter, "a descriptor that is not finalized");
        descriptor.children[name].push_back(std::make_shared<Descriptor>(child));
      }
    } else if (type == CUDNN_TYPE_FLOAT) {
      descriptor.reals[name] = *static_cast<const float*>(values);
    } else if (type == CUDNN_TYPE_DOUBLE) {
      descriptor.reals[name] = *static_cast<const double*>(values);
    } else if (type == CUDNN_TYPE_BOOLEAN || type == CUDNN_TYPE_CHAR) {
      assign(static_cast<const char*>(values));
    } else if (IsWide(type)) {
      assign(static_cast<const int64_t*>(values));
    } else {
      assign(static_cast<const int32_t*>(values));
    }
  });
}

SIM_API cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle) {
  return DnnStatus(__func__, [&] {
    Descriptor& descriptor = Of(handle);
    Validate(descriptor);
    if (descriptor.type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR) RankEngines(descriptor);
    if (descriptor.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
      Require(HasEngines(EngineOf(descriptor).Child(CUDNN_ATTR_ENGINE_OPERATION_GRAPH)),
              Refusal::kNotSupported, "no engine takes this graph");
    }
    descriptor.finalized = true;
  });
}

SIM_API cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t const handle,
                                               cudnnBackendAttributeName_t name,
                                               cudnnBackendAttributeType_t type, int64_t wanted,
                                               int64_t* count, void* values) {
  return DnnStatus(__func__, [&] {
    const Descriptor& descriptor = Of(handle);
    const auto answer = [&](const auto& all, auto store) {
      const int64_t size = all.size(), given = values ? std::min(wanted, size) : 0;
      for (int64_t i = 0; i < given; ++i) store(i, all[i]);
      if (count) *count = values && wanted ? given : size;
    };
    if (descriptor.children.count(name)) {
      return answer(descriptor.children.at(name), [&](int64_t i, const auto& child) {
        Of(static_cast<cudnnBackendDescriptor_t*>(values)[i]) = *child;
      });
    }
    answer(IntegersOf(descriptor, name), [&](int64_t i, int64_t value) {
      if (IsWide(type)) {
        static_cast<int64_t*>(values)[i] = value;
      } else {
        static_cast<int32_t*>(values)[i] = value;
      }
    });
  });
}

SIM_API cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                          cudnnBackendDescriptor_t pack) {
  if (IsRecording()) RecordGraph(EngineOf(Of(plan)).Child(CUDNN_ATTR_ENGINE_OPERATION_GRAPH));
  return RunDnnCall(__func__, handle, [plan = Of(plan), pack = Of(pack)] {
    if (const int64_t bytes = WorkspaceBytes(plan)) {
      // Using both ends shows a workspace that overlaps a tensor, and costs little host memory.
      char* workspace = Pointer<char>(pack.Integer(CUDNN_ATTR_VARIANT_PACK_WORKSPACE));
      RequireMapped(workspace, Format::kF16, bytes / 2, "the workspace");
      const int64_t end = std::min<int64_t>(bytes, 4096);
      FillBytes(workspace, ~0u, end);
      FillBytes(workspace + bytes - end, ~0u, end);
      Log(Cat("workspace of ", bytes, " bytes"));
    }
    ClockMilliseconds() += UsesTensorCores(plan) ? 1 : 2;
    RunGraph(EngineOf(plan).Child(CUDNN_ATTR_ENGINE_OPERATION_GRAPH), pack, UsesTensorCores(plan));
  });
}
