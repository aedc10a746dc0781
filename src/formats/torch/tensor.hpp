// PyTorch's tensors: strided views of storages that lie outside the pickle.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "formats/torch/pickle.hpp"
#include "formats/weights/named_tensors.hpp"

namespace kinkbound::io {

struct Storages {
  /// The bytes of the storage with this key.
  std::function<std::string_view(std::string_view)> bytes;
  bool big_endian = false;
  /// Whether tensors of int32, int64 and bool may be read. As weights they would be quantised.
  bool integers = false;
};

struct StorageId {
  std::string_view key;
  /// Such as "FloatStorage".
  std::string type;
  /// In the old format a storage may be a part of another, from this element on.
  Index offset = 0;
};

bool is_storage(const Pickled& value);
StorageId storage_id(const Pickled& value);
Index storage_element_size(const StorageId& storage);

/// Any kind of tensor or Parameter, readable or not.
bool is_torch_tensor(const Pickled& value);

/// Of a tensor, such as "FloatStorage". Empty unless it is dense.
std::string storage_type(const Pickled& value);
/// Whether that type is int32, int64 or bool.
bool is_index_type(const std::string& type);

struct StridedView {
  Shape shape;
  Shape strides;
  Index offset = 0;

  [[nodiscard]] bool lies_within(Index available) const;
  /// Where the element with this row-major number lies.
  [[nodiscard]] Index place(Index number) const;
};

/// Writes its elements in row-major order. Refuses a view that reaches outside `bytes`.
void decode_view(const StridedView& view, Element element, std::string_view bytes, bool big_endian,
                 const std::string& name, double* out);

/// What keeps a tensor from being read, as in "is sparse: ...". Empty for a dense one.
std::string torch_tensor_fault(const Pickled& value);

/// The result points into `value` and `storages`. A tensor with a fault has no axes.
LazyTensor torch_tensor(const Pickled& value, const std::string& name, const Storages& storages);

}  // namespace kinkbound::io
