#include "runtime/hook/copies.h"

#include <tuple>

#include "release/framework.h"
#include "runtime/hook/self_test.h"

namespace tf_int64 {
namespace {

using release::DeviceCopy;

template <class Member>
struct CopyHook;

template <class Result, class... Parameters>
struct CopyHook<Result (DeviceCopy::Owner::* const)(Parameters...)> {
  static inline Result (*stock)(DeviceCopy::Owner*, Parameters...);

  static Result CopyUnlessEmpty(DeviceCopy::Owner* owner, Parameters... arguments) {
    const uint64_t bytes = std::get<sizeof...(arguments) - 1>(std::tie(arguments...));
    if (bytes) return stock(owner, arguments...);
    AnswersSelfTest();
    return DeviceCopy::Success();
  }
};

}  // namespace

Slot DeviceCopySlot() {
  using Hook = CopyHook<decltype(DeviceCopy::kMember)>;
  const Slot slot = FindSlot<DeviceCopy::Owner>(
      DeviceCopy::kVtable, DeviceCopy::kFunction, DeviceCopy::kMember, Hook::CopyUnlessEmpty,
      [](DeviceCopy::Owner& owner, tensorflow::OpKernelContext&) {
        DeviceCopy::CopyNothing(owner);
      });
  Hook::stock = reinterpret_cast<decltype(Hook::stock)>(slot.stock);
  return slot;
}

}  // namespace tf_int64
