// The tensors of a file as values for the table of operators.
#pragma once

#include "formats/aten/value.hpp"
#include "formats/torch/tensor.hpp"

namespace kinkbound::io {

/// Decodes each tensor once, and limits their entries in all.
class StoredValues {
 public:
  aten::Value tensor(const Pickled& pickled, const std::string& name, const Storages& storages);
  aten::Value decoded(const LazyTensor& lazy, aten::Type type);

 private:
  std::map<const Pickled*, aten::Value> tensors_;
  Index entries_ = 0;
};

}  // namespace kinkbound::io
