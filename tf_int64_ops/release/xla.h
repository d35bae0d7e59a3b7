// What differs between releases of XLA: where its builder's headers are, and a few functions.
#pragma once

#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"
#include "xla/hlo/ir/hlo_module.h"

#if TF_INT64_RELEASE < 219
#include "xla/client/lib/arithmetic.h"
#include "xla/client/lib/constants.h"
#include "xla/client/lib/sorting.h"
#include "xla/client/xla_builder.h"
#else
#include "xla/hlo/builder/lib/arithmetic.h"
#include "xla/hlo/builder/lib/constants.h"
#include "xla/hlo/builder/lib/sorting.h"
#include "xla/hlo/builder/xla_builder.h"
#endif

namespace tf_int64::release {

inline void DisablePass(xla::HloModule& module, const std::string& name) {
  xla::HloModuleConfig config = module.config();
  xla::DebugOptions options = config.debug_options();
  options.add_xla_disable_hlo_passes(name);
  config.set_debug_options(options);
  module.set_config(std::move(config));
}

}  // namespace tf_int64::release
