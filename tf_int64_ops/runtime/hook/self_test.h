// Shows that a call through a slot arrives at its hook.
#pragma once

#include "runtime/hook/slots.h"

namespace tf_int64 {

bool PassesSelfTest(const Slot& slot);

// Every hook asks this, and returns at once if it is true. The test's context has a large input,
// and counts are known, so a hook need not ask on the path that small ops take.
bool AnswersSelfTest();

}  // namespace tf_int64
