// Tells the inputs from the labels among the arrays of an npz file.
#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "data/table/table.hpp"
#include "formats/containers/file.hpp"
#include "formats/containers/npz.hpp"
#include "formats/weights/layer_names.hpp"

namespace kinkbound::io {
namespace {

using ArrayNames = std::vector<std::string>;

constexpr std::array<std::string_view, 6> kInputWords{"x",     "features", "inputs",
                                                      "input", "data",     "images"};
constexpr std::array<std::string_view, 6> kLabelWords{"y",       "labels", "label",
                                                      "targets", "target", "outputs"};

// The rest of a name that starts or ends with one of the words: "train" for X_train and trainX.
std::optional<std::string> split_beside(std::string name, std::span<const std::string_view> words) {
  std::erase(name, '_');
  name = lower_case(name);
  for (const std::string split : {"", "train", "test", "val", "valid", "validation"}) {
    for (const std::string_view word : words) {
      if (name == split + std::string(word) || name == std::string(word) + split) {
        return split;
      }
    }
  }
  return std::nullopt;
}

// The only name with one of the words, for this split; or with none given, for all or training.
std::optional<std::string> only_array(const ArrayNames& names,
                                      std::span<const std::string_view> words,
                                      const std::optional<std::string>& split) {
  ArrayNames found;
  std::ranges::copy_if(names, std::back_inserter(found), [&](const std::string& name) {
    const std::optional<std::string> own = split_beside(name, words);
    return split ? own == split : own == "" || own == "train";
  });
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

std::string array_list(const ArrayNames& names) {
  ArrayNames quoted;
  std::ranges::transform(names, std::back_inserter(quoted), in_quotes);
  return listed(quoted);
}

Dataset table_of_array(ZipArchive& archive, const std::string& name, const TableRequest& request) {
  const NpyArray array = npz_array(archive, name);
  try {
    return array_table(array, request);
  } catch (const InputError& error) {
    refuse("array {}: {}", in_quotes(name), error.what());
  }
}

// Takes the array's name out of `label`, which may otherwise pick columns of it.
std::string label_array(ZipArchive& archive, const ArrayNames& names,
                        std::vector<std::string>& label) {
  if (label.size() == 1 && std::ranges::count(names, label[0]) > 0) {
    return std::exchange(label, {})[0];
  }
  if (names == ArrayNames{"arr_0", "arr_1"} &&
      element_count(npz_array(archive, names[0]).shape) >=
          element_count(npz_array(archive, names[1]).shape)) {
    return names[1];
  }
  const std::optional<std::string> found = only_array(names, kLabelWords, std::nullopt);
  if (!found) {
    refuse("the arrays are {}: name the one that holds the labels with `label`", array_list(names));
  }
  return *found;
}

std::string input_array(const ArrayNames& names, const std::optional<std::string>& split) {
  const std::optional<std::string> found =
      names.size() == 1 ? names[0] : only_array(names, kInputWords, split);
  if (!found) {
    refuse("any of the arrays {} could hold the inputs: save them under the name X",
           array_list(names));
  }
  return *found;
}

}  // namespace

Dataset npz_table(ZipArchive& archive, const TableRequest& request) {
  using Holds = TableRequest::Holds;
  ArrayNames names = npz_names(archive);
  require(!names.empty(), "the npz file holds no arrays");
  TableRequest of_labels{.holds = Holds::labels, .label = request.label};
  if (names.size() == 1) {
    const bool names_array = request.holds == Holds::labels && request.label == names;
    return table_of_array(archive, names[0], names_array ? TableRequest{Holds::labels} : request);
  }
  Dataset data;
  std::string labels;
  std::string roles;
  if (request.holds == Holds::both || request.holds == Holds::labels) {
    labels = label_array(archive, names, of_labels.label);
    data = table_of_array(archive, labels, of_labels);
    roles = "the labels are the array " + in_quotes(labels);
    std::erase(names, labels);
  }
  if (request.holds != Holds::labels) {
    const std::string inputs = input_array(names, split_beside(labels, kLabelWords));
    const Holds holds = request.holds == Holds::both ? Holds::inputs : request.holds;
    data.inputs = table_of_array(archive, inputs, {.holds = holds}).inputs;
    require(request.holds != Holds::both || data.size() == data.labels.rows(),
            "{} has {} rows, but {} has {}: give one row of labels for each row of inputs",
            in_quotes(inputs), data.size(), in_quotes(labels), data.labels.rows());
    roles = fmt::format("the inputs are the array {}{}{}", in_quotes(inputs),
                        roles.empty() ? "" : ", and ", roles);
    std::erase(names, inputs);
  }
  data.assumptions.push_back(names.empty() ? roles : roles + "; left out: " + array_list(names));
  return data;
}

}  // namespace kinkbound::io
