#include "formats/containers/hdf5/library.hpp"

#include <dlfcn.h>

#include "base/require.hpp"

namespace kinkbound::io::hdf5 {
namespace {

Library loaded_library() {
  void* handle = dlopen(KINKBOUND_HDF5_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  require(handle != nullptr,
          "this file needs the HDF5 library, and " KINKBOUND_HDF5_LIBRARY
          " cannot be loaded: install it, or use the kinkbound command, which has its own");
  const auto find = [&](const char* name) {
    void* symbol = dlsym(handle, name);
    require(symbol != nullptr, "the HDF5 library " KINKBOUND_HDF5_LIBRARY " has no {}", name);
    return symbol;
  };
#define KINKBOUND_HDF5_LOADED(name) reinterpret_cast<decltype(Library::name)>(find(#name)),
  return {KINKBOUND_HDF5_SYMBOLS(KINKBOUND_HDF5_LOADED)};
#undef KINKBOUND_HDF5_LOADED
}

}  // namespace

const Library& library() {
  static const Library functions = linked_library != nullptr ? linked_library() : loaded_library();
  return functions;
}

}  // namespace kinkbound::io::hdf5
