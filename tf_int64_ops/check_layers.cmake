# `cmake -P check_layers.cmake`, in this folder, fails if a file includes one from a layer above its own.

# Fails if a file in `folder` includes one whose path starts with the regular expression `above`.
function(forbid folder above)
  file(GLOB_RECURSE files "${folder}/*")
  foreach(file IN LISTS files)
    file(STRINGS "${file}" lines REGEX "^#include \"(${above})")
    if(lines)
      message(SEND_ERROR "${file} reaches above its layer: ${lines}")
    endif()
  endforeach()
endfunction()

# XLA's own headers are in xla/ too, and the runtime may include those.
set(above_runtime "bindings/|xla/(lowerings/|passes/)")
set(above_plans "bindings/|runtime/|release/|xla/|tensorflow/")
forbid(xla "bindings/")
forbid(runtime "${above_runtime}")
forbid(release "${above_runtime}|runtime/")
forbid(plans "${above_plans}")
forbid(plans/core "plans/([^c]|co[^r])")  # Any family of ops.
forbid(kernels "${above_plans}|plans/")
