// The part of OpCall that reaches into TensorFlow 1's tensor arrays.
#define EIGEN_USE_THREADS

#include "runtime/call/describe.h"
#include "runtime/call/op_call.h"
#include "runtime/call/piece.h"
#include "tensorflow/core/kernels/tensor_array.h"

namespace tf_int64 {
namespace {

using ArrayPointer = tf::core::RefCountPtr<tf::TensorArray>;

// -1 where the array does not know.
template <class Member>
Shape SizesIn(tf::TensorArray& array, Member elements) {
  tf::mutex_lock lock(*array.mu());
  Shape sizes;
  for (const auto& x : array.*elements) {
    sizes.push_back(x.written || x.shape.dims() ? x.shape.num_elements() : -1);
  }
  return sizes;
}

// An array shows an element's shape only by giving the element up. An explicit instantiation may
// name a private member.
Shape StoredSizes(tf::TensorArray& array);
template <auto kElements>
struct DefinesStoredSizes {
  friend Shape StoredSizes(tf::TensorArray& array) { return SizesIn(array, kElements); }
};
template struct DefinesStoredSizes<&tf::TensorArray::tensors_>;

ArrayPointer ArrayOf(tf::OpKernelContext* context) {
  if (!context->input(0).NumElements()) throw Declined();
  ArrayPointer array;
  Require(tf::LookupResource(context, context->input(0).flat<tf::ResourceHandle>()(0), &array));
  return array;
}

}  // namespace

Shape ArraySizes(tf::OpKernelContext* context) try {
  const ArrayPointer array = ArrayOf(context);
  int32_t joined = 0;  // -1 for the gradient of an array that was not split.
  Require(array->PackOrConcatSize(&joined));
  tf::PartialTensorShape named;
  tf::GetNodeAttr(context->op_kernel().def(), "element_shape", &named).IgnoreError();
  const int64_t unset = std::max({array->ElemShape().num_elements(), named.num_elements(), 0L});
  Shape sizes = StoredSizes(*array);
  sizes.resize(std::max<int64_t>(sizes.size(), joined), -1);
  absl::c_replace(sizes, -1L, unset);
  return sizes;
} catch (const Failure&) {
  return {};  // The stock kernel reports it.
} catch (const Declined&) {
  return {};
}

ArrayState OpCall::OpenArray() {
  const ArrayPointer array = ArrayOf(context_);
  if (!tf::DataTypeCanUseMemcpy(array->ElemType())) throw Declined();
  if (array->ElemType() != VariableType(*kernel_)) {
    throw InvalidArgument("the array holds " + tf::DataTypeString(array->ElemType()));
  }
  if (has_attribute("element_shape")) {
    Require(array->SetElemShape(Attribute<tf::PartialTensorShape>("element_shape")));
  }
  int32_t size = 0, joined = 0;
  Require(array->Size(&size));
  Require(array->PackOrConcatSize(&joined));
  return {size, std::max(joined, 0), array->HasDynamicSize()};
}

// The array keeps what it is given, so a borrowed view will not do.
void OpCall::WriteToArray(int64_t index, const Tensor& value) {
  const tf::DataType type = VariableType(*kernel_);
  tf::Tensor handle = tensor(0), at(static_cast<int32_t>(index)), own, flow = tensor(3);
  Require(
      context_->OpKernelContext::allocate_temp(type, tf::TensorShape(value.shape), &own, {}, {}));
  if (value.size()) CopyBytes(Describe(own).data, value.data, value.bytes());
  if (type == tf::DT_INT64) {  // The write op has no GPU kernel for it, though the scatter has.
    return Require(
        ArrayOf(context_)->WriteOrAggregate<Eigen::GpuDevice, int64_t>(context_, index, &own));
  }
  tf::NodeDef node;
  node.set_name("write"), node.set_op("TensorArrayWriteV3");
  tf::AddNodeAttr("T", type, &node);
  using Input = tf::TensorValue;
  const std::vector inputs = {Input(&handle), Input(&at), Input(&own), Input(&flow)};
  Require(RunPiece(device_, context_, KernelOf(node, inputs.size()), inputs, {}).status());
}

void OpCall::MarkArray(int64_t parts) { Require(ArrayOf(context_)->SetMarkedSize(parts)); }

}  // namespace tf_int64
