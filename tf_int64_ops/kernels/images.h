// The compiled `.cu` files, which `compile_device_code.py` embeds.
#pragma once

namespace tf_int64 {

struct Image {
  const char* module;  // The file's name, without `.cu`.
  const char* code;
};

// A module's images are in the order in which to try them. A null entry ends the table.
extern const Image kImages[];

}  // namespace tf_int64
