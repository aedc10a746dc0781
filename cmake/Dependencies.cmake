# Notes `name` as missing unless the condition that follows `debian_package` holds.
macro(need name debian_package)
  if(NOT (${ARGN}))
    list(APPEND missing_names "${name}")
    list(APPEND missing_packages ${debian_package})
  endif()
endmacro()

find_package(Threads REQUIRED)
find_package(Eigen3 3.4 QUIET NO_MODULE)
need("Eigen 3.4" libeigen3-dev Eigen3_FOUND)
find_package(fmt QUIET)
need(fmt libfmt-dev fmt_FOUND)
find_package(nlohmann_json QUIET)
need(nlohmann/json nlohmann-json3-dev nlohmann_json_FOUND)
find_package(CLI11 QUIET)
need(CLI11 libcli11-dev CLI11_FOUND)
find_package(Protobuf QUIET)
need(protobuf libprotobuf-dev TARGET protobuf::libprotobuf-lite)
need(protoc protobuf-compiler Protobuf_PROTOC_EXECUTABLE)
find_package(ZLIB QUIET)
need(zlib zlib1g-dev ZLIB_FOUND)
find_file(ONNX_SCHEMA onnx/onnx.proto)
need(onnx/onnx.proto libonnx-dev ONNX_SCHEMA)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h)
need(Random123 librandom123-dev RANDOM123_INCLUDE_DIR)
find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES . utf8cpp)
need(utfcpp libutfcpp-dev UTFCPP_INCLUDE_DIR)

# A private, static OpenBLAS loads 2 ms sooner, and its thread setting touches no other code in the
# process. It must be the pthread build: Debian's serial one is not safe to call from two threads.
find_library(OPENBLAS_LIBRARY NAMES libopenblas.a openblas PATH_SUFFIXES openblas-pthread)
find_path(OPENBLAS_INCLUDE_DIR openblas_config.h PATH_SUFFIXES openblas-pthread openblas)
need(OpenBLAS libopenblas-pthread-dev OPENBLAS_LIBRARY AND OPENBLAS_INCLUDE_DIR)

# Only the static command links HDF5. Everything else loads it on first use, by its soname.
find_path(HDF5_INCLUDE_DIR hdf5.h PATH_SUFFIXES hdf5/serial)
find_library(HDF5_LIBRARY NAMES hdf5_serial hdf5)
need(HDF5 libhdf5-dev HDF5_INCLUDE_DIR AND HDF5_LIBRARY)

# Each library comes before those that it calls.
set(plain_libraries csv mpfr gmpxx gmp)
foreach(name IN LISTS plain_libraries)
  find_library(${name}_LIBRARY ${name})
  list(APPEND shared_libraries ${${name}_LIBRARY})
endforeach()
need(libcsv libcsv-dev csv_LIBRARY)
need(MPFR libmpfr-dev mpfr_LIBRARY)
need(GMP libgmp-dev gmp_LIBRARY AND gmpxx_LIBRARY)

if(KINKBOUND_PYTHON)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  need("Python 3.11 or later with its headers" python3-dev Python_FOUND)
endif()

if(missing_names)
  list(JOIN missing_names ", " missing_names)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR "kinkbound cannot be built without: ${missing_names}.\n"
    "On Debian or Ubuntu, run `./dev setup` in kinkbound's source folder, or:\n"
    "  sudo apt-get install ${missing_packages}\n"
    "Elsewhere, install the equivalents, and name their prefix in CMAKE_PREFIX_PATH.")
endif()

list(APPEND shared_libraries fmt::fmt ZLIB::ZLIB ${CMAKE_DL_LIBS})
file(REAL_PATH ${HDF5_LIBRARY} hdf5_soname)
string(REGEX REPLACE "^.*/(.*\\.so\\.[0-9]+).*$" "\\1" hdf5_soname ${hdf5_soname})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/kinkbound_hdf5.h CONTENT
  "#include \"${HDF5_INCLUDE_DIR}/hdf5.h\"\n#define KINKBOUND_HDF5_LIBRARY \"${hdf5_soname}\"\n")
include(cmake/StaticCommand.cmake)

# ONNX's protobuf classes, generated into a namespace of their own so that they can share a process
# with any other copy of ONNX.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(READ ${ONNX_SCHEMA} schema)
string(REPLACE "package onnx;" "package kinkbound.onnx;" schema "${schema}")
file(WRITE ${generated}/schema.tmp "${schema}")
file(COPY_FILE ${generated}/schema.tmp ${generated}/kinkbound_onnx.proto ONLY_IF_DIFFERENT)
add_custom_command(
  OUTPUT ${generated}/kinkbound_onnx.pb.cc ${generated}/kinkbound_onnx.pb.h
  COMMAND protobuf::protoc --cpp_out=lite:. kinkbound_onnx.proto
  DEPENDS ${generated}/kinkbound_onnx.proto
  WORKING_DIRECTORY ${generated})
add_library(kinkbound_onnx STATIC ${generated}/kinkbound_onnx.pb.cc)
# A unity file would put an absolute path into __FILE__, and ccache would miss in other folders.
set_target_properties(kinkbound_onnx PROPERTIES UNITY_BUILD OFF)
target_include_directories(kinkbound_onnx SYSTEM PUBLIC ${generated})
target_link_libraries(kinkbound_onnx PUBLIC
  $<IF:${wants_static},${protobuf-lite_ARCHIVE},protobuf::libprotobuf-lite>)

add_library(kinkbound_dependencies INTERFACE)
target_include_directories(kinkbound_dependencies SYSTEM INTERFACE
  ${OPENBLAS_INCLUDE_DIR} ${RANDOM123_INCLUDE_DIR} ${UTFCPP_INCLUDE_DIR})
target_link_libraries(kinkbound_dependencies INTERFACE
  Eigen3::Eigen nlohmann_json::nlohmann_json kinkbound_onnx ${OPENBLAS_LIBRARY}
  "$<IF:${wants_static},${static_libraries},${shared_libraries}>" Threads::Threads)
