# Loading shared libraries takes as long as certifying a small network, so the command is linked
# statically. All other targets keep the shared libraries: Debian's archives are not
# position-independent, and cannot go into a shared object.

# Whether the target being linked has asked for archives.
set(wants_static $<BOOL:$<TARGET_PROPERTY:KINKBOUND_ARCHIVES>>)

set(static_possible ${KINKBOUND_STATIC})
if(KINKBOUND_SANITIZE OR NOT fmt_VERSION MATCHES "^9\\." OR NOT OPENBLAS_LIBRARY MATCHES "\\.a$")
  set(static_possible OFF)
endif()
set(hdf5_libraries hdf5_serial sz aec)
foreach(name IN LISTS plain_libraries hdf5_libraries ITEMS z protobuf-lite c)
  find_library(${name}_ARCHIVE lib${name}.a)
  if(NOT ${name}_ARCHIVE)
    set(static_possible OFF)
  endif()
endforeach()
foreach(name IN LISTS plain_libraries hdf5_libraries ITEMS z)
  list(APPEND static_libraries ${${name}_ARCHIVE})
endforeach()

function(link_statically_if_possible target)
  if(static_possible)
    set_target_properties(${target} PROPERTIES KINKBOUND_ARCHIVES ON)
    set(sources cmake/static_fmt.cpp cmake/static_hdf5.cpp)
    target_sources(${target} PRIVATE ${sources})
    set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    target_include_directories(${target} SYSTEM PRIVATE
      $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
    target_link_options(${target} PRIVATE -static)
  endif()
endfunction()
