#include "analysis/audit/head.hpp"

#include "analysis/audit/labels.hpp"
#include "base/parallel.hpp"
#include "base/require.hpp"
#include "lower/head.hpp"

namespace kinkbound::auditing {

void take_classifiers_logits(GraphModel& model, const Dataset& data, AuditOptions& options) {
  const Head head = model.head;
  if (head.steps.empty() || head.chosen || data.inputs.cols() != model.graph.inputs()) {
    return;
  }
  const ThreadBudget budget(options.run.threads);
  GraphModel logits = head.kept ? io::before_head(model) : model;
  const auto outputs = [&] { return evaluate(logits.graph, data.inputs); };
  if (is_classification(data, logits.graph.outputs(), outputs, options)) {
    model = std::move(logits);
    return;
  }
  require(head.kept,
          "this is a regression, whose final {} cannot be a layer: give `head` drop to audit the "
          "values before it",
          io::head_name(head));
  options.task = LearningTask::regression;
}

}  // namespace kinkbound::auditing
