#include "formats/keras/weights_alone.hpp"

#include <algorithm>
#include <set>

#include "formats/containers/file.hpp"
#include "formats/keras/paths.hpp"
#include "formats/weights/named_tensors.hpp"

namespace kinkbound::io::keras {
namespace {

class DenseWeights {
 public:
  /// Up to Keras 2 the file lists its layers in order, by names that the user may have chosen.
  void add_listed(const hdf5::Node& root, const hdf5::Node& layer_names) {
    for (const std::string_view name : layer_names.texts) {
      const hdf5::Node* group = descendant(&root, name);
      const hdf5::Node* listed = group != nullptr ? group->attribute("weight_names") : nullptr;
      if (listed == nullptr || listed->texts.empty()) {
        note_plain_layer(name, false);
        continue;
      }
      // A nested model lists the weights of all its layers, the frozen ones last.
      const bool nested = std::ranges::count(listed->texts, "kernel", role_of_weight) > 1;
      const std::string place = fmt::format("layer_{}", ++listed_layers_);
      for (const std::string_view path : listed->texts) {
        add_tensor(nested ? std::string(split_path(path).first) : place, role_of_weight(path),
                   descendant(group, path), name);
      }
    }
  }

  /// Since then a layer's group is named after its class or its attribute, and has "vars".
  // NOLINTNEXTLINE(misc-no-recursion): the tree's depth is limited
  void add_groups(const hdf5::Node& group, const std::string& path, bool named_by_class) {
    require(path.size() <= kLongestPath, "a path in the weights is over the limit of {} bytes",
            kLongestPath);
    const hdf5::Node* variables = group.child("vars");
    if (variables != nullptr && !variables->children.empty()) {
      require(!named_by_class || class_key(split_number(group.name).first) == "dense", "{}",
              no_dense_layer(group.name));
      for (const hdf5::Node& variable : variables->children) {
        const std::string_view later = variable.name == "1" ? "bias" : "other";
        add_tensor(path, variable.name == "0" ? "kernel" : later, &variable, group.name);
      }
    } else if (named_by_class) {
      note_plain_layer(group.name, true);
    }
    const bool lists_layers = !named_by_class && holds_layers(group.name);
    for (const hdf5::Node& child : group.children) {
      if (child.name != "vars" && child.name.find("metrics") == std::string_view::npos &&
          child.name.find("optimizer") == std::string_view::npos && child.name != "_loss_tracker") {
        const std::string inner = (path.empty() ? "" : path + "/") + std::string(child.name);
        add_groups(child, holds_layers(child.name) ? path : inner, lists_layers);
      }
    }
  }

  NamedTensors file;
  size_t kernels = 0;
  size_t activations = 0;

 private:
  static std::string no_dense_layer(std::string_view name) {
    return fmt::format(
        "the weights show the layer {}, but weights alone are read only as a plain chain of Dense "
        "layers: save the whole model with model.save",
        in_quotes(name));
  }

  void add_tensor(const std::string& layer, std::string_view role, const hdf5::Node* node,
                  std::string_view title) {
    require(node != nullptr && node->kind == hdf5::Node::Kind::floats &&
                ((role == "kernel" && node->shape.size() == 2) ||
                 (role == "bias" && node->shape.size() == 1)),
            "{}", no_dense_layer(title));
    kernels += role == "kernel" ? 1 : 0;
    const LazyTensor tensor{
        node->shape, [node](double* values) { decode(Element::f64, node->numbers, values); }};
    require(file.tensors.emplace(fmt::format("{}/{}", layer, role), tensor).second,
            "the file has two layers named {}", in_quotes(layer));
  }

  /// Where the name may be the user's own, only those that Keras gives to other steps tell.
  void note_plain_layer(std::string_view name, bool is_class) {
    static const std::set<std::string_view> harmless{"inputlayer",
                                                     "flatten",
                                                     "dropout",
                                                     "alphadropout",
                                                     "gaussiannoise",
                                                     "gaussiandropout",
                                                     "activityregularization",
                                                     "identity",
                                                     "sequential",
                                                     "functional",
                                                     "model"};
    static const std::set<std::string_view> activating{"activation", "relu", "leakyrelu", "elu",
                                                       "softmax"};
    static const std::set<std::string_view> other_steps{
        "add",     "subtract", "multiply",  "average",       "concatenate", "maximum",
        "minimum", "lambda",   "rescaling", "normalization", "permute"};
    const std::string key = class_key(split_number(name).first);
    activations += activating.count(key);
    require(activating.contains(key) ||
                (is_class ? harmless.contains(key)
                          : !other_steps.contains(key) && !key.starts_with("tf.") &&
                                key.find("pooling") == std::string::npos),
            "{}", no_dense_layer(name));
  }

  int listed_layers_ = 0;
};

}  // namespace

GraphModel read_weights_alone(const hdf5::Node& root, const ModelRequest& request) {
  DenseWeights weights;
  if (const hdf5::Node* layer_names = root.attribute("layer_names")) {
    weights.add_listed(root, *layer_names);
  } else {
    weights.add_groups(root, "", false);
  }
  require(weights.kernels > 0, "this HDF5 file holds neither a Keras model nor a model's weights");
  require(request.graph_output.empty() && !request.nnet_scaling,
          "`graph_output` and `nnet_scaling` are not for a file of Keras's weights");
  require(weights.activations < weights.kernels || !request.head.empty() || !request.layers.empty(),
          "the weights show an activation layer for each Dense layer, so also after the last: give "
          "`head` with its name, or `head` drop");
  return graph_from_tensors(weights.file, request);
}

}  // namespace kinkbound::io::keras
