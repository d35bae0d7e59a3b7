# Each layer sees only those below it: bindings -> xla -> runtime -> plans -> kernels.
#
# Most of the build's time goes into TensorFlow's headers. So the files that include them are
# compiled together (UNITY_BUILD), and their names must differ even in unnamed namespaces.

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
if(USES_PATCHES)
  # The CUDA release of that wheel: a later one's output would need a newer driver.
  set(nvrtc_options --cuda=11)
endif()
add_custom_command(
  OUTPUT images.cc
  COMMAND Python::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/kernels/compile_device_code.py" images.cc
          ${device_sources} ${nvrtc_options} --tile-step=${TF_INT64_TILE_STEP}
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
target_link_libraries(_kernels PRIVATE kernels)

if(TF_INT64_KERNELS_ONLY OR USES_PATCHES)
  return()
endif()
execute_process(COMMAND ${progress} "compiling six parts, which takes 1 to 3 minutes on two cores")

# These don't link to `kernels` themselves: they would wait for NVRTC before they compiled.
function(add_layer name what)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON)
  announce(${name} "${what}")
endfunction()

add_layer(xla "the corrections to XLA")
add_layer(runtime "the hook")
add_layer(plans "the plans")

# It runs once for each function that XLA compiles, not for each call.
target_compile_options(xla PRIVATE -O0)
# A call into TensorFlow then touches no page of stubs.
target_compile_options(runtime PRIVATE -fno-plt)
foreach(layer runtime xla)
  target_include_directories(${layer} SYSTEM PRIVATE "${TENSORFLOW_INCLUDE}"
                             "${TENSORFLOW_INCLUDE}/external/farmhash_archive/src"
                             "${TENSORFLOW_INCLUDE}/external/highwayhash")
  # NDEBUG changes the layout of TensorFlow's classes, so it must be as in the wheel.
  target_compile_definitions(${layer} PRIVATE NDEBUG EIGEN_MAX_ALIGN_BYTES=64 _GLIBCXX_USE_CXX11_ABI=1)
endforeach()

# TensorFlow has loaded its libraries by the time that this is imported, so it needs no run path to
# them. The linker keeps the first copy of an inline function, so the optimized layers come first.
add_python_module(_runtime bindings/runtime_module.cc)
target_link_libraries(_runtime PRIVATE runtime plans xla kernels -Wl,--no-as-needed)

# The module needs only to name those libraries, and reading their symbols would take the linker
# 20 s. So it links to empty ones of the same names.
file(CONFIGURE OUTPUT empty.cc CONTENT "")
foreach(library tensorflow_framework tensorflow_cc)
  add_library(${library} SHARED "${CMAKE_CURRENT_BINARY_DIR}/empty.cc")
  set_target_properties(${library} PROPERTIES SOVERSION 2)
  target_link_libraries(_runtime PRIVATE ${library})
endforeach()
