// The HDF5 library's functions. The static command has them linked in. Everything else loads the
// library on first use, since it brings some thirty others that would slow every start.
#pragma once

#include <kinkbound_hdf5.h>

// clang-format off
#define KINKBOUND_HDF5_SYMBOLS(X) \
  X(H5open) X(H5Eset_auto2) X(H5Iget_type) X(H5Fopen) X(H5Oopen) X(H5Oclose) X(H5Literate) \
  X(H5Rdereference2) X(H5Aiterate2) X(H5Aopen) X(H5Aclose) X(H5Aget_space) X(H5Aget_type) \
  X(H5Aread) X(H5Dget_space) X(H5Dget_type) X(H5Dget_create_plist) X(H5Dread) X(H5Pcreate) \
  X(H5Pclose) X(H5Pset_fapl_core) X(H5Pset_file_image) X(H5Pget_layout) X(H5Pget_external_count) \
  X(H5PLset_loading_state) X(H5Sclose) X(H5Sget_simple_extent_type) X(H5Sget_simple_extent_dims) \
  X(H5Tclose) X(H5Tget_class) X(H5Tget_size) X(H5Tis_variable_str) X(H5P_CLS_FILE_ACCESS_ID_g) \
  X(H5T_NATIVE_DOUBLE_g) X(H5T_STD_REF_OBJ_g)
// clang-format on

namespace kinkbound::io::hdf5 {

struct Library {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a name
#define KINKBOUND_HDF5_MEMBER(name) decltype(&::name) name;
  KINKBOUND_HDF5_SYMBOLS(KINKBOUND_HDF5_MEMBER)
#undef KINKBOUND_HDF5_MEMBER
};

/// Throws InputError if the library is not installed.
const Library& library();

/// Defined only by cmake/static_hdf5.cpp.
[[gnu::weak, gnu::visibility("hidden")]] Library linked_library();

}  // namespace kinkbound::io::hdf5
