#include "cli/data_options.hpp"

#include <algorithm>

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
  if (const auto list = arguments.text("--label")) {
    for (size_t start = 0; start <= list->size();) {
      const size_t end = std::min(list->find(',', start), list->size());
      options.label.push_back(list->substr(start, end - start));
      start = end + 1;
    }
  }
  if (const auto path = arguments.text("--labels")) {
    options.labels = *path;
  }
  return read_dataset(arguments[name], options);
}

}  // namespace kinkbound::cli
