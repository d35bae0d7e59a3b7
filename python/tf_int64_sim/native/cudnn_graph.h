// cuDNN's graph API: descriptors as bags of attributes, and the graphs that can be run.
#pragma once

#include <cudnn.h>

#include <map>
#include <memory>
#include <vector>

namespace sim {

// Numbers, enumerators and pointers are held as integers or as reals, descriptors as copies.
struct Descriptor {
  cudnnBackendDescriptorType_t type;
  bool finalized = false;
  std::map<int, std::vector<int64_t>> integers{};
  std::map<int, double> reals{};
  std::map<int, std::vector<std::shared_ptr<const Descriptor>>> children{};

  // These throw a Refusal if the attribute was not set.
  const std::vector<int64_t>& Integers(int name) const;
  int64_t Integer(int name) const { return Integers(name).at(0); }
  const Descriptor& Child(int name) const;

  double Real(int name, double otherwise) const {
    return reals.count(name) ? reals.at(name) : otherwise;
  }
};

// Throws a Refusal for a tensor or an operation that cuDNN would not finalize.
void Validate(const Descriptor& descriptor);

// Whether any engine takes this operation graph.
bool HasEngines(const Descriptor& graph);

bool Is16Bit(const Descriptor& graph);

void RecordGraph(const Descriptor& graph);

// Runs a convolution and the pointwise operations after it, on the pointers of a variant pack.
void RunGraph(const Descriptor& graph, const Descriptor& pack, bool tensor_cores);

}  // namespace sim
