// Has a compiled function call a function of ours, which may fail the call. From 2.20 on that goes
// through XLA's FFI. An earlier wheel has only the older custom calls, and XLA then reports the
// failure as an internal error with the same message.
#pragma once

#include <mutex>

#include "kernels/driver.h"
#include "release/xla.h"

#if TF_INT64_RELEASE < 220
#include "xla/service/custom_call_status_internal.h"
#include "xla/service/custom_call_target_registry.h"
#else
#include "xla/ffi/api/ffi.h"
extern "C" const XLA_FFI_Api* XLA_FFI_GetApi();
#endif

namespace tf_int64::release {

// None in a function that is compiled for the CPU.
using Stream = std::optional<driver::Handle>;

// `Job` has a unique `kTarget` name, and `static absl::Status Run(Stream, char* const* buffers)`.
// The buffers are the operands' and then, on a card, the result's.
template <class Job>
class CustomCall {
 public:
  // A failure to register shows when the function is compiled.
  static const char* Target() {
    static std::once_flag registered;
    std::call_once(registered, Register);
    return Job::kTarget;
  }

#if TF_INT64_RELEASE < 220
  static constexpr auto kVersion = xla::API_VERSION_STATUS_RETURNING;
  static xla::Shape NoResult() { return xla::ShapeUtil::MakeScalarShape(xla::U8); }  // Never set.

 private:
  static void Run(Stream stream, void** buffers, XlaCustomCallStatus* to) {
    const absl::Status status = Job::Run(stream, reinterpret_cast<char**>(buffers));
    if (!status.ok()) to->message = std::string(status.message());
  }

  static void Register() {
    const auto on_host =
        +[](void*, void** operands, XlaCustomCallStatus* status) { Run({}, operands, status); };
    const auto on_card = +[](driver::Handle stream, void** buffers, const char*, size_t,
                             XlaCustomCallStatus* status) { Run(stream, buffers, status); };
    xla::CustomCallTargetRegistry* registry = xla::CustomCallTargetRegistry::Global();
    registry->Register(Job::kTarget, reinterpret_cast<void*>(on_host), "Host");
    registry->Register(Job::kTarget, reinterpret_cast<void*>(on_card), "CUDA");
  }
#else
  static constexpr auto kVersion = xla::API_VERSION_TYPED_FFI;
  static xla::Shape NoResult() { return xla::ShapeUtil::MakeNil(); }

 private:
  using Operands = xla::ffi::RemainingArgs;
  using Results = xla::ffi::RemainingRets;

  static xla::ffi::Error Run(Stream stream, Operands operands, Results results) {
    std::vector<char*> buffers;
    for (size_t i = 0; i < operands.size(); ++i) {
      buffers.push_back(static_cast<char*>(operands.get<xla::ffi::AnyBuffer>(i)->untyped_data()));
    }
    for (size_t i = 0; i < results.size(); ++i) {
      buffers.push_back(static_cast<char*>((*results.get<xla::ffi::AnyBuffer>(i))->untyped_data()));
    }
    const absl::Status status = Job::Run(stream, buffers.data());
    if (status.ok()) return xla::ffi::Error::Success();
    return {static_cast<xla::ffi::ErrorCode>(status.code()), std::string(status.message())};
  }

  static void Register() {
    namespace ffi = xla::ffi;
    XLA_FFI_DEFINE_HANDLER(
        on_host, [](Operands operands, Results results) { return Run({}, operands, results); },
        ffi::Ffi::Bind().RemainingArgs().RemainingRets());
    XLA_FFI_DEFINE_HANDLER(on_card, Run,
                           ffi::Ffi::Bind()
                               .Ctx<ffi::PlatformStream<driver::Handle> >()
                               .RemainingArgs()
                               .RemainingRets());
    ffi::Ffi::RegisterStaticHandler(XLA_FFI_GetApi(), Job::kTarget, "Host", on_host);
    ffi::Ffi::RegisterStaticHandler(XLA_FFI_GetApi(), Job::kTarget, "CUDA", on_card);
  }
#endif
};

}  // namespace tf_int64::release
