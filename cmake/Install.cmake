# What `cmake --install` gives: the command, the public headers, and the package `kinkbound`.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# A shared library, so that its users need Eigen and none of our other dependencies.
# Ninja would take a target named `kinkbound` for the command's file.
add_library(kinkbound_shared SHARED $<TARGET_OBJECTS:kinkbound_core>)
add_library(kinkbound::kinkbound ALIAS kinkbound_shared)
target_compile_features(kinkbound_shared PUBLIC cxx_std_20)
target_include_directories(kinkbound_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(kinkbound_shared PUBLIC Eigen3::Eigen PRIVATE kinkbound_dependencies)
# Our calls must reach our own copies of inline functions, whatever flags a user compiles them with.
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_options(kinkbound_shared PRIVATE LINKER:--version-script=${exports}
  LINKER:--exclude-libs,ALL LINKER:-Bsymbolic-functions LINKER:--no-undefined)
# Options and results are plain structs that gain fields, so each minor version is a new ABI.
set_target_properties(kinkbound_shared PROPERTIES
  OUTPUT_NAME kinkbound
  EXPORT_NAME kinkbound
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${exports})
set_target_properties(kinkbound_shared kinkbound_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS kinkbound_cli)
install(TARGETS kinkbound_shared EXPORT kinkboundTargets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/kinkbound TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kinkbound)
set(version_file ${PROJECT_BINARY_DIR}/kinkboundConfigVersion.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMajorVersion)
install(EXPORT kinkboundTargets NAMESPACE kinkbound:: DESTINATION ${package_folder})
install(FILES cmake/kinkboundConfig.cmake ${version_file} DESTINATION ${package_folder})
