cmake_minimum_required(VERSION 3.25)
project(kinkbound VERSION 0.3.0 LANGUAGES CXX)

option(KINKBOUND_TESTS "Build the tests" OFF)
option(KINKBOUND_FUZZ "Build the libFuzzer targets, and only the modules that they call" OFF)
option(KINKBOUND_PYTHON "Build the Python package" OFF)
option(KINKBOUND_STATIC "Link the command statically, where the archives exist" ON)
option(KINKBOUND_PRECOMPILE "Precompile the headers of other libraries, for KINKBOUND_APART" OFF)
set(KINKBOUND_SANITIZE "" CACHE STRING "Sanitizers, as given to -fsanitize=")
set(KINKBOUND_LAST_MODULE "" CACHE STRING "Leave the modules after this one out of the library")
set(KINKBOUND_APART "" CACHE STRING "Compile the sources that match this pattern one by one")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)

# A module is a folder under src/, and may include only the modules before it.
set(KINKBOUND_MODULES base model proof certify lower formats data paper analysis report)
if(KINKBOUND_FUZZ)
  list(FILTER KINKBOUND_MODULES INCLUDE REGEX "^(base|model|proof|lower|formats|data)$")
endif()

add_library(kinkbound_core STATIC)
foreach(module IN LISTS KINKBOUND_MODULES)
  find_sources(sources src/${module}/*.cpp)
  target_sources(kinkbound_core PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${module})
  # The largest modules are compiled in parts, each named after its first folder.
  foreach(folders graph cells couplings values onnx "aten|torch|torchscript|torch_export" "law|fit")
    set(own ${sources})
    list(FILTER own INCLUDE REGEX "/src/${module}/(${folders})/")
    string(REGEX MATCH "^[a-z]+" part ${folders})
    set_source_files_properties(${own} PROPERTIES UNITY_GROUP ${module}_${part})
  endforeach()
  if(module STREQUAL KINKBOUND_LAST_MODULE)
    break()
  endif()
endforeach()
set_target_properties(kinkbound_core PROPERTIES UNITY_BUILD_MODE GROUP)
# Every machine must find the same ridges free in a region, and the same cells, so their
# arithmetic may not be fused.
set_source_files_properties(src/proof/ridge/region.cpp src/proof/cells/region.cpp
  PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
# Nor may the product that folds two dense layers, since a certificate names the result by its bits.
set_source_files_properties(src/lower/ordered_product.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
# The kernel of the Taylor bounds is compiled for each vector width, and one is chosen at run time.
set(lanes src/proof/graph/lanes)
set_source_files_properties(${lanes}/plain.cpp ${lanes}/avx2.cpp ${lanes}/avx512.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(${lanes}/avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(${lanes}/avx512.cpp PROPERTIES
    COMPILE_OPTIONS "-mavx512f;-mavx512dq;-mavx512vl;-mfma")
endif()
if(KINKBOUND_PRECOMPILE)
  target_precompile_headers(kinkbound_core PUBLIC cmake/precompiled.hpp)
endif()
target_include_directories(kinkbound_core PUBLIC include src)
target_compile_definitions(kinkbound_core PUBLIC KINKBOUND_VERSION="${PROJECT_VERSION}")
target_link_libraries(kinkbound_core PUBLIC kinkbound_dependencies)

# Objects and no archive, since nothing refers to a command but its own registration.
find_sources(command_sources src/commands/*.cpp)
add_library(kinkbound_commands OBJECT ${command_sources})
target_link_libraries(kinkbound_commands PUBLIC kinkbound_core)

find_sources(cli_sources src/cli/*.cpp)
add_executable(kinkbound_cli ${cli_sources})
set_target_properties(kinkbound_cli PROPERTIES OUTPUT_NAME kinkbound)
target_link_libraries(kinkbound_cli PRIVATE kinkbound_commands kinkbound_core CLI11::CLI11)
link_statically_if_possible(kinkbound_cli)

if(KINKBOUND_PYTHON)
  include(cmake/Python.cmake)
endif()

if(NOT (SKBUILD OR KINKBOUND_SANITIZE OR KINKBOUND_LAST_MODULE))
  include(cmake/Install.cmake)
endif()

if(KINKBOUND_FUZZ)
  add_subdirectory(tests/fuzz)
endif()

if(KINKBOUND_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_executable(step_time EXCLUDE_FROM_ALL bench/step_time.cpp)
  add_executable(example EXCLUDE_FROM_ALL examples/cpp/main.cpp)
  foreach(program step_time example)
    target_link_libraries(${program} PRIVATE kinkbound_core)
    set_target_properties(${program} PROPERTIES UNITY_BUILD OFF)
  endforeach()
endif()
