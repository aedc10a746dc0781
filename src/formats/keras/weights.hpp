// Where each layer's weights lie in Keras's two kinds of file.
#pragma once

#include <map>
#include <string>

#include "formats/containers/hdf5/hdf5.hpp"
#include "lower/tensor_graph.hpp"

namespace kinkbound::io::keras {

/// A layer among those of its model.
struct LayerPlace {
  std::string type;
  std::string name;
  /// It is number `rank`, from 0, of the `count` layers of its type.
  size_t rank = 0;
  size_t count = 0;
  /// Whether what is meant is the layer that serves as this one's activation.
  bool activation = false;
  /// For a layer inside this one: its path in a .keras file, and a text that its weights' names
  /// hold in an .h5 file.
  std::string part{};
  std::string word{};
};

/// The weights of one model, perhaps nested in another. It points into the file's tree.
class Weights {
 public:
  /// In a .keras file, a layer's group is named after its class and numbered.
  static Weights of_archive(const hdf5::Node& root);
  /// In an .h5 file, it has the layer's name, and lists its weights.
  static Weights of_legacy_file(const hdf5::Node& model_weights);

  [[nodiscard]] Weights of_model(const LayerPlace& layer) const;
  /// In the layer's own order. Throws InputError if they are missing, or are not floats.
  [[nodiscard]] std::vector<shaped::Tensor> of_layer(const LayerPlace& layer) const;
  /// Whether the numbers of the groups show that a Sequential has more layers of this class than
  /// its description, which lists a repeated layer once.
  [[nodiscard]] bool shows_repeated_layer(const LayerPlace& layer) const;

 private:
  struct Group {
    std::string path;
    const hdf5::Node* node;
  };
  /// By the path of the model and the class, and then by number.
  using Groups = std::map<std::pair<std::string, std::string>, std::map<Index, Group>>;

  static void list_groups(const hdf5::Node& node, const std::string& path, Groups& groups);
  [[nodiscard]] const Group* archived_group(const LayerPlace& layer) const;
  [[nodiscard]] std::vector<const hdf5::Node*> archived(const LayerPlace& layer) const;
  [[nodiscard]] std::vector<const hdf5::Node*> listed(const LayerPlace& layer) const;

  std::shared_ptr<const Groups> groups_;
  std::string path_;
  const hdf5::Node* legacy_ = nullptr;
  /// All layers of a nested model share the group `legacy_`.
  bool nested_ = false;
};

}  // namespace kinkbound::io::keras
