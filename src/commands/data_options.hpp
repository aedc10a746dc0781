// The options of commands that read a data set.
#pragma once

#include <string_view>

#include "commands/command.hpp"
#include "kinkbound/dataset.hpp"

namespace kinkbound::commands {

inline constexpr Option kDataArgument{"DATA", "", "A table of inputs and labels"};
OptionGroup data_options();
Dataset dataset_from(const Call& call, std::string_view name = "DATA");

inline constexpr Option kTaskOption{"task", "TASK",
                                    "regression or classification (default: told from the labels)"};
std::optional<LearningTask> task_from(const Call& call);

}  // namespace kinkbound::commands
