#include "runtime/counts/count_hooks.h"

#include <map>
#include <set>
#include <utility>

#include "plans/rules.h"
#include "release/framework.h"
#include "runtime/call/describe.h"
#include "runtime/call/variables.h"
#include "runtime/counts/known_counts.h"
#include "runtime/counts/true_results.h"
#include "runtime/dispatch/guard.h"
#include "runtime/hook/self_test.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tensorflow/core/public/version.h"

namespace tf_int64 {
namespace {

using Compute = void (*)(tf::OpKernel*, tf::OpKernelContext*);

// The most values that are fetched from the card: all of a running total's and a shape's, and the
// last of a cast's, where positions that are in order have their greatest.
constexpr int64_t kFetchedOfTotal = 1 << 26, kFetchedOfShape = 254, kFetchedOfCast = 64;

// The last elements of a tensor on the card, in this shape. Empty if the card has failed, which the
// next kernel reports.
tf::Tensor Fetch(tf::OpKernelContext* context, const tf::Tensor& x, const tf::TensorShape& shape) {
  tf::Tensor fetched(x.dtype(), shape);
  const size_t bytes = fetched.TotalBytes();
  const char* end = static_cast<const char*>(x.data()) + x.TotalBytes();
  stream_executor::Stream* stream = StreamOf(context->device(), context);
  const auto active = release::Activate(stream);
  const driver::Handle handle = release::HandleOf(stream);
  const bool failed = driver::DownloadAsync.Try(fetched.data(), end - bytes, bytes, handle) ||
                      driver::SynchronizeStream.Try(handle);
  return failed ? tf::Tensor() : fetched;
}

// The first input, or what the check needs of it, in host memory. Empty if it needs none.
tf::Tensor FirstInputOnHost(const CountingOp& op, tf::OpKernelContext* context) {
  const tf::Tensor& x = context->input(0);
  if (!context->device()->tensorflow_accelerator_device_info() ||
      context->input_memory_type(0) == tf::HOST_MEMORY) {
    return x;
  }
  const int64_t size = x.NumElements();
  if (op.form == Form::kCast) return Fetch(context, x, {std::min(size, kFetchedOfCast)});
  const bool may_count = op.form == Form::kTotal ? size <= kFetchedOfTotal && MayTotalCounts(size)
                                                 : size <= kFetchedOfShape;
  return may_count ? Fetch(context, x, x.shape()) : tf::Tensor();
}

ABSL_ATTRIBUTE_NOINLINE void ComputeWithCheck(Compute stock, tf::OpKernel* kernel,
                                              tf::OpKernelContext* context) {
  if (AnswersSelfTest()) return;
  if (ComputesInInt32(*kernel) && context->input(0).NumElements()) {
    std::vector<tf::Tensor> inputs = {
        FirstInputOnHost(*FindCountingOp(kernel->type_string_view()), context)};
    for (int i = 1; i < context->num_inputs(); ++i) inputs.push_back(context->input(i));
    const absl::Status status = CheckArithmetic(*kernel, inputs);
    if (!status.ok()) return context->SetStatus(status);
  }
  stock(kernel, context);
}

// Stock's words name neither the value nor the cure, and a variable's shape it wraps. Grappler
// makes a size of a shape's product.
absl::Status RequireShapeFits(const tf::OpKernel& kernel, const tf::TensorShape& shape) {
  if (!shape.dims()) return absl::OkStatus();
  const auto sides = shape.dim_sizes();
  const bool is_size = kernel.type_string() == "Size";
  const int64_t value = is_size ? shape.num_elements() : *absl::c_max_element(sides);
  if (value <= kStockLimit) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      kernel.type_string(), ": ", is_size ? "the size" : "a side", " of ", shape.DebugString(),
      " is ", WithCommas(value), ", which int32 can't hold. Use out_type=tf.int64",
      is_size ? " in tf.size or tf.shape." : ", or give that axis a length in the trace."));
}

// For the kernels that give a shape, or make one that no allocation has had.
void ComputeAndLearn(Compute stock, tf::OpKernel* kernel, tf::OpKernelContext* context) {
  for (const tf::TensorValue& input : context->params()->inputs) {
    const bool is_variable =
        input->dtype() == tf::DT_RESOURCE && kernel->type_string() == "VariableShape";
    if (ABSL_PREDICT_TRUE(input->NumElements() <= kStockLimit && !is_variable)) continue;
    if (AnswersSelfTest()) return;
    const auto shape = is_variable ? tf::TensorShape(VariableShape(context)) : input->shape();
    LearnShapeOf(shape);
    if (kernel->type_string() != "Reshape" && kernel->output_type(0) == tf::DT_INT32) {
      context->SetStatus(RequireShapeFits(*kernel, shape));
      if (!context->status().ok()) return;
    }
  }
  stock(kernel, context);
  if (context->status().ok()) LearnShapeOf(context->mutable_output(0)->shape());
}

// One hook serves one class of kernel, so that it finds the stock function without a search.
constexpr size_t kMostCountingClasses = 48, kMostShapeClasses = 10;
std::array<Compute, kMostCountingClasses + kMostShapeClasses> stock_computes;

template <size_t index>
void HookedCompute(tf::OpKernel* kernel, tf::OpKernelContext* context) {
  const Compute stock = stock_computes[index];
  if (index >= kMostCountingClasses) return ComputeAndLearn(stock, kernel, context);
  if (ABSL_PREDICT_TRUE(!knows_counts.load(std::memory_order_relaxed))) {
    return stock(kernel, context);
  }
  ComputeWithCheck(stock, kernel, context);
}

template <size_t... indices>
constexpr std::array<Compute, sizeof...(indices)> AllHooks(std::index_sequence<indices...>) {
  return {HookedCompute<indices>...};
}

// A node with `type` for its data and `other` for its axes, its shape or what it casts from.
tf::NodeDef SampleNode(std::string_view op, tf::DataType type, tf::DataType other) {
  const tf::OpDef& definition = tf::OpRegistry::Global()->LookUp(std::string(op))->op_def;
  tf::NodeDef node;
  node.set_op(definition.name());
  for (const tf::OpDef::AttrDef& attribute : definition.attr()) {
    tf::AttrValue& value = (*node.mutable_attr())[attribute.name()] = attribute.default_value();
    const bool is_of_data = attribute.name() == "T" || attribute.name() == "DstT";
    if (attribute.type() == "type") value.set_type(is_of_data ? type : other);
    if (attribute.name() == "N") value.set_i(1);
  }
  for (int i = 0; i < definition.input_arg_size(); ++i) node.add_input("x");
  return node;
}

// The vtables of classes of kernel, each with a name.
using KernelClasses = std::map<void**, std::string>;

// Adds nothing if the device has no such kernel.
void AddClassOf(const tf::NodeDef& node, const char* device_type, KernelClasses& classes) {
  if (!tf::KernelDefAvailable(device_type, node)) return;
  tf::DeviceBase device(tf::Env::Default());
  absl::Status status;
  const std::unique_ptr<tf::OpKernel> kernel =
      tf::CreateOpKernel(device_type, &device, nullptr, node, TF_GRAPH_DEF_VERSION, &status);
  if (!status.ok()) throw std::runtime_error(status.ToString());
  void** vtable = *reinterpret_cast<void***>(kernel.get());
  classes.emplace(vtable, absl::StrCat(node.op(), "'s kernel for the ", device_type));
}

// Gives each of `classes` one of the `count` hooks from `first` on.
void AddSlots(const KernelClasses& classes, size_t first, size_t count, std::vector<Slot>& slots) {
  constexpr auto kHooks = AllHooks(std::make_index_sequence<stock_computes.size()>());
  const size_t end = first + count;
  const auto compute = [](tf::OpKernel& kernel, tf::OpKernelContext& context) {
    kernel.Compute(&context);
  };
  for (const auto& [vtable, name] : classes) {
    void** address = vtable + IndexOf(&tf::OpKernel::Compute);
    if (first == end) throw std::runtime_error("it has more kernels for int32 than are known");
    stock_computes[first] = reinterpret_cast<Compute>(*address);
    slots.push_back({name, address, *address, reinterpret_cast<void*>(kHooks[first++]),
                     OnStandIn<tf::OpKernel>(vtable, compute)});
  }
}

void LearnInferredShapes(tf::shape_inference::InferenceContext* context) {
  for (int output = 0; output < context->num_outputs(); ++output) {
    const tf::shape_inference::ShapeHandle shape = context->output(output);
    Shape known_sides;
    for (int axis = 0; axis < context->Rank(shape); ++axis) {
      const int64_t side = context->Value(context->Dim(shape, axis));
      if (side >= 0) known_sides.push_back(side);
    }
    LearnShape(std::move(known_sides));
  }
}

}  // namespace

std::vector<Slot> CountingKernelSlots() {
  KernelClasses counting, showing;
  for (const char* device : {tf::DEVICE_CPU, tf::DEVICE_GPU}) {
    for (const CountingOp& op : kCountingOps) {
      for (tf::DataType other : {tf::DT_INT32, tf::DT_INT64, tf::DT_FLOAT, tf::DT_DOUBLE}) {
        if (op.form != Form::kCast && !tf::DataTypeIsInteger(other)) continue;
        AddClassOf(SampleNode(op.name, tf::DT_INT32, other), device, counting);
      }
    }
  }
  for (const char* op : {"Shape", "ShapeN", "Size", "Reshape", "VariableShape"}) {
    for (tf::DataType index : {tf::DT_INT32, tf::DT_INT64}) {
      AddClassOf(SampleNode(op, tf::DT_FLOAT, index), tf::DEVICE_CPU, showing);
    }
  }
  std::vector<Slot> slots;
  AddSlots(counting, 0, kMostCountingClasses, slots);
  AddSlots(showing, kMostCountingClasses, kMostShapeClasses, slots);
  return slots;
}

void WatchShapeFunctions() {
  std::set<std::string> ops = {"Placeholder", "IteratorGetNext", "ReadVariableOp", "_Arg"};
  for (const auto& [op, rule] : Rules()) ops.emplace(op);
  for (const std::string& op : ops) {
    auto* registered = const_cast<tf::OpRegistrationData*>(tf::OpRegistry::Global()->LookUp(op));
    if (!registered || !registered->shape_inference_fn) continue;
    registered->shape_inference_fn =
        [stock = registered->shape_inference_fn](tf::shape_inference::InferenceContext* context) {
          const absl::Status status = stock(context);
          if (status.ok()) LearnInferredShapes(context);
          return status;
        };
  }
}

void LearnShapeOf(const tf::TensorShape& shape) {
  if (ABSL_PREDICT_TRUE(shape.num_elements() <= kStockLimit)) return;
  const auto sides = shape.dim_sizes();
  LearnShape({sides.begin(), sides.end()});
}

void LearnShapesOfInputs(const tf::OpKernelContext& context) {
  for (const tf::TensorValue& input : context.params()->inputs) {
    if (input.tensor) LearnShapeOf(input->shape());
  }
}

void LearnPositions(tf::OpKernelContext* context) {
  if (!context->status().ok() || !context->num_outputs()) return;
  const tf::Tensor* found = context->mutable_output(0);
  if (!found || found->dtype() != tf::DT_INT64 || !found->NumElements() ||
      context->output_memory_type(0) == tf::HOST_MEMORY) {
    return;
  }
  const tf::Tensor* searched = context->params()->inputs[0].tensor;
  if (!searched || searched->NumElements() <= kStockLimit ||
      found->NumElements() > kFetchedOfCast) {
    return;
  }
  const tf::Tensor values = Fetch(context, *found, found->shape());
  for (int64_t i = 0; i < values.NumElements(); ++i) {
    const int64_t value = static_cast<const int64_t*>(values.data())[i];
    if (value > kStockLimit) LearnDerived(value, searched->NumElements());
  }
}

}  // namespace tf_int64
