#include "formats/torch/torch_file.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "formats/containers/file.hpp"
#include "formats/policy/stored_normaliser.hpp"
#include "formats/torch/sequential_model.hpp"
#include "formats/weights/layer_names.hpp"
#include "formats/weights/layers.hpp"
#include "formats/weights/parametrizations.hpp"

namespace kinkbound::io {
namespace {

// The steps from one layer to the other, if one Sequential applies both.
std::vector<Located> steps_between(const Pickle& pickle, const Checkpoint& checkpoint,
                                   const Layout& layout) {
  for (const Located& module : checkpoint.modules) {
    if (!is_below(layout.layers.front().prefix, module.path) ||
        !is_below(layout.layers.back().prefix, module.path) ||
        !is_sequential(pickle, *module.value)) {
      continue;
    }
    const std::vector<Located> steps = sequential_steps(pickle, module);
    const auto first = std::ranges::find(steps, layout.layers.front().prefix, &Located::path);
    const auto last = std::ranges::find(steps, layout.layers.back().prefix, &Located::path);
    if (first != steps.end() && last != steps.end()) {
      require(first < last, "the Sequential applies {} before {}: swap them in `layers`",
              in_quotes(last->path), in_quotes(first->path));
      return {first, last + 1};
    }
  }
  return {};
}

// Which of a class's modules its forward applies is not in the file.
void note_held_activations(const Checkpoint& checkpoint, std::vector<std::string>& assumptions) {
  std::set<std::string> held;
  for (const Located& module : checkpoint.modules) {
    if (python_name(*module.value).starts_with("torch.nn.modules.activation.")) {
      held.insert(in_quotes(torch_nn_class(*module.value)));
    }
  }
  if (!held.empty()) {
    assumptions.push_back(fmt::format("it holds {}, but only `activation` and `head` are applied",
                                      listed({held.begin(), held.end()})));
  }
}

GraphModel model_from_sequential(const Pickle& pickle, const Checkpoint& checkpoint,
                                 std::vector<Located> steps, const ModelRequest& options) {
  const std::string first = steps.empty() ? "" : steps[0].path;
  GraphModel model = model_from_steps(pickle, std::move(steps), checkpoint.weights, options);
  policy::apply_stored_normaliser(model, checkpoint.weights, first, options);
  return model;
}

GraphModel model_from_modules(const Pickle& pickle, const Checkpoint& checkpoint,
                              const ModelRequest& options) {
  const Located& root = checkpoint.model;
  if (options.layers.empty() && is_sequential(pickle, *root.value)) {
    return model_from_sequential(pickle, checkpoint, sequential_steps(pickle, root), options);
  }
  Notes unused;
  const Layout layout =
      find_layout(policy::without_normalisers(checkpoint.weights), options, unused);
  std::vector<Located> steps = steps_between(pickle, checkpoint, layout);
  if (!steps.empty() && !layout.skip) {
    GraphModel model = model_from_sequential(pickle, checkpoint, std::move(steps), options);
    model.assumptions.push_back(fmt::format(
        "only the Sequential's steps from {} to {} are read, and nothing around them",
        in_quotes(layout.layers.front().prefix), in_quotes(layout.layers.back().prefix)));
    model.guesses.push_back({"those steps of the Sequential alone, with no residual around them",
                             "save just those steps as a Sequential, or export to ONNX"});
    if (options.layers.empty() && !options.activation) {
      model.guesses.back() = {
          "a forward that only applies its Sequential",
          fmt::format("give `layers` {} to confirm it, since the class's code is not in the file, "
                      "or pass the module itself in Python",
                      chain_text(layout.layers))};
    }
    return model;
  }
  for (const Located& module : checkpoint.modules) {
    if (torch_nn_class(*module.value) == "Linear" && options.purpose != Purpose::certificate &&
        std::ranges::count(layout.layers, module.path, &Layer::prefix) > 0) {
      require_plain_forward(pickle, module);
    }
  }
  GraphModel model = graph_from_tensors(checkpoint.weights, options);
  model.assumptions.emplace_back(
      "the module's forward is not in the file: only its weights are read");
  note_held_activations(checkpoint, model.assumptions);
  return model;
}

// Training scripts pickle such an object, of NumPy arrays, next to the policy.
void note_pickled_statistics(const Pickle& pickle, const ReadOptions& options, GraphModel& model) {
  const bool held = std::ranges::any_of(pickle.values(), [](const Pickled& value) {
    return value.kind == Pickled::Kind::global &&
           (value.items[1]->text == "RunningMeanStd" || value.items[1]->text == "VecNormalize");
  });
  if (held && model.measured_in.empty()) {
    policy::note_missing_normaliser("the file holds a RunningMeanStd", options, model);
  }
}

GraphModel model_from_pickle(const Pickle& pickle, const Storages& storages,
                             const ModelRequest& options) {
  Checkpoint checkpoint = find_checkpoint(pickle, storages, !options.layers.empty());
  require(!checkpoint.weights.tensors.empty(),
          "the file holds no model's tensors: save it with torch.save(model.state_dict(), path)");
  apply_parametrizations(checkpoint.weights);
  GraphModel model = checkpoint.modules.empty() ? graph_from_tensors(checkpoint.weights, options)
                                                : model_from_modules(pickle, checkpoint, options);
  model.assumptions.insert(model.assumptions.begin(), checkpoint.assumptions.begin(),
                           checkpoint.assumptions.end());
  note_pickled_statistics(pickle, options, model);
  return model;
}

// Each storage is its number of elements, then those elements, little-endian on every machine.
std::map<std::string_view, std::string_view> old_storages(const Pickle& pickle,
                                                          std::string_view bytes) {
  std::map<std::string_view, Index> element_sizes;
  for (const Pickled& value : pickle.values()) {
    if (is_storage(value)) {
      const StorageId storage = storage_id(value);
      element_sizes.try_emplace(storage.key, storage_element_size(storage));
    }
  }
  const Pickle keys(bytes);
  std::map<std::string_view, std::string_view> storages;
  for (const Pickled* key : keys.root().items) {
    const auto size = element_sizes.find(key->text);
    require(size != element_sizes.end(), "the file is damaged: no tensor has the storage {}",
            in_quotes(key->text));
    std::uint64_t count = 0;
    const size_t start = bytes.copy(reinterpret_cast<char*>(&count), sizeof count);
    require(start == sizeof count && count <= (bytes.size() - start) / size->second,
            "the file is truncated inside its tensors: copy or save it again");
    storages[key->text] = bytes.substr(start, count * size->second);
    bytes.remove_prefix(start + count * size->second);
  }
  return storages;
}

GraphModel read_zipped_torch(ZipArchive& archive, const TorchReader& read) {
  const std::string folder = torch_folder_with(archive, "data.pkl").value_or("");
  const std::string order =
      archive.contains(folder + "byteorder") ? archive.peek(folder + "byteorder", 16) : "little";
  require(order == "little" || order == "big", "the file has the unknown byte order {}",
          in_quotes(order));
  const Storages storages{
      [&](std::string_view key) { return archive.read(folder + "data/" + std::string(key)); },
      order == "big"};
  std::string_view bytes = archive.read(folder + "data.pkl");
  return read(Pickle(bytes), storages);
}

GraphModel read_old_torch(std::string_view bytes, const TorchReader& read) {
  const Pickle magic(bytes);
  const Pickle version(bytes);
  require(version.root().integer == 1001, "this version of PyTorch's old format is not read");
  const Pickle machine(bytes);
  const Pickle pickle(bytes);
  const auto stored = old_storages(pickle, bytes);
  const Storages storages{[&](std::string_view key) {
    const auto found = stored.find(key);
    require(found != stored.end(), "the file is damaged: it has no storage {}", in_quotes(key));
    return found->second;
  }};
  return read(pickle, storages);
}

TorchReader weights_reader(const ModelRequest& options) {
  return [&options](const Pickle& pickle, const Storages& storages) {
    return model_from_pickle(pickle, storages, options);
  };
}

}  // namespace

std::optional<std::string> torch_folder_with(const ZipArchive& archive, std::string_view member) {
  for (const std::string& name : archive.names()) {
    const size_t start = name.find('/') + 1;
    if (std::string_view(name).substr(start) == member) {
      return name.substr(0, start);
    }
  }
  return std::nullopt;
}

bool is_torch_zip(const ZipArchive& archive) {
  return torch_folder_with(archive, "data.pkl").has_value();
}

GraphModel parse_torch_zip(ZipArchive& archive, const ModelRequest& options) {
  return read_zipped_torch(archive, weights_reader(options));
}

bool is_old_torch(std::string_view bytes) {
  // The first pickle is one magic number, in binary from protocol 2 on.
  constexpr std::string_view kMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  return (bytes.starts_with('\x80') && bytes.substr(0, 24).find(kMagic) != std::string::npos) ||
         bytes.starts_with("L119547037146038801333356L");
}

GraphModel parse_old_torch(std::string_view bytes, const ModelRequest& options) {
  return read_old_torch(bytes, weights_reader(options));
}

GraphModel read_torch_file(std::string_view bytes, const TorchReader& read) {
  if (!is_zip(bytes)) {
    return read_old_torch(bytes, read);
  }
  ZipArchive archive(bytes);
  return read_zipped_torch(archive, read);
}

}  // namespace kinkbound::io
