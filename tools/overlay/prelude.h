// Precompiled, and included before every file of the overlay.
#pragma once

// CUDA 11's macro of this name breaks libstdc++ 12. Clang knows the word without it.
#undef __noinline__

#define EIGEN_USE_GPU
#define EIGEN_USE_THREADS

#include <string_view>
#include <type_traits>

#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/register_types.h"
#include "tensorflow/core/framework/variant_op_registry.h"
#include "tensorflow/core/platform/stream_executor.h"

namespace tf_int64 {

constexpr bool IsForGpu(std::string_view builder) {
  return builder.find("DEVICE_GPU") != std::string_view::npos;
}

// The CPU keeps its stock kernels, which are then not even instantiated.
template <bool kForGpu, class Kernel>
bool Register(::tensorflow::KernelDefBuilder& builder, const char* class_name) {
  if constexpr (kForGpu) {
    // TensorFlow takes the kernel with the highest priority, so go one above the stock one's.
    auto* definition = const_cast<::tensorflow::KernelDef*>(builder.Build());
    definition->set_priority(definition->priority() + 1);
    ::tensorflow::kernel_factory::OpKernelRegistrar(
        definition, class_name,
        [](::tensorflow::OpKernelConstruction* context) -> ::tensorflow::OpKernel* {
          return new Kernel(context);
        });
  }
  return kForGpu;
}

inline ::tensorflow::KernelDefBuilder& AsBuilder(const ::tensorflow::KernelDefBuilder& builder) {
  return const_cast<::tensorflow::KernelDefBuilder&>(builder);
}

}  // namespace tf_int64

// Some files give the class in parentheses, which `new` accepts and a template argument doesn't.
#undef REGISTER_KERNEL_BUILDER_IMPL_3
#define REGISTER_KERNEL_BUILDER_IMPL_3(counter, op, builder, is_system, ...)           \
  static const bool register_kernel_##counter TF_ATTRIBUTE_UNUSED =                    \
      ::tf_int64::Register<::tf_int64::IsForGpu(#builder),                             \
                           std::remove_pointer_t<decltype(new __VA_ARGS__(nullptr))>>( \
          ::tf_int64::AsBuilder(builder), #__VA_ARGS__);

// The wheel has made these registrations, and a second one aborts.
#undef REGISTER_UNARY_VARIANT_DECODE_FUNCTION
#define REGISTER_UNARY_VARIANT_DECODE_FUNCTION(...)
#undef INTERNAL_REGISTER_UNARY_VARIANT_DEVICE_COPY_FUNCTION
#define INTERNAL_REGISTER_UNARY_VARIANT_DEVICE_COPY_FUNCTION(...)
#undef REGISTER_UNARY_VARIANT_UNARY_OP_FUNCTION
#define REGISTER_UNARY_VARIANT_UNARY_OP_FUNCTION(...)
#undef REGISTER_UNARY_VARIANT_BINARY_OP_FUNCTION
#define REGISTER_UNARY_VARIANT_BINARY_OP_FUNCTION(...)
