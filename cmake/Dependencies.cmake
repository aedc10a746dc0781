find_package(Threads REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Protobuf REQUIRED)
find_package(ZLIB REQUIRED)

# A private, static OpenBLAS loads 2 ms sooner, and its thread setting touches no other code in the
# process. It must be the pthread build: Debian's serial one is not safe to call from two threads.
find_library(OPENBLAS_LIBRARY NAMES libopenblas.a openblas PATH_SUFFIXES openblas-pthread REQUIRED)
find_path(OPENBLAS_INCLUDE_DIR openblas_config.h PATH_SUFFIXES openblas-pthread openblas REQUIRED)

# Each library comes before those that it calls.
set(plain_libraries csv mpfr gmpxx gmp)
foreach(name IN LISTS plain_libraries)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  list(APPEND shared_libraries ${${name}_LIBRARY})
endforeach()
list(APPEND shared_libraries fmt::fmt ZLIB::ZLIB)
include(cmake/StaticCommand.cmake)

# ONNX's protobuf classes, generated into a namespace of their own so that they can share a process
# with any other copy of ONNX.
find_file(ONNX_SCHEMA onnx/onnx.proto REQUIRED)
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
target_include_directories(kinkbound_onnx SYSTEM PUBLIC ${generated})
target_link_libraries(kinkbound_onnx PUBLIC
  $<IF:${wants_static},${protobuf-lite_ARCHIVE},protobuf::libprotobuf-lite>)

add_library(kinkbound_dependencies INTERFACE)
target_include_directories(kinkbound_dependencies SYSTEM INTERFACE ${OPENBLAS_INCLUDE_DIR})
target_link_libraries(kinkbound_dependencies INTERFACE
  Eigen3::Eigen nlohmann_json::nlohmann_json kinkbound_onnx ${OPENBLAS_LIBRARY}
  "$<IF:${wants_static},${static_libraries},${shared_libraries}>" Threads::Threads)
