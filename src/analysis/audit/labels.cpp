#include "analysis/audit/labels.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/number.hpp"
#include "base/require.hpp"
#include "formats/containers/file.hpp"

namespace kinkbound::auditing {
namespace {

constexpr const char* kGiveClasses = "give each output's label in turn with `classes`";

std::set<double> distinct_labels(const Dataset& data) {
  return {data.labels.data(), data.labels.data() + data.labels.size()};
}

bool is_one_hot(const Matrix& labels) {
  for (Index row = 0; row < labels.rows(); ++row) {
    const double* first = labels.row(row).data();
    if (std::count(first, first + labels.cols(), 1) != 1 ||
        std::count(first, first + labels.cols(), 0) != labels.cols() - 1) {
      return false;
    }
  }
  return labels.cols() > 1;
}

bool looks_like_classes(const Dataset& data, Index count, const std::function<Matrix()>& outputs) {
  if (data.labels.cols() > 1) {
    return is_one_hot(data.labels);
  }
  if (!data.classes.empty() || count > 1) {
    return true;
  }
  // Outputs that come close to labels 0 and 1 are no logits: their threshold is not 0.
  const std::set<double> labels = distinct_labels(data);
  return labels == std::set<double>{-1, 1} ||
         (labels == std::set<double>{0, 1} &&
          mean_square_error(outputs(), data.labels) >= mean_variance(data.labels));
}

std::vector<std::string> counted_classes(Index first, Index count) {
  std::vector<std::string> classes;
  for (Index k = 0; k < count; ++k) {
    classes.push_back(std::to_string(first + k));
  }
  return classes;
}

/// Such as "'Cat', 'cat', 'dog'".
std::string class_list(const std::vector<std::string>& classes) {
  constexpr size_t kMostListed = 12;
  std::string text;
  for (size_t k = 0; k < std::min(classes.size(), kMostListed); ++k) {
    text += (k > 0 ? ", " : "") + in_quotes(classes[k]);
  }
  return classes.size() > kMostListed ? text + ", ..." : text;
}

/// A sentence on the words that differ only by case or spaces. Empty if none do.
std::string look_alike_classes(const std::vector<std::string>& classes) {
  std::map<std::string, std::vector<std::string>> by_spelling;
  for (const std::string& name : classes) {
    std::string key = lower_case(name);
    std::erase(key, ' ');
    by_spelling[key].push_back(name);
  }
  std::vector<std::string> alike;
  for (const auto& [key, names] : by_spelling) {
    if (names.size() > 1) {
      alike.insert(alike.end(), names.begin(), names.end());
    }
  }
  return alike.empty() ? ""
                       : "labels that differ only by case or spaces count as different classes: " +
                             class_list(alike);
}

std::vector<std::string> implied_classes(const Dataset& data, Index count, bool logit) {
  if (!data.classes.empty()) {
    if (std::ssize(data.classes) != count) {
      const std::string alike = look_alike_classes(data.classes);
      refuse("the labels name {} classes ({}), but the network tells {} apart: {}",
             data.classes.size(), class_list(data.classes), count,
             alike.empty() ? kGiveClasses : alike);
    }
    return data.classes;
  }
  const std::set<double> labels = distinct_labels(data);
  const double least = *labels.begin();
  const double greatest = *labels.rbegin();
  require(std::ranges::all_of(labels, [](double label) { return label == std::floor(label); }),
          "the labels are not whole numbers, so they name no classes: {}, or for regression name "
          "one label column for each output with `label`",
          kGiveClasses);
  if (labels.size() == 2 && count == 2) {
    return {fmt::format("{}", least), fmt::format("{}", greatest)};
  }
  const bool from_zero = least >= 0 && greatest < static_cast<double>(count);
  const bool from_one = least >= 1 && greatest <= static_cast<double>(count);
  require(from_zero || from_one, "the labels run from {} to {}, but {} tells {} classes apart: {}",
          least, greatest, logit ? "one logit" : "the network", count, kGiveClasses);
  require(from_zero != from_one,
          "the labels run from {} to {}, so the {} classes could be counted from 0 or from 1: {}",
          least, greatest, count, kGiveClasses);
  return counted_classes(from_zero ? 0 : 1, count);
}

/// How `data.labels` holds this class. None for a word that no row has.
std::optional<double> stored_label(const Dataset& data, const std::string& name) {
  if (!data.classes.empty()) {
    const auto found = std::ranges::lower_bound(data.classes, name);
    const bool known = found != data.classes.end() && *found == name;
    return known ? std::optional(static_cast<double>(found - data.classes.begin())) : std::nullopt;
  }
  const std::optional<double> number = parse_number(name);
  require(number && std::isfinite(*number), "`classes` names {}, but the labels are numbers",
          in_quotes(name));
  return number;
}

std::vector<Index> classes_of_rows(const Dataset& data, const std::vector<std::string>& classes) {
  std::map<double, Index> index_of;
  std::set<std::string> seen;
  for (Index k = 0; k < std::ssize(classes); ++k) {
    const std::optional<double> label = stored_label(data, classes[k]);
    require(seen.insert(classes[k]).second && (!label || index_of.emplace(*label, k).second),
            "`classes` names {} twice", in_quotes(classes[k]));
  }
  std::vector<Index> rows;
  for (Index row = 0; row < data.size(); ++row) {
    const double label = data.labels(row, 0);
    const auto found = index_of.find(label);
    if (found == index_of.end()) {
      refuse("row {} has the label {}, which `classes` does not name", row,
             data.classes.empty() ? fmt::format("{}", label)
                                  : in_quotes(data.classes[static_cast<std::size_t>(label)]));
    }
    rows.push_back(found->second);
  }
  return rows;
}

std::string class_order_text(const std::vector<std::string>& classes, bool logit) {
  if (logit) {
    return fmt::format("a logit: above 0 is class {}, below is {}", in_quotes(classes[1]),
                       in_quotes(classes[0]));
  }
  return fmt::format("the outputs are the classes {} to {}, in sorted order",
                     in_quotes(classes.front()), in_quotes(classes.back()));
}

Targets class_targets(const Dataset& data, Index outputs, const AuditOptions& options,
                      std::vector<std::string>& assumptions) {
  const bool logit = outputs == 1;
  const Index count = logit ? 2 : outputs;
  Targets targets{Matrix::Zero(data.size(), outputs), options.classes};
  require(options.classes.empty() || std::ssize(options.classes) == count,
          "`classes` names {} classes, but the network tells {} apart", options.classes.size(),
          count);
  if (data.labels.cols() > 1) {
    require(data.labels.cols() == count && is_one_hot(data.labels),
            "{} label columns are not one-hot labels of {} classes: choose one with `label`",
            data.labels.cols(), count);
    targets.classes = options.classes.empty() ? counted_classes(0, count) : options.classes;
    for (Index row = 0; row < data.size(); ++row) {
      const double* first = data.labels.row(row).data();
      targets.row_classes.push_back(std::find(first, first + count, 1) - first);
    }
    assumptions.emplace_back("the label columns are one-hot classes, in the outputs' order");
  } else {
    if (options.classes.empty()) {
      targets.classes = implied_classes(data, count, logit);
      assumptions.push_back(class_order_text(targets.classes, logit) + " (`classes`, `task`)");
    }
    targets.row_classes = classes_of_rows(data, targets.classes);
    if (std::string alike = look_alike_classes(data.classes); !alike.empty()) {
      assumptions.push_back(std::move(alike));
    }
  }
  for (Index row = 0; row < data.size(); ++row) {
    const Index own = targets.row_classes[row];
    targets.values(row, logit ? 0 : own) = logit && own == 0 ? -1 : 1;
  }
  return targets;
}

}  // namespace

bool is_classification(const Dataset& data, Index count, const std::function<Matrix()>& outputs,
                       const AuditOptions& options) {
  return options.task ? *options.task == LearningTask::classification
                      : !options.classes.empty() || looks_like_classes(data, count, outputs);
}

Targets read_targets(const Dataset& data, const Matrix& outputs, const AuditOptions& options,
                     std::vector<std::string>& assumptions) {
  const auto known = [&] { return outputs; };
  if (is_classification(data, outputs.cols(), known, options)) {
    return class_targets(data, outputs.cols(), options, assumptions);
  }
  for (const auto& [name, given] : {std::pair("classes", !options.classes.empty()),
                                    {"norm", options.norm != Norm::l2},
                                    {"radii", !options.radii.empty()},
                                    {"input_scale", options.input_scale.size() > 0},
                                    {"input", !options.inputs.empty()}}) {
    require(!given,
            "`{}` is for classifiers, but this is regression: leave it out, or set `task` to "
            "classification",
            name);
  }
  require(data.classes.empty(), "the labels are words, but regression needs numbers");
  require(data.labels.cols() == outputs.cols(),
          "the network has {} outputs, but the data have {} label columns: name one for each "
          "output with `label`",
          outputs.cols(), data.labels.cols());
  if (!options.task && distinct_labels(data).size() == 2) {
    assumptions.emplace_back("regression, though the labels take only two values (`task`)");
  }
  return {data.labels};
}

}  // namespace kinkbound::auditing
