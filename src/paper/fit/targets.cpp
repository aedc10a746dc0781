#include "paper/fit/targets.hpp"

#include <algorithm>
#include <map>

#include "base/require.hpp"

namespace kinkbound::fitting {
namespace {

constexpr Index kMostClasses = 4096;
/// More distinct whole numbers than this are taken for counts without a remark.
constexpr Index kMostLikelyClasses = 20;

}  // namespace

Targets targets_of(const Dataset& data, std::optional<LearningTask> task) {
  std::map<double, Index> classes;
  bool whole = data.labels.cols() == 1;
  for (Index row = 0; whole && row < data.size() && std::ssize(classes) <= kMostClasses; ++row) {
    classes.emplace(data.labels(row, 0), 0);
    whole = data.labels(row, 0) == std::floor(data.labels(row, 0));
  }
  const Index count = std::ssize(classes);
  if (task ? *task == LearningTask::regression : data.classes.empty()) {
    require(data.classes.empty(), "the labels are words, but regression needs numbers");
    Targets targets{data.labels};
    if (!task && whole && count > 2 && count <= kMostLikelyClasses) {
      targets.assumptions.push_back(
          fmt::format("regression, though the labels are only {} whole numbers (`task`)", count));
    }
    return targets;
  }
  require(whole, "classification needs one column of labels that are words or whole numbers");
  require(count >= 2, "all rows have the same label, but classification needs two classes");
  require(count <= kMostClasses, "the labels name more than {} classes", kMostClasses);
  Targets targets{Matrix::Zero(data.size(), count == 2 ? 1 : count)};
  for (auto& [label, index] : classes) {
    index = std::ssize(targets.classes);
    targets.classes.push_back(data.classes.empty() ? fmt::format("{}", label)
                                                   : data.classes[static_cast<size_t>(label)]);
  }
  for (Index row = 0; row < data.size(); ++row) {
    const Index own = classes[data.labels(row, 0)];
    targets.values(row, count == 2 ? 0 : own) = count == 2 && own == 0 ? -1 : 1;
  }
  return targets;
}

Dataset with_task(Dataset data, std::optional<LearningTask> task) {
  if (!task && !data.classes.empty()) {
    return data;
  }
  Targets targets = targets_of(data, task);
  std::ranges::move(targets.assumptions, std::back_inserter(data.assumptions));
  if (targets.classes.size() == 2) {
    data.assumptions.emplace_back("two classes, as -1 and 1 in sorted order");
    data.labels = std::move(targets.values);
    data.classes.clear();
  } else if (!targets.classes.empty()) {
    for (Index row = 0; row < data.size(); ++row) {
      const double* one_hot = &targets.values(row, 0);
      data.labels(row, 0) =
          static_cast<double>(std::find(one_hot, one_hot + targets.values.cols(), 1) - one_hot);
    }
    data.classes = std::move(targets.classes);
  }
  return data;
}

Index count_correct(const Matrix& outputs, const Matrix& class_targets) {
  Index correct = 0;
  for (Index row = 0; row < outputs.rows(); ++row) {
    const double own = outputs.row(row).dot(class_targets.row(row));
    const bool ahead =
        outputs.cols() == 1 ? own > 0 : (outputs.row(row).array() >= own).count() == 1;
    correct += ahead ? 1 : 0;
  }
  return correct;
}

}  // namespace kinkbound::fitting
