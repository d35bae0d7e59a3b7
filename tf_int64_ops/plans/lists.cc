// Strided copy: ops that join the elements of a tensor list. The stock kernel has checked the list
// before it asked for its large output.
#include <cstring>

#include "plans/parts.h"
#include "plans/plans.h"

namespace tf_int64::plans {
namespace {

void Lay(Call& call, const Tensors& elements, const Shape& unset) {
  const Tensor out = call.AllocateOutput();
  int64_t first = 0;
  for (const Tensor& element : elements) {
    const Tensor place = out.View(first, element.data ? element.shape : unset);
    if (place.size() > out.size() - first) throw InvalidArgument("the elements' shapes differ");
    call.queue().NotePiece(place.data);
    element.data ? call.queue().CopyBytes(place.data, element.data, place.bytes())
                 : FillWith(call, place, nullptr);
    first += place.size();
  }
}

// `shape_input` names the elements' shape, which counts if none of them has been set.
void Stack(Call& call, const Tensors& elements, int shape_input) {
  const auto set = std::find_if(elements.begin(), elements.end(), [](auto& x) { return x.data; });
  const Shape each = set == elements.end() ? call.integers(shape_input) : set->shape;
  if (std::count(each.begin(), each.end(), -1)) throw Declined();
  for (const Tensor& element : elements) {
    if (element.data && element.shape != each) throw InvalidArgument("the elements' shapes differ");
  }
  Shape shape = each;
  shape.insert(shape.begin(), elements.size());
  call.SetOutputShape(0, shape);
  Lay(call, elements, each);
}

}  // namespace

void StackList(Call& call) { Stack(call, call.list(0), 1); }

void GatherFromList(Call& call) {
  const Tensors all = call.list(0);
  Tensors chosen;
  for (int64_t index : call.integers(1)) {
    if (index < 0 || index >= static_cast<int64_t>(all.size())) {
      throw InvalidArgument("index " + std::to_string(index) + " is outside the list");
    }
    chosen.push_back(all[index]);
  }
  Stack(call, chosen, 2);
}

void ConcatList(Call& call) {
  const Tensors elements = call.list(0);
  Shape lengths;
  for (const Tensor& element : elements) {
    if (element.shape.empty()) throw Declined();
    lengths.push_back(element.shape[0]);
  }
  Shape shape = elements.at(0).shape;
  shape[0] = std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
  call.SetOutputShape(0, shape);
  Lay(call, elements, {0});
  call.SetOutputShape(1, {static_cast<int64_t>(lengths.size())});
  std::memcpy(call.AllocateOutput(1).data, lengths.data(), 8 * lengths.size());  // In host memory.
}

}  // namespace tf_int64::plans
