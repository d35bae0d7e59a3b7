// How a plan ends without a result. It may also throw InvalidArgument.
#pragma once

#include <stdexcept>

namespace tf_int64 {

// Thrown by a plan that can't handle the call's form, before it has written to an input, a variable
// or a reused input. The guard then decides.
struct Declined {};

// Thrown where the right result does not fit the type that was asked for.
struct Overflow : std::overflow_error {
  using std::overflow_error::overflow_error;
};

// Thrown for an index where the stock kernel raises this kind of error.
struct OutOfRange : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Thrown where no kernel can run a call of this size. The op raises it as the guard would.
struct TooLarge : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace tf_int64
