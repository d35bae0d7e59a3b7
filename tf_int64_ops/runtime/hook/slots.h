// Finding and replacing the virtual functions of TensorFlow's classes.
#pragma once

#include <cstdint>
#include <cstring>

namespace tf_int64 {

struct Slot {
  void** address;
  void *stock, *hook;
};

Slot FindSlotAt(const char* vtable, const char* function, uintptr_t member, void* hook);

// Finds the slot that holds the exported `function`, and checks that it is the one through which
// TensorFlow's headers call `member`.
template <class Member, class Hook>
Slot FindSlot(const char* vtable, const char* function, Member member, Hook* hook) {
  uintptr_t bits;
  std::memcpy(&bits, &member, sizeof bits);
  return FindSlotAt(vtable, function, bits, reinterpret_cast<void*>(hook));
}

// The slot through which `object`'s class has its virtual `member`.
template <class Class, class Member>
void** SlotOf(const Class& object, Member member) {
  uintptr_t bits;
  std::memcpy(&bits, &member, sizeof bits);
  return *reinterpret_cast<void** const*>(&object) + bits / sizeof(void*);
}

// False if the system does not allow it.
bool Write(void** slot, void* value);

}  // namespace tf_int64
