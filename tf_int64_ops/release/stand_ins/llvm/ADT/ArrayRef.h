// A header of TensorFlow 2.19 includes this one of LLVM's, which the wheel lacks. It is for a class
// that the hook never makes or passes, so the layout need not be LLVM's.
#pragma once

#include <vector>

namespace llvm {
template <class T>
using ArrayRef = std::vector<T>;
}  // namespace llvm
