// XLA may put an empty buffer just past the end of an allocation, and then copy to it. The stream
// asks the driver whose address that is, and ends the process if it is no one's.
#pragma once

#include "runtime/hook/slots.h"

namespace tf_int64 {

Slot DeviceCopySlot();

}  // namespace tf_int64
