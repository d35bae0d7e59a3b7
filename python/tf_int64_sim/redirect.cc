// An audit library for the dynamic loader (see rtld-audit), which opens the simulator in place of
// each library in SIM_NAMES. conda's TensorFlow looks in its own environment before it looks in
// LD_LIBRARY_PATH. This uses no other library, since the loader would make a second copy of it.
#include <link.h>

namespace {

constexpr const char* kNames[] = {SIM_NAMES};

bool AreEqual(const char* one, const char* other) {
  for (int i = 0; one[i] == other[i]; ++i) {
    if (!one[i]) return true;
  }
  return false;
}

}  // namespace

unsigned la_version(unsigned) { return 1; }

char* la_objsearch(const char* name, uintptr_t*, unsigned) {
  for (const char* replaced : kNames) {
    if (AreEqual(name, replaced)) return const_cast<char*>("libsimulator.so");
  }
  return const_cast<char*>(name);
}
