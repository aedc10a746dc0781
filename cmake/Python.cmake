# The extension kinkbound._core. An ordinary build leaves an importable package under python/.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_cmake OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(nanobind_cmake)
  # pip puts nanobind in a new folder for each build. A copy in a fixed place lets ccache hit.
  cmake_path(GET nanobind_cmake PARENT_PATH nanobind_source)
  file(COPY ${nanobind_source}/ DESTINATION ${PROJECT_BINARY_DIR}/nanobind PATTERN *.py* EXCLUDE)
  set(nanobind_DIR ${PROJECT_BINARY_DIR}/nanobind/cmake)
endif()
find_package(nanobind CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python package cannot be built without nanobind. Run:\n"
    "  ${Python_EXECUTABLE} -m pip install -r requirements/build.txt")
endif()

find_sources(python_sources src/python/*.cpp)
nanobind_add_module(kinkbound_python NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN kinkbound
  ${python_sources})
target_compile_options(nanobind-static PRIVATE -Wno-shadow)
target_link_libraries(kinkbound_python PRIVATE kinkbound_commands kinkbound_core)
# NumPy, PyTorch and ONNX bring their own BLAS and protobuf: export nothing that could meet theirs.
set(exports ${PROJECT_BINARY_DIR}/python_exports.map)
file(CONFIGURE OUTPUT ${exports} CONTENT "{ global: PyInit__core; local: *; };\n")
target_link_options(kinkbound_python PRIVATE
  LINKER:--exclude-libs,ALL LINKER:--version-script=${exports})

set(package ${PROJECT_BINARY_DIR}/python/kinkbound)
set_target_properties(kinkbound_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  install(TARGETS kinkbound_python LIBRARY DESTINATION kinkbound COMPONENT wheel)
  install(TARGETS kinkbound_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
else()
  # Links, so that an edit needs no build.
  set(package_source ${PROJECT_SOURCE_DIR}/python/kinkbound)
  file(GLOB_RECURSE old_links ${package}/*.py ${package}/*.pyi)
  file(REMOVE ${package}/py.typed ${old_links})
  file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE ${package_source}
    ${package_source}/*.py ${package_source}/*.pyi ${package_source}/py.typed)
  foreach(name IN LISTS package_files)
    cmake_path(GET name PARENT_PATH folder)
    file(MAKE_DIRECTORY ${package}/${folder})
    file(CREATE_LINK ${package_source}/${name} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
