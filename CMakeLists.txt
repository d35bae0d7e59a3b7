cmake_minimum_required(VERSION 3.18)
project(tf_int64 LANGUAGES CXX)

option(TF_INT64_KERNELS_ONLY "Build only tf_int64.ops, which needs no TensorFlow" OFF)
set(TF_INT64_TILE_STEP 0 CACHE STRING "-1 or 1 builds the kernels with smaller or larger tiles")
set(TF_INT64_OVERLAY "" CACHE FILEPATH "For the patches' TensorFlow: the library of patched kernels to install")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
add_compile_options(-Wall -Wextra "-ffile-prefix-map=${CMAKE_SOURCE_DIR}/=")
if("$ENV{TF_INT64_WERROR}" STREQUAL "1")
  add_compile_options(-Werror)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)

# Sets `variable` to the folder of the first of these Python packages that is installed.
function(find_python_package variable)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u, sys; print(next(filter(None, map(u.find_spec, sys.argv[1:]))).submodule_search_locations[0])"
            ${ARGN}
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    message(FATAL_ERROR "${Python_EXECUTABLE} has none of these packages: ${ARGN}")
  endif()
  set(${variable} "${folder}" PARENT_SCOPE)
endfunction()

# PyTorch ships pybind11's headers too, which serves a machine with no network.
find_python_package(PYBIND11_ROOT pybind11 torch)

if(NOT TF_INT64_KERNELS_ONLY)
  find_python_package(TENSORFLOW_ROOT tensorflow)
  set(TENSORFLOW_INCLUDE "${TENSORFLOW_ROOT}/include")
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.metadata as m; print(m.version('tensorflow').partition('+')[0])"
    OUTPUT_VARIABLE TENSORFLOW_RELEASE OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "The release of the installed tensorflow package is unknown")
  endif()
  # The import compares this with the running release before it loads a native library.
  file(WRITE "${CMAKE_BINARY_DIR}/tensorflow_release.txt" "${TENSORFLOW_RELEASE}\n")
  install(FILES "${CMAKE_BINARY_DIR}/tensorflow_release.txt" DESTINATION tf_int64)
  install(FILES python/tf_int64.pth DESTINATION .) # For `tf-int64 run`.
  # The release that the patches are for gets patched kernels in place of the hook.
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import runpy, sys; print(runpy.run_path(sys.argv[1])['OF_PATCHES'])"
            "${CMAKE_SOURCE_DIR}/python/tf_int64/_release.py"
    OUTPUT_VARIABLE RELEASE_OF_PATCHES OUTPUT_STRIP_TRAILING_WHITESPACE)
  string(COMPARE EQUAL "${TENSORFLOW_RELEASE}" "${RELEASE_OF_PATCHES}" USES_PATCHES)
endif()

if(TF_INT64_OVERLAY)
  if(NOT USES_PATCHES)
    message(FATAL_ERROR "TF_INT64_OVERLAY is only for a build against TensorFlow ${RELEASE_OF_PATCHES}")
  elseif(NOT EXISTS "${TF_INT64_OVERLAY}")
    message(FATAL_ERROR "TF_INT64_OVERLAY names ${TF_INT64_OVERLAY}, which does not exist")
  endif()
  install(PROGRAMS "${TF_INT64_OVERLAY}" DESTINATION tf_int64 RENAME liboverlay.so)
endif()
add_subdirectory(tf_int64_ops)
