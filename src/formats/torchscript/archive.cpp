#include "formats/torchscript/archive.hpp"

#include <algorithm>

#include "formats/containers/file.hpp"

namespace kinkbound::io::script {
namespace {

constexpr int kMostStoredLevels = 8;

Pickle pickle_at(ZipArchive& zip, const std::string& name) {
  std::string_view bytes = zip.read(name);
  return Pickle(bytes);
}

}  // namespace

Archive::Archive(ZipArchive& zip, std::string folder)
    : zip_(zip),
      folder_(std::move(folder)),
      modules_(pickle_at(zip, folder_ + "data.pkl")),
      constants_(pickle_at(zip, folder_ + "constants.pkl")),
      module_storages_(storages_in("data/")),
      constant_storages_(storages_in("constants/")) {}

Storages Archive::storages_in(const std::string& subfolder) {
  const std::string order = folder_ + "byteorder";
  return {[this, subfolder](std::string_view key) {
            return zip_.read(folder_ + subfolder + std::string(key));
          },
          zip_.contains(order) && zip_.peek(order, 16) == "big", true};
}

// NOLINTNEXTLINE(misc-no-recursion): up to kMostStoredLevels
Value Archive::value_of(const Pickled& pickled, const Storages& storages, const std::string& path,
                        int level) {
  require(level < kMostStoredLevels, "{} nests past the limit of {} levels", in_quotes(path),
          kMostStoredLevels);
  modules_.spend(64);
  const std::string maker = python_name(pickled);
  if (is_torch_tensor(pickled)) {
    return tensors_.tensor(pickled, path, storages);
  }
  // These functions only note the type of their first argument.
  if (maker.starts_with("torch.jit._pickle.") && pickled.kind == Pickled::Kind::object &&
      !pickled.arguments->items.empty()) {
    return value_of(*pickled.arguments->items[0], storages, path, level + 1);
  }
  std::vector<std::string> keys;
  std::vector<Value> items;
  switch (pickled.kind) {
    case Pickled::Kind::none:
      return {};
    case Pickled::Kind::integer:
      return pickled.is_boolean ? Value(pickled.integer != 0) : Value(Index{pickled.integer});
    case Pickled::Kind::real:
      return pickled.real;
    case Pickled::Kind::text:
      return std::string(pickled.text.substr(0, 256));
    case Pickled::Kind::sequence:
      for (const Pickled* item : pickled.items) {
        items.push_back(value_of(*item, storages, path, level + 1));
      }
      return aten::list_of(std::move(items), true);
    case Pickled::Kind::dictionary:
      for (const auto& [key, item] : modules_.entries(&pickled)) {
        require(key->kind == Pickled::Kind::text, "the keys of {} are no texts", in_quotes(path));
        keys.emplace_back(key->text.substr(0, 256));
        items.push_back(value_of(*item, storages, path, level + 1));
      }
      return aten::dictionary_of(std::move(keys), std::move(items), true);
    default:
      break;
  }
  if (maker == "torch.device") {
    return std::string("device");
  }
  require(pickled.kind == Pickled::Kind::object && maker.starts_with("__torch__."),
          "the attribute {} has a type that is not read", in_quotes(path));
  return Module{&pickled, path};
}

std::optional<Value> Archive::attribute(const Module& module, std::string_view name) {
  require(code(python_name(*module.object), "__setstate__").empty(),
          "{} restores its attributes with code of its own, as quantised modules do",
          in_quotes(python_name(*module.object)));
  const Pickled* found = modules_.attribute(*module.object, name);
  if (found == nullptr) {
    return std::nullopt;
  }
  const std::string path = module.path + (module.path.empty() ? "" : ".") + std::string(name);
  return value_of(*found, module_storages_, path.substr(0, 256), 0);
}

Value Archive::constant(size_t number) {
  const std::vector<Pickled*>& all = constants_.root().items;
  require(number < all.size(), "the file is damaged: it has no constant {}", number);
  return value_of(*all[number], constant_storages_, fmt::format("c{}", number), 0);
}

Lines Archive::code(const std::string& path, std::string_view method) {
  const size_t dot = path.rfind('.');
  std::string file = path.substr(0, dot);
  std::ranges::replace(file, '.', '/');
  file = folder_ + "code/" + file + ".py";
  if (!zip_.contains(file)) {
    return {};
  }
  const Source& source = sources_.try_emplace(file, zip_.read(file)).first->second;
  return source.function(path.substr(dot + 1) + (method.empty() ? "" : ".") + std::string(method));
}

std::optional<Shape> Archive::traced_shape() {
  if (!zip_.contains(folder_ + "traced_inputs.pkl")) {
    return std::nullopt;
  }
  const Pickle inputs = pickle_at(zip_, folder_ + "traced_inputs.pkl");
  const auto found = std::ranges::find_if(inputs.values(), is_torch_tensor);
  return found == inputs.values().end()
             ? std::nullopt
             : std::optional(torch_tensor(*found, "input", module_storages_).shape);
}

std::vector<Shape> Archive::tensor_shapes() const {
  std::vector<Shape> shapes;
  for (const Pickle* pickle : {&modules_, &constants_}) {
    for (const Pickled& value : pickle->values()) {
      if (is_torch_tensor(value)) {
        shapes.push_back(torch_tensor(value, "", module_storages_).shape);
      }
    }
  }
  return shapes;
}

}  // namespace kinkbound::io::script
