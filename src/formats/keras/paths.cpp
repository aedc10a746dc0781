#include "formats/keras/paths.hpp"

#include <algorithm>

#include "formats/containers/file.hpp"

namespace kinkbound::io::keras {

std::string class_key(std::string_view name) {
  std::string key = lower_case(name);
  std::erase(key, '_');
  return key;
}

std::pair<std::string_view, std::string_view> split_path(std::string_view path) {
  const size_t slash = path.rfind('/');
  return {path.substr(0, slash == std::string_view::npos ? 0 : slash), path.substr(slash + 1)};
}

std::pair<std::string_view, Index> split_number(std::string_view name) {
  const size_t bar = name.rfind('_');
  const std::optional<Index> number =
      bar == std::string_view::npos ? std::nullopt : parse_number<Index>(name.substr(bar + 1));
  return {number ? name.substr(0, bar) : name, number.value_or(0)};
}

const hdf5::Node* descendant(const hdf5::Node* node, std::string_view path) {
  while (node != nullptr && !path.empty()) {
    const std::string_view step = path.substr(0, path.find('/'));
    node = node->child(step);
    path.remove_prefix(std::min(step.size() + 1, path.size()));
  }
  return node;
}

std::string_view role_of_weight(std::string_view path) {
  const std::string_view leaf = split_path(path).second;
  return split_number(leaf.substr(0, leaf.find(':'))).first;
}

}  // namespace kinkbound::io::keras
