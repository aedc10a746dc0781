#include "study/audit/head.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/parallel.hpp"
#include "io/head.hpp"
#include "study/audit/labels.hpp"

namespace kinkbound::auditing {

void restore_regression_head(GraphModel& model, const Dataset& data, AuditOptions& options) {
  const Head& head = model.head;
  if (head.steps.empty() || head.chosen || data.inputs.cols() != model.graph.inputs()) {
    return;
  }
  const ThreadBudget budget(options.run.threads);
  const auto outputs = [&] { return evaluate(model.graph, data.inputs); };
  if (is_classification(data, model.graph.outputs(), outputs, options)) {
    return;
  }
  if (io::head_activations(head).size() < head.steps.size()) {
    model.assumptions.push_back(
        fmt::format("the final {} cannot be a layer, so the error and the floor are those of the "
                    "values before it, and not the model's own",
                    fmt::join(head.steps, " and ")));
    return;
  }
  std::erase_if(model.assumptions,
                [](const std::string& line) { return line.starts_with("trailing "); });
  model.assumptions.emplace_back("a regression is audited with its head (`head`)");
  io::ModelRequest request;
  request.head = "keep";
  model = io::finish_model(std::move(model), request);
  options.task = options.task.value_or(LearningTask::regression);
}

}  // namespace kinkbound::auditing
