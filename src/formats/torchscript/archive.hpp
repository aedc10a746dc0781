// The parts of a file from torch.jit.save: a tree of modules, their code, and its constants.
#pragma once

#include "formats/containers/zip.hpp"
#include "formats/torch/stored_values.hpp"
#include "formats/torchscript/source.hpp"

namespace kinkbound::io::script {

using aten::Module;
using aten::Value;

class Archive {
 public:
  /// All members lie in `folder`, which ends in a slash.
  Archive(ZipArchive& zip, std::string folder);

  [[nodiscard]] Module root() const { return {&modules_.root(), ""}; }
  /// None if the module has no such attribute.
  std::optional<Value> attribute(const Module& module, std::string_view name);
  /// CONSTANTS.c0 and so on.
  Value constant(size_t number);
  /// Of "__torch__.a.b.f" or, with `method`, of that class's method. Empty if there is none.
  Lines code(const std::string& path, std::string_view method = "");

  /// The shape of the first tensor that the module was traced with, if the file has it.
  [[nodiscard]] std::optional<Shape> traced_shape();
  /// Of all stored tensors.
  [[nodiscard]] std::vector<Shape> tensor_shapes() const;

 private:
  Storages storages_in(const std::string& subfolder);
  Value value_of(const Pickled& pickled, const Storages& storages, const std::string& path,
                 int level);

  ZipArchive& zip_;
  std::string folder_;
  Pickle modules_;
  Pickle constants_;
  Storages module_storages_;
  Storages constant_storages_;
  std::map<std::string, Source> sources_;
  StoredValues tensors_;
};

}  // namespace kinkbound::io::script
