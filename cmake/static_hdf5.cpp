// A static program cannot load a library, so it takes HDF5 from the archive.
#include "formats/containers/hdf5/library.hpp"

namespace kinkbound::io::hdf5 {

Library linked_library() {
#define KINKBOUND_HDF5_LINKED(name) &::name,
  return {KINKBOUND_HDF5_SYMBOLS(KINKBOUND_HDF5_LINKED)};
}

}  // namespace kinkbound::io::hdf5
