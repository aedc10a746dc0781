cmake_minimum_required(VERSION 3.25)
project(kinkbound VERSION 0.1.0 LANGUAGES CXX)

option(KINKBOUND_TESTS "Build the tests" OFF)
option(KINKBOUND_STATIC "Link the command statically, where the archives exist" ON)
set(KINKBOUND_SANITIZE "" CACHE STRING "Sanitizers, as given to -fsanitize=")
set(KINKBOUND_LAST_MODULE "" CACHE STRING "Leave the modules after this one out of the library")
set(KINKBOUND_APART "" CACHE STRING "Compile the sources that match this pattern one by one")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)

# A module is a folder under src/, and may include only the modules before it.
set(KINKBOUND_MODULES base model proof certify law fit io study report)

add_library(kinkbound_core STATIC)
foreach(module IN LISTS KINKBOUND_MODULES)
  find_sources(sources src/${module}/*.cpp)
  target_sources(kinkbound_core PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${module})
  if(module STREQUAL KINKBOUND_LAST_MODULE)
    break()
  endif()
endforeach()
set_target_properties(kinkbound_core PROPERTIES UNITY_BUILD_MODE GROUP)
# Every machine must find the same ridges free in a region, so its arithmetic may not be fused.
set_source_files_properties(src/proof/region.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
target_include_directories(kinkbound_core PUBLIC include src)
target_compile_definitions(kinkbound_core PUBLIC KINKBOUND_VERSION="${PROJECT_VERSION}")
target_link_libraries(kinkbound_core PUBLIC kinkbound_dependencies)

find_sources(cli_sources src/cli/*.cpp)
add_executable(kinkbound_cli ${cli_sources})
set_target_properties(kinkbound_cli PROPERTIES OUTPUT_NAME kinkbound)
target_link_libraries(kinkbound_cli PRIVATE kinkbound_core CLI11::CLI11)
link_statically_if_possible(kinkbound_cli)

if(KINKBOUND_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_executable(step_time EXCLUDE_FROM_ALL bench/step_time.cpp)
  target_link_libraries(step_time PRIVATE kinkbound_core)
endif()
