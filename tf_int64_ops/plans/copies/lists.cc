// Strided copy: ops that join the elements of a tensor list, and join or part those of a tensor
// array. A list's stock kernel has checked the list before it asked for its large output.
#include <cstring>
#include <set>

#include "plans/core/containers.h"
#include "plans/core/parts.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

namespace array_gather {
enum Input { kHandle, kIndices, kFlowIn };
}

constexpr int64_t kUnknown = -1;

bool IsSet(const Tensor& element) { return element.data || element.rank(); }

// An element without data stands for zeros of its shape.
void WriteElements(Call& call, const Tensors& elements) {
  const Tensor out = call.AllocateOutput();
  int64_t first = 0;
  for (const Tensor& element : elements) {
    const Tensor place = out.View(first, element.shape);
    if (place.size() > out.size() - first) throw InvalidArgument("the elements' shapes differ");
    call.queue().NotePiece(place.data);
    if (element.data) {
      call.queue().CopyBytes(place.data, element.data, place.bytes());
    } else {
      FillWith(call, place, nullptr);
    }
    first += place.size();
  }
}

// What the list, the op's input `shape_input` if it has one, and the elements that are set say of
// an element's shape. A size in which those differ is unknown.
Shape ElementShape(const Call& call, const List& list, int shape_input) {
  std::vector<Shape> claims;
  if (list.element_shape) claims.push_back(*list.element_shape);
  if (shape_input < call.input_count() && call.rank(shape_input) > 0) {
    claims.push_back(call.integers(shape_input));
  }
  for (const Tensor& element : list.elements) {
    if (IsSet(element)) claims.push_back(element.shape);
  }
  if (claims.empty()) throw Declined();
  Shape shape(claims[0].size(), kUnknown);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::set<int64_t> sizes;
    for (const Shape& claim : claims) sizes.insert(claim.at(axis));
    sizes.erase(kUnknown);
    if (sizes.size() == 1) shape[axis] = *sizes.begin();
  }
  return shape;
}

void Stack(Call& call, Tensors elements, Shape shape) {
  for (Tensor& element : elements) {
    if (IsSet(element) && element.shape != shape) {
      throw InvalidArgument("the elements' shapes differ");
    }
    element.shape = shape;
  }
  shape.insert(shape.begin(), elements.size());
  call.SetOutputShape(0, shape);
  WriteElements(call, elements);
}

void ConcatElements(Call& call, const Tensors& elements) {
  enum { kValueOutput, kLengthsOutput };
  Shape lengths;
  for (const Tensor& element : elements) lengths.push_back(element.shape.at(0));
  Shape shape = elements.at(0).shape;
  shape[0] = std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
  call.SetOutputShape(kValueOutput, shape);
  WriteElements(call, elements);
  call.SetOutputShape(kLengthsOutput, {static_cast<int64_t>(lengths.size())});
  // That output is in host memory.
  std::memcpy(call.AllocateOutput(kLengthsOutput).data, lengths.data(),
              sizeof(int64_t) * lengths.size());
}

Tensors ReadArray(Call& call, const Shape& indices) {
  const Own flow{call.input_count() - 1};
  Tensors elements;
  for (int64_t index : indices) {
    elements.push_back(call.Run("TensorArrayReadV3", {Own{array_gather::kHandle}, index, flow}, {},
                                {{"dtype", call.output_type()}})[0]);
  }
  return elements;
}

void StackList(Call& call) {
  enum { kHandle, kElementShape };
  const List list = call.containers().list();
  Stack(call, list.elements, ElementShape(call, list, kElementShape));
}

void GatherFromList(Call& call) {
  enum { kHandle, kIndices, kElementShape };
  List chosen = call.containers().list();
  const Tensors all = std::exchange(chosen.elements, {});
  for (int64_t index : call.integers(kIndices)) {
    if (index < 0 || index >= static_cast<int64_t>(all.size())) {
      throw InvalidArgument("index " + std::to_string(index) + " is outside the list");
    }
    chosen.elements.push_back(all[index]);
  }
  Stack(call, chosen.elements, ElementShape(call, chosen, kElementShape));
}

// The second version's last input gives the lengths of elements that are not set.
void ConcatList(Call& call) {
  enum { kHandle, kElementShape, kLeadingDims };
  List list = call.containers().list();
  const Shape usual = ElementShape(call, list, kElementShape);
  const Shape lengths = call.input_count() > kLeadingDims ? call.integers(kLeadingDims) : Shape();
  for (size_t i = 0; i < list.elements.size(); ++i) {
    Tensor& element = list.elements[i];
    if (IsSet(element)) continue;
    element.shape = usual;
    if (i < lengths.size()) element.shape.at(0) = lengths[i];
  }
  ConcatElements(call, list.elements);
}

// An array gives its elements up when they are read, so its stock kernel must not start.
double JoinedArrayBound(const CallSizes& call) {
  const Shape sizes = call.array_sizes();
  const bool is_concat = call.input_count() == 2;  // It has no indices.
  if (is_concat) return std::accumulate(sizes.begin(), sizes.end(), 0.0);
  if (sizes.empty()) return 0;
  return 1.0 * call.size(array_gather::kIndices) * *std::max_element(sizes.begin(), sizes.end());
}

void GatherFromArray(Call& call) {
  call.containers().OpenArray();
  const Tensors elements = ReadArray(call, call.integers(array_gather::kIndices));
  Stack(call, elements, elements.at(0).shape);
}

void ConcatArray(Call& call) {
  Shape indices(call.containers().OpenArray().joined);
  if (indices.empty()) throw Declined();
  std::iota(indices.begin(), indices.end(), 0);
  const Tensors elements = ReadArray(call, indices);
  for (const Tensor& element : elements) {
    const Shape &shape = element.shape, &first = elements[0].shape;
    if (shape.empty() ||
        !std::equal(shape.begin() + 1, shape.end(), first.begin() + 1, first.end())) {
      throw InvalidArgument("the elements must have axes, and differ only in the first");
    }
  }
  ConcatElements(call, elements);
}

void ScatterToArray(Call& call) {
  enum { kHandle, kIndices, kValue, kFlowIn };
  call.containers().OpenArray();
  const Tensor value = call.input(kValue);
  const Shape indices = call.integers(kIndices), each(value.shape.begin() + 1, value.shape.end());
  if (call.size(kIndices) != value.shape[0]) throw InvalidArgument("each row must have one index");
  for (size_t i = 0; i < indices.size(); ++i) {
    call.containers().WriteToArray(indices[i], value.View(i * Product(each), each));
  }
  call.AliasOutput(0, kFlowIn, /*first=*/0);
}

void SplitToArray(Call& call) {
  enum { kHandle, kValue, kLengths, kFlowIn };
  const ArrayState array = call.containers().OpenArray();
  const Tensor value = call.input(kValue);
  const Shape lengths = call.integers(kLengths);
  const int64_t parts = call.size(kLengths), rows = value.shape[0];
  if (std::any_of(lengths.begin(), lengths.end(), [&](int64_t n) { return n < 0 || n > rows; }) ||
      std::accumulate(lengths.begin(), lengths.end(), 0.0) != rows) {
    throw InvalidArgument("the lengths must add up to the number of rows");
  }
  if (array.size > parts || (array.size < parts && !array.grows)) {
    throw InvalidArgument("the array's size must be the number of lengths");
  }
  call.containers().MarkArray(parts);
  Shape shape = value.shape;
  int64_t first = 0;
  for (int64_t i = 0; i < parts; ++i) {
    shape[0] = lengths[i];
    call.containers().WriteToArray(i, value.View(first, shape));
    first += Product(shape);
  }
  call.AliasOutput(0, kFlowIn, /*first=*/0);
}

}  // namespace

void AddListsRules(RuleTable& table) {
  table.For("TensorListStack").Plan("strided copy", StackList);
  table.For("TensorListGather").Plan("strided copy", GatherFromList);
  table.For("TensorListConcat TensorListConcatV2").Plan("strided copy", ConcatList);
  table.For("TensorArrayGatherV3")
      .Plan("strided copy", GatherFromArray)
      .WorkBound(JoinedArrayBound);
  table.For("TensorArrayConcatV3").Plan("strided copy", ConcatArray).WorkBound(JoinedArrayBound);
  table.For("TensorArrayScatterV3").Plan("strided copy", ScatterToArray);
  table.For("TensorArraySplitV3").Plan("strided copy", SplitToArray);

  // They move no elements, or count them in 64 bits.
  table
      .For(
          "TensorArrayReadV3 TensorArrayWriteV3 TensorListFromTensor TensorListGetItem "
          "TensorListPopBack TensorListPushBack TensorListPushBackBatch TensorListScatter "
          "TensorListScatterIntoExistingList TensorListScatterV2 TensorListSetItem "
          "TensorListSplit")
      .Pass();
}

}  // namespace tf_int64::plans
