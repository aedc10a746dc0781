#include "formats/keras/weights.hpp"

#include <algorithm>
#include <array>

#include "formats/containers/file.hpp"
#include "formats/keras/paths.hpp"

namespace kinkbound::io::keras {
namespace {

using hdf5::Node;

/// An .h5 file lists a layer's frozen weights last, so only their names give the layer's own order.
void sort_by_role(std::vector<std::string_view>& names) {
  static constexpr std::array<std::string_view, 13> kRoles{"depthwise_kernel",
                                                           "pointwise_kernel",
                                                           "kernel",
                                                           "recurrent_kernel",
                                                           "bias",
                                                           "gamma",
                                                           "beta",
                                                           "moving_mean",
                                                           "moving_variance",
                                                           "mean",
                                                           "variance",
                                                           "count",
                                                           "alpha"};
  const auto role = [](std::string_view name) {
    return std::ranges::find(kRoles, role_of_weight(name));
  };
  if (std::ranges::count(names, kRoles.end(), role) == 0) {
    std::ranges::stable_sort(names, {}, role);
  }
}

shaped::Tensor weight_of(const Node* node) {
  require(node != nullptr, "one of its weights is not in the file");
  require(node->kind == Node::Kind::floats || node->shape.empty(),
          "its weight {} is no tensor of floats, as in a quantised model", in_quotes(node->name));
  Matrix numbers(shaped::entry_count(node->shape), 1);
  require(node->numbers.size() == numbers.size() * sizeof(double), "its weight {} holds no numbers",
          in_quotes(node->name));
  decode(Element::f64, node->numbers, numbers.data());
  shaped::Tensor weight = shaped::Tensor::of(node->shape, std::move(numbers));
  require_finite_values(weight.constants(), "its weight " + in_quotes(node->name));
  return weight;
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): the tree's depth is limited
void Weights::list_groups(const Node& node, const std::string& path, Groups& groups) {
  for (const Node& child : node.children) {
    // Some versions join the parts of a path with backslashes on Windows.
    std::string whole = path + "/" + std::string(child.name);
    std::ranges::replace(whole, '\\', '/');
    require(whole.size() <= kLongestPath, "a path in the weights is over the limit of {} bytes",
            kLongestPath);
    const auto [parent, name] = split_path(whole);
    const auto [model, container] = split_path(parent);
    if (holds_layers(container)) {
      const auto [type, number] = split_number(name);
      groups[{std::string(model), class_key(type)}][number] = {whole, &child};
    }
    list_groups(child, whole, groups);
  }
}

Weights Weights::of_archive(const Node& root) {
  auto groups = std::make_shared<Groups>();
  list_groups(root, "", *groups);
  Weights weights;
  weights.groups_ = std::move(groups);
  return weights;
}

Weights Weights::of_legacy_file(const Node& model_weights) {
  Weights weights;
  weights.legacy_ = &model_weights;
  return weights;
}

const Weights::Group* Weights::archived_group(const LayerPlace& layer) const {
  const auto found = groups_->find({path_, class_key(layer.type)});
  if (found == groups_->end()) {
    return nullptr;
  }
  require(found->second.size() == layer.count,
          "the model has {} layers of this class, and the file has weights for {}, as when nested "
          "models share a layer: export to ONNX",
          layer.count, found->second.size());
  return &std::next(found->second.begin(), static_cast<Index>(layer.rank))->second;
}

Weights Weights::of_model(const LayerPlace& layer) const {
  Weights inner = *this;
  if (groups_) {
    const Group* group = archived_group(layer);
    inner.path_ = group != nullptr ? group->path : "none";
  } else if (!nested_) {
    inner.legacy_ = descendant(legacy_, layer.name);
    inner.nested_ = true;
  }
  return inner;
}

std::vector<const Node*> Weights::archived(const LayerPlace& layer) const {
  const Group* group = archived_group(layer);
  const Node* node = group != nullptr ? group->node : nullptr;
  const std::string part = layer.activation ? "activation" : layer.part;
  // Before Keras 3, the parts of attention are private attributes.
  const Node* inner = descendant(node, part);
  const Node* variables =
      descendant(inner != nullptr ? inner : descendant(node, "_" + part), "vars");
  std::vector<const Node*> nodes;
  if (variables != nullptr) {
    const std::string_view owner = variables->text_attribute("name");
    require(owner.empty() || !part.empty() || owner == layer.name,
            "its place in the file holds the weights of {}", in_quotes(owner));
    for (size_t k = 0; k < variables->children.size(); ++k) {
      nodes.push_back(variables->child(std::to_string(k)));
    }
  }
  return nodes;
}

std::vector<const Node*> Weights::listed(const LayerPlace& layer) const {
  const Node* group = nested_ ? legacy_ : descendant(legacy_, layer.name);
  const Node* names = group != nullptr ? group->attribute("weight_names") : nullptr;
  if (names == nullptr) {
    return {};
  }
  std::vector<std::string_view> own;
  for (const std::string_view name : names->texts) {
    const auto [path, leaf] = split_path(name);
    // The only activation with a weight is PReLU.
    const bool of_activation = layer.type != "PReLU" && leaf.starts_with("alpha");
    const std::string owner = "/" + std::string(of_activation ? split_path(path).first : path);
    const auto holds = [&](const std::string& text) {
      return (owner + "/").find(text) != std::string::npos;
    };
    const bool is_own =
        layer.part.empty() ? owner.ends_with("/" + layer.name) : holds("/" + layer.name + "/");
    if (of_activation == layer.activation && (!nested_ || is_own) && holds(layer.word)) {
      own.push_back(name);
    }
  }
  sort_by_role(own);
  std::vector<const Node*> nodes;
  std::ranges::transform(own, std::back_inserter(nodes),
                         [&](std::string_view name) { return descendant(group, name); });
  return nodes;
}

bool Weights::shows_repeated_layer(const LayerPlace& layer) const {
  if (!groups_ || !groups_->contains({path_, class_key(layer.type)})) {
    return false;
  }
  // Keras 2.13 and earlier name the container otherwise, and skip numbers in any model.
  const auto& [number, last] = *groups_->at({path_, class_key(layer.type)}).rbegin();
  return split_path(last.path).first.ends_with("/layers") &&
         std::cmp_greater_equal(number, layer.count);
}

std::vector<shaped::Tensor> Weights::of_layer(const LayerPlace& layer) const {
  std::vector<shaped::Tensor> tensors;
  std::ranges::transform(groups_ ? archived(layer) : listed(layer), std::back_inserter(tensors),
                         weight_of);
  return tensors;
}

}  // namespace kinkbound::io::keras
