// The compiled `.cu` files, which `compile_device_code.py` embeds.
#pragma once

namespace tf_int64 {

struct Image {
  const char* module;  // The file's name, without `.cu`.
  const char* target;  // Such as sm_80 for machine code, or compute_80 for PTX.
  const char* code;
  long bytes;
};

// A module's images are in the order in which to try them. A null entry ends the table.
extern "C" const Image tf_int64_images[];

}  // namespace tf_int64
