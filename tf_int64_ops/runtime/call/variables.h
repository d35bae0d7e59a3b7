// The variables among a call's inputs, by handle or by reference.
#pragma once

#include <map>

#include "kernels/tensor.h"
#include "runtime/hook/hook.h"
#include "tensorflow/core/framework/resource_var.h"

namespace tf_int64 {

// Variables still have the mutex type whose name TensorFlow has deprecated.
using MutexPointer = decltype(tf::TensorValue::mutex_if_ref);

class LockedVariables {
 public:
  LockedVariables() = default;
  LockedVariables(const LockedVariables&) = delete;
  ~LockedVariables();

  // Fails if a variable has no value, or is not of the op's type.
  absl::Status Lock(tf::OpKernelContext* context, bool writes);
  // Null if that input is no variable.
  tf::Tensor* value(int input) const;

 private:
  std::vector<tf::core::RefCountPtr<tf::Var>> resources_;
  std::map<int, tf::Tensor*> values_;
  std::vector<MutexPointer> held_;
  bool writes_ = false;
};

// The type that the op says its variables hold.
tf::DataType VariableType(const tf::OpKernel& kernel);

// Of input 0, which must not be locked. It has no axes if there is no such variable.
Shape VariableShape(tf::OpKernelContext* context);

// A handle to a new variable, whose value is `value`.
tf::Tensor HandleTo(tf::Device* device, tf::Tensor value);

}  // namespace tf_int64
