#include "cli/data_options.hpp"

#include "base/require.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound::cli {

OptionGroup data_options() {
  return {"Labels",
          {{"--label", "COLUMN",
            "The label column, by name or by position from 0 (default: -1,\n"
            "the last). Put commas between several"},
           {"--labels", "FILE", "A file of labels, one row for each row of inputs"}}};
}

Dataset dataset_from(const Arguments& arguments, std::string_view name) {
  DataOptions options;
  options.label = arguments.list("--label");
  if (const auto path = arguments.text("--labels")) {
    options.labels = *path;
  }
  return read_dataset(arguments[name], options);
}

std::optional<LearningTask> task_from(const Arguments& arguments) {
  const auto task = arguments.text("--task");
  if (!task) {
    return std::nullopt;
  }
  require(*task == "regression" || *task == "classification",
          "--task is '{}', but must be regression or classification", *task);
  return *task == "regression" ? LearningTask::regression : LearningTask::classification;
}

}  // namespace kinkbound::cli
