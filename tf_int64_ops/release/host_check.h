// Has a compiled function hand a few numbers to a function on the host, which may fail the call.
// From 2.20 on that goes through XLA's FFI. An earlier wheel has only the older custom calls, and
// XLA then reports the failure as an internal error with the same message.
#pragma once

#include <cstring>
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

// `Numbers` is a struct of doubles. It has a unique `kTarget` name, and `absl::Status Check()`.
template <class Numbers>
class HostCheck {
 public:
  // `numbers` is a vector of F64 with the struct's fields.
  static void Add(xla::XlaOp numbers) {
    static std::once_flag registered;
    std::call_once(registered, Register);  // A failure shows when the function is compiled.
    xla::CustomCall(numbers.builder(), Numbers::kTarget, {numbers}, Result(), "",
                    /*has_side_effect=*/true, {}, nullptr, xla::SCHEDULE_NONE, kVersion);
  }

 private:
  static absl::Status OnHost(const void* data) {
    Numbers numbers;
    std::memcpy(&numbers, data, sizeof numbers);
    return numbers.Check();
  }

  static absl::Status FromCard(driver::Handle stream, const void* data) {
    Numbers numbers;
    if (driver::DownloadAsync.Try(&numbers, static_cast<const char*>(data), sizeof numbers,
                                  stream) ||
        driver::SynchronizeStream.Try(stream)) {
      return absl::InternalError("the card failed before a count could be checked");
    }
    return numbers.Check();
  }

#if TF_INT64_RELEASE < 220
  static constexpr auto kVersion = xla::API_VERSION_STATUS_RETURNING;
  static xla::Shape Result() { return xla::ShapeUtil::MakeScalarShape(xla::U8); }  // Never set.

  static void Report(const absl::Status& status, XlaCustomCallStatus* to) {
    if (!status.ok()) to->message = std::string(status.message());
  }

  static void Register() {
    const auto on_host = +[](void*, const void** inputs, XlaCustomCallStatus* status) {
      Report(OnHost(inputs[0]), status);
    };
    const auto from_card =
        +[](driver::Handle stream, void** buffers, const char*, size_t,
            XlaCustomCallStatus* status) { Report(FromCard(stream, buffers[0]), status); };
    xla::CustomCallTargetRegistry* registry = xla::CustomCallTargetRegistry::Global();
    registry->Register(Numbers::kTarget, reinterpret_cast<void*>(on_host), "Host");
    registry->Register(Numbers::kTarget, reinterpret_cast<void*>(from_card), "CUDA");
  }
#else
  static constexpr auto kVersion = xla::API_VERSION_TYPED_FFI;
  static xla::Shape Result() { return xla::ShapeUtil::MakeNil(); }

  static xla::ffi::Error Report(const absl::Status& status) {
    if (status.ok()) return xla::ffi::Error::Success();
    return {static_cast<xla::ffi::ErrorCode>(status.code()), std::string(status.message())};
  }

  static void Register() {
    namespace ffi = xla::ffi;
    XLA_FFI_DEFINE_HANDLER(
        on_host, [](ffi::AnyBuffer buffer) { return Report(OnHost(buffer.untyped_data())); },
        ffi::Ffi::Bind().Arg<ffi::AnyBuffer>());
    XLA_FFI_DEFINE_HANDLER(
        from_card,
        [](driver::Handle stream, ffi::AnyBuffer buffer) {
          return Report(FromCard(stream, buffer.untyped_data()));
        },
        ffi::Ffi::Bind().Ctx<ffi::PlatformStream<driver::Handle> >().Arg<ffi::AnyBuffer>());
    ffi::Ffi::RegisterStaticHandler(XLA_FFI_GetApi(), Numbers::kTarget, "Host", on_host);
    ffi::Ffi::RegisterStaticHandler(XLA_FFI_GetApi(), Numbers::kTarget, "CUDA", from_card);
  }
#endif
};

}  // namespace tf_int64::release
