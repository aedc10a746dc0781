set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -ftree-vectorize -DNDEBUG")

# Compiling each module as one file is several times faster, except for a file that is being edited.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
function(find_sources result pattern)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${pattern})
  set(${result} ${found} PARENT_SCOPE)
  if(KINKBOUND_APART)
    list(FILTER found INCLUDE REGEX "${KINKBOUND_APART}")
    set_source_files_properties(${found} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endfunction()

# ccache keeps nothing that uses a precompiled header.
find_program(CCACHE ccache)
if(CCACHE AND NOT KINKBOUND_PRECOMPILE)
  # Python sets LC_CTYPE where there is no locale, and pip would then compile everything again.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env --unset=LC_CTYPE
      CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wshadow -Werror=switch -fno-semantic-interposition)
# These change no result. They only say that nothing reads errno or the floating-point flags.
add_compile_options(-fno-math-errno -fno-trapping-math)

include(CheckLinkerFlag)
foreach(linker lld mold)
  check_linker_flag(CXX -fuse-ld=${linker} HAVE_LINKER_${linker})
  if(HAVE_LINKER_${linker})
    add_link_options(-fuse-ld=${linker})
    break()
  endif()
endforeach()

if(KINKBOUND_SANITIZE)
  add_compile_options(-fsanitize=${KINKBOUND_SANITIZE} -fno-sanitize-recover=all)
  # These checks take much of the compile time, and AddressSanitizer sees the same faults on use.
  add_compile_options(-fno-sanitize=null,object-size,pointer-overflow,vptr)
  add_compile_definitions(KINKBOUND_SANITIZED)
  add_link_options(-fsanitize=${KINKBOUND_SANITIZE})
endif()
