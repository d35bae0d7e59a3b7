// The part of OpCall that runs stock kernels on a plan's views.
#include "plans/core/parts.h"
#include "runtime/call/describe.h"
#include "runtime/call/op_call.h"
#include "runtime/call/piece.h"
#include "tensorflow/core/public/version.h"

namespace tf_int64 {
namespace {

bool Is16BitFloat(tf::DataType type) { return tf_int64::Is16BitFloat(TypeOf(type)); }

tf::NodeDef NodeWith(const std::string& op, const Attributes& attributes) {
  tf::NodeDef node;
  node.set_name(op);
  node.set_op(op);
  for (const auto& [name, value] : attributes) {
    if (const Type* type = std::get_if<Type>(&value)) {
      tf::AddNodeAttr(name, DataTypeOf(*type), &node);
    } else if (const bool* flag = std::get_if<bool>(&value)) {
      tf::AddNodeAttr(name, *flag, &node);
    } else if (const Shape* shape = std::get_if<Shape>(&value)) {
      tf::AddNodeAttr(name, tf::TensorShape(*shape), &node);
    } else {
      tf::AddNodeAttr(name, std::get<int64_t>(value), &node);
    }
  }
  return node;
}

HostArray AsArray(const Argument& argument) {
  if (const Shape* vector = std::get_if<Shape>(&argument))
    return {{int64_t(vector->size())}, *vector};
  if (const int64_t* scalar = std::get_if<int64_t>(&argument)) return {{}, {*scalar}};
  return std::get<HostArray>(argument);
}

tf::Tensor HostIntegers(tf::DataType type, const Argument& argument) {
  const auto [shape, values] = AsArray(argument);
  tf::Tensor host(type, tf::TensorShape(shape));
  const int bytes = tf::DataTypeSize(type);
  for (size_t i = 0; i < values.size(); ++i) {  // The low bytes come first.
    std::memcpy(static_cast<char*>(host.data()) + i * bytes, &values[i], bytes);
  }
  return host;
}

bool AsksForFloat32(const tf::OpKernel& kernel, const std::vector<Argument>& arguments,
                    const Tensors& outs) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Tensor* view = std::get_if<Tensor>(&arguments[i]);
    if (view && view->dtype == Type::kFloat32 && Is16BitFloat(kernel.input_type(i))) return true;
  }
  for (size_t i = 0; i < outs.size(); ++i) {
    if (outs[i].dtype == Type::kFloat32 && Is16BitFloat(kernel.output_type(i))) return true;
  }
  return false;
}

tf::NodeDef InFloat32(tf::NodeDef node) {
  node.clear_input();
  for (auto& [name, value] : *node.mutable_attr()) {
    if (Is16BitFloat(value.type())) value.set_type(tf::DT_FLOAT);
  }
  return node;
}

}  // namespace

tf::OpKernel* OpCall::KernelOf(tf::NodeDef node, int inputs) {
  for (int i = 0; i < inputs; ++i) node.add_input("piece");
  std::unique_ptr<tf::OpKernel>& kernel = other_kernels_[tf::SummarizeNodeDef(node)];
  if (!kernel) {
    absl::Status status;
    kernel = tf::CreateOpKernel(tf::DEVICE_GPU, device_, device_->GetAllocator({}), node,
                                TF_GRAPH_DEF_VERSION, &status);
    if (absl::IsNotFound(status)) throw Declined();  // That op has no GPU kernel for these types.
    Require(status);
  }
  return kernel.get();
}

Tensors OpCall::RunStock(const Replaced& replaced, const Tensors& outs, const Attributes& changed) {
  if (std::exchange(drops_piece_, false)) {
    for (const Tensor& out : outs) FillBytes(out.data, 0, out.data ? out.bytes() : 0);
    return outs;
  }
  std::vector<Argument> arguments;
  for (int i = 0; i < input_count(); ++i) {
    // The stock kernel would wait for ever for a variable that this call has locked.
    const bool is_locked = variables_ && variables_->value(i);
    arguments.push_back(is_locked ? Argument(input(i)) : Own{i});
  }
  for (const auto& [index, argument] : replaced) arguments[index] = argument;
  if (changed.empty()) return RunInWidestType(kernel_, arguments, outs);
  return RunRelated(kernel_->type_string().c_str(), arguments, outs, changed);
}

Tensors OpCall::RunRelated(const char* op, const std::vector<Argument>& inputs, const Tensors& outs,
                           const Attributes& changed) {
  // The first value that an attribute is given stays.
  tf::NodeDef node = NodeWith(op, changed);
  for (const auto& [name, value] : kernel_->def().attr()) tf::AddNodeAttr(name, value, &node);
  return RunInWidestType(KernelOf(node, inputs.size()), inputs, outs);
}

Tensors OpCall::Run(const char* op, const std::vector<Argument>& inputs, const Tensors& outs,
                    const Attributes& attributes) {
  const tf::OpRegistrationData* data;
  Require(tf::OpRegistry::Global()->LookUp(op, &data));
  tf::NodeDef node = NodeWith(op, attributes);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& attribute = data->op_def.input_arg(i).type_attr();
    const Tensor* view = std::get_if<Tensor>(&inputs[i]);
    const Own* own = std::get_if<Own>(&inputs[i]);
    if (attribute.empty()) continue;
    tf::AddNodeAttr(attribute,
                    view  ? DataTypeOf(view->dtype)
                    : own ? tensor(own->index).dtype()
                          : tf::DT_INT32,
                    &node);
  }
  tf::AddDefaultsToNodeDef(data->op_def, &node);
  return RunKernel(KernelOf(node, inputs.size()), inputs, outs);
}

Tensors OpCall::RunInWidestType(tf::OpKernel* kernel, std::vector<Argument> arguments,
                                const Tensors& outs) {
  if (!AsksForFloat32(*kernel, arguments, outs)) return RunKernel(kernel, arguments, outs);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!Is16BitFloat(kernel->input_type(i))) continue;
    const Own* own = std::get_if<Own>(&arguments[i]);
    const Tensor narrow = own ? input(own->index) : std::get<Tensor>(arguments[i]);
    arguments[i] = plans::CastTo(*this, narrow, Type::kFloat32);
  }
  Tensors wide_outs = outs;
  for (Tensor& out : wide_outs) {
    if (tf_int64::Is16BitFloat(out.dtype)) out = Temporary(Type::kFloat32, out.shape);
  }
  tf::OpKernel* wide = KernelOf(InFloat32(kernel->def()), arguments.size());
  Tensors results = RunKernel(wide, arguments, wide_outs);
  for (size_t i = 0; i < outs.size(); ++i) {
    if (outs[i].data) results[i] = plans::CastTo(*this, results[i], outs[i].dtype, outs[i]);
  }
  return results;
}

// Memory that is freed here is reused only by later work on the same stream.
Tensors OpCall::RunKernel(tf::OpKernel* kernel, const std::vector<Argument>& arguments,
                          const Tensors& outs) {
  std::vector<tf::Tensor> inputs(arguments.size());
  std::vector<tf::TensorValue> values;
  // A reference needs a mutex, and kernels lock each distinct one once.
  const tf::core::RefCountPtr<tf::Var> lock(new tf::Var(tf::DT_INVALID));
  Tensors views;
  bool updates = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const tf::DataType type = kernel->input_type(i);
    if (const Own* own = std::get_if<Own>(&arguments[i])) {
      inputs[i] = OpSizes::tensor(own->index);
    } else if (const Tensor* view = std::get_if<Tensor>(&arguments[i])) {
      const bool is_variable = type == tf::DT_RESOURCE || tf::IsRefType(type);
      if (!is_variable && kernel->input_memory_types()[i] == tf::HOST_MEMORY) throw Declined();
      if (is_variable && i == 0) NotePiece(view->data);
      if (is_variable && !plans::IsAligned(*view)) throw Declined();
      updates |= is_variable;
      const Tensor& aligned =
          views.emplace_back(plans::IsAligned(*view) ? *view : plans::Clone(*this, *view));
      inputs[i] = type == tf::DT_RESOURCE
                      ? HandleTo(device_, Borrow(DataTypeOf(view->dtype), aligned, true))
                      : Borrow(tf::BaseType(type), aligned);
    } else {
      inputs[i] = HostIntegers(type, arguments[i]);
    }
    values.emplace_back(tf::IsRefType(type) ? lock->mu() : nullptr, &inputs[i]);
  }

  std::vector<tf::Tensor> targets(outs.size());
  for (size_t i = 0; i < outs.size(); ++i) {
    if (!outs[i].data) continue;
    if (plans::IsAligned(outs[i])) targets[i] = Borrow(kernel->output_type(i), outs[i]);
    NotePiece(outs[i].data);
  }
  const auto results = RunPiece(device_, context_, kernel, values, targets);
  Require(results.status());
  has_updated_ |= updates;

  Tensors made;
  for (size_t i = 0; i < results->size(); ++i) {
    Tensor& result = made.emplace_back(Keep((*results)[i]));
    if (i >= outs.size() || !outs[i].data) {
      // A kernel that has nothing to do may return its input, and plans write to their results on
      // the device.
      if (kernel->output_memory_types()[i] == tf::HOST_MEMORY) continue;
      const auto is_result = [&](const tf::Tensor& in) { return in.data() == result.data; };
      if (!updates && result.bytes() && absl::c_any_of(inputs, is_result)) {
        result = plans::Clone(*this, result);
      }
      continue;
    }
    if (result.size() != outs[i].size()) {
      throw InvalidArgument("the inputs' shapes do not fit together");
    }
    if (result.data != outs[i].data) CopyBytes(outs[i].data, result.data, result.bytes());
    result = outs[i];
  }
  return made;
}

}  // namespace tf_int64
