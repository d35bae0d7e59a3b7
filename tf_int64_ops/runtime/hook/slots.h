// Finding and replacing the pointers through which TensorFlow calls a function: the slot of a
// virtual function in its class's table, or a library's entry for a function that it imports.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

namespace tensorflow {
class OpKernelContext;
}

namespace tf_int64 {

struct Slot {
  std::string name;
  void** address;
  void *stock, *hook;
  // For the self-test: calls the function as TensorFlow does, with the test's context.
  std::function<void(tensorflow::OpKernelContext&)> call;
};

// A pointer to a virtual member is 1 plus the byte offset of its slot from an object's table.
template <class Member>
size_t IndexOf(Member member) {
  uintptr_t bits;
  std::memcpy(&bits, &member, sizeof bits);
  return bits / sizeof(void*);
}

// The slot that holds the exported `function`. Throws unless that is the one at `index`.
Slot FindSlotAt(const char* vtable, const char* function, size_t index, void* hook);

// The self-test's call, made on a stand-in for an object: no more than a pointer to the class's
// table. Most of these classes can't be made before CUDA is initialized.
template <class Class, class Call>
auto OnStandIn(void** table, Call call) {
  return [table, call](tensorflow::OpKernelContext& context) mutable {
    call(*reinterpret_cast<Class*>(&table), context);
  };
}

// Finds the slot that holds the exported `function`, and checks that it is the one through which
// TensorFlow's headers call `member`. `call` gets a `Class` and a context, and calls `member`.
template <class Class, class Member, class Hook, class Call>
Slot FindSlot(const char* vtable, const char* function, Member member, Hook* hook, Call call) {
  Slot slot = FindSlotAt(vtable, function, IndexOf(member), reinterpret_cast<void*>(hook));
  slot.call = OnStandIn<Class>(slot.address - IndexOf(member), call);
  return slot;
}

// The entries through which TensorFlow's two libraries call `function`, which is not virtual. The
// framework has one too, for its calls to itself.
std::vector<Slot> FindImports(const char* function, void* hook);

// False if the system does not allow it.
bool Write(void** slot, void* value);

}  // namespace tf_int64
