cmake_minimum_required(VERSION 3.18)
project(tf_int64 LANGUAGES CXX)

option(TF_INT64_KERNELS_ONLY "Build only tf_int64.ops, which needs no TensorFlow" OFF)
set(TF_INT64_TILE_STEP 0 CACHE STRING "-1 or 1 builds the kernels with smaller or larger tiles")
set(TF_INT64_CACHE "${CMAKE_BINARY_DIR}" CACHE PATH "Keeps compiled kernels and hooks for other builds")
set(TF_INT64_HOOKS "" CACHE PATH "A folder of compiled hooks to install, in place of compiling one")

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

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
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

# PyTorch ships pybind11's and DLPack's headers too, which serves a machine with no network.
find_python_package(PYBIND11_ROOT pybind11 torch)
find_python_package(DLPACK_ROOT tvm_ffi torch)

if(NOT TF_INT64_KERNELS_ONLY)
  install(FILES python/tf_int64.pth DESTINATION .) # For `tf-int64 run`.
endif()
add_subdirectory(tf_int64_ops)
