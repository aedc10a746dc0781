#include "commands/data_options.hpp"

#include "base/require.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound::commands {

OptionGroup data_options() {
  return {"Labels",
          {{"label", "COLUMN",
            "The label column, by name or by position from 0 (default: -1,\n"
            "the last). Put commas between several"},
           {"labels", "FILE", "A file of labels, one row for each row of inputs"}}};
}

Dataset dataset_from(const Call& call, std::string_view name) {
  if (const auto given = call.objects.datasets.find(name); given != call.objects.datasets.end()) {
    return given->second;
  }
  DataOptions options;
  options.label = call.list("label");
  if (const auto path = call.text("labels")) {
    options.labels = *path;
  }
  return read_dataset(call[name], options);
}

std::optional<LearningTask> task_from(const Call& call) {
  const auto task = call.text("task");
  if (!task) {
    return std::nullopt;
  }
  require(*task == "regression" || *task == "classification",
          "`task` is '{}', but must be regression or classification", *task);
  return *task == "regression" ? LearningTask::regression : LearningTask::classification;
}

}  // namespace kinkbound::commands
