# Each layer sees only those below it: bindings -> xla -> runtime -> release -> plans -> kernels.
#
# Only the hook's library, of xla/, runtime/ and release/, depends on TensorFlow. It is compiled by
# python/_tf_int64_hook, which can also do so after the installation.

set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_INSTALL_RPATH "$ORIGIN")
include_directories(.)

add_custom_target(layers ALL COMMAND "${CMAKE_COMMAND}" -P check_layers.cmake
                  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" VERBATIM)

set(progress sh "${CMAKE_CURRENT_SOURCE_DIR}/progress.sh")
function(announce target what)
  add_custom_command(TARGET ${target} POST_BUILD COMMAND ${progress} "built ${what}" VERBATIM)
endfunction()

function(add_python_module name)
  Python_add_library(${name} MODULE WITH_SOABI ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE "${PYBIND11_ROOT}/include")
  target_compile_options(${name} PRIVATE -O1)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON)
  announce(${name} "the module tf_int64.${name}")
  install(TARGETS ${name} DESTINATION tf_int64)
endfunction()

file(GLOB device_sources CONFIGURE_DEPENDS kernels/device/*.cu)
file(GLOB device_headers CONFIGURE_DEPENDS kernels/device/*.h kernels/device/*.cuh)
add_custom_command(
  OUTPUT images.cc
  COMMAND Python::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/kernels/compile_device_code.py" images.cc
          ${device_sources} --tile-step=${TF_INT64_TILE_STEP} "--cache=${TF_INT64_CACHE}/images"
  DEPENDS kernels/compile_device_code.py ${device_sources} ${device_headers}
  VERBATIM)

# Both modules load this one copy of the kernels.
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cc)
add_library(kernels SHARED ${kernel_sources} images.cc)
set_target_properties(kernels PROPERTIES OUTPUT_NAME tf_int64_kernels CXX_VISIBILITY_PRESET default)
target_compile_definitions(kernels PRIVATE TF_INT64_TILE_STEP=${TF_INT64_TILE_STEP})
target_link_libraries(kernels PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
announce(kernels "the CUDA kernels")
install(TARGETS kernels DESTINATION tf_int64)

add_python_module(_kernels bindings/kernels_module.cc bindings/dlpack.cc)
target_include_directories(_kernels SYSTEM PRIVATE "${DLPACK_ROOT}/include")
target_link_libraries(_kernels PRIVATE kernels)

if(TF_INT64_KERNELS_ONLY)
  return()
endif()
execute_process(COMMAND ${progress} "compiling six parts, which takes 1 to 3 minutes on two cores")

# As objects, they don't wait for NVRTC before they compile. Their names must differ even in unnamed
# namespaces, since they are compiled as one unit.
file(GLOB_RECURSE plan_sources CONFIGURE_DEPENDS plans/*.cc)
add_library(plan_objects OBJECT ${plan_sources})
set_target_properties(plan_objects PROPERTIES UNITY_BUILD ON CXX_VISIBILITY_PRESET default)
target_compile_options(plan_objects PRIVATE -fno-semantic-interposition)
add_library(plans SHARED $<TARGET_OBJECTS:plan_objects>)
set_target_properties(plans PROPERTIES OUTPUT_NAME tf_int64_plans)
target_link_libraries(plans PRIVATE kernels)
announce(plans "the plans")
install(TARGETS plans DESTINATION tf_int64)

# The module only names the hook's library. Python has loaded the right one before it imports this.
file(CONFIGURE OUTPUT empty.cc CONTENT "")
add_library(tf_int64_hook SHARED "${CMAKE_CURRENT_BINARY_DIR}/empty.cc")
add_python_module(_hook_bindings bindings/runtime_module.cc)
target_link_libraries(_hook_bindings PRIVATE plans kernels -Wl,--no-as-needed tf_int64_hook)

# Every build runs this, since the installed TensorFlow may have changed. It keeps its own objects.
if(NOT TF_INT64_HOOKS)
  set(TF_INT64_HOOKS "${CMAKE_CURRENT_BINARY_DIR}/hooks")
  add_custom_target(
    hook ALL
    COMMAND Python::Interpreter -B -m _tf_int64_hook "${CMAKE_CURRENT_SOURCE_DIR}"
            "${TF_INT64_CACHE}/hook-objects" "${TF_INT64_HOOKS}"
    WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}/python" USES_TERMINAL VERBATIM)
endif()
install(DIRECTORY "${TF_INT64_HOOKS}/" DESTINATION tf_int64/hooks USE_SOURCE_PERMISSIONS)

# What the import needs to compile a hook for another build.
install(DIRECTORY release runtime xla DESTINATION tf_int64/sources)
install(DIRECTORY kernels plans DESTINATION tf_int64/sources FILES_MATCHING PATTERN "*.h")
