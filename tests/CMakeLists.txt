find_package(GTest REQUIRED)
include(GoogleTest)

# One executable for each folder of tests, so that a module's tests build without the others.
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(folder IN LISTS folders)
  find_sources(sources ${folder}/*_test.cpp)
  if(NOT sources)
    continue()
  endif()
  add_executable(${folder}_tests ${sources})
  target_include_directories(${folder}_tests PRIVATE .)
  target_compile_options(${folder}_tests PRIVATE -O0)
  if(KINKBOUND_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # The same checks as calls, which compile faster. The time of a test is spent in the library.
    target_compile_options(${folder}_tests PRIVATE --param=asan-instrumentation-with-call-threshold=0)
  endif()
  target_compile_definitions(${folder}_tests PRIVATE TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  target_link_libraries(${folder}_tests PRIVATE kinkbound_core GTest::gmock GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${folder}_tests)
  set_tests_properties(${folder} PROPERTIES TIMEOUT 900)
endforeach()

target_sources(fuzz_tests PRIVATE fuzz/targets.cpp fuzz/libfuzzer.cpp)
