#include "formats/torch/stored_values.hpp"

#include "base/require.hpp"

namespace kinkbound::io {

aten::Value StoredValues::decoded(const LazyTensor& lazy, aten::Type type) {
  entries_ += shaped::entry_count(lazy.shape);
  require(entries_ <= kMaxElements, "the tensors are over the limit of {} entries in all",
          kMaxElements);
  Matrix numbers(shaped::entry_count(lazy.shape), 1);
  lazy.decode_to(numbers.data());
  return aten::stored(shaped::Tensor::of(lazy.shape, std::move(numbers)), type);
}

aten::Value StoredValues::tensor(const Pickled& pickled, const std::string& name,
                                 const Storages& storages) {
  if (!tensors_.contains(&pickled)) {
    const std::string type = storage_type(pickled);
    const aten::Type whole = type == "BoolStorage" ? aten::Type::boolean : aten::Type::integer;
    tensors_.emplace(&pickled, decoded(torch_tensor(pickled, name, storages),
                                       is_index_type(type) ? whole : aten::Type::real));
    tensors_.at(&pickled).variable()->memory->wide = type == "DoubleStorage";
  }
  return tensors_.at(&pickled);
}

}  // namespace kinkbound::io
