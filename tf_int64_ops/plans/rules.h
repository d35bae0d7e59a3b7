// The rule of every op.
#pragma once

#include "plans/core/rule.h"

namespace tf_int64 {

const RuleTable& Rules();

}  // namespace tf_int64
