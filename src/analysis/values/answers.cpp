#include "analysis/values/answers.hpp"

#include "analysis/values/survey.hpp"
#include "analysis/verdicts.hpp"
#include "base/parallel.hpp"
#include "base/require.hpp"
#include "model/question.hpp"

namespace kinkbound {
namespace {

using analysis::Survey;
using analysis::ValueKind;

/// Keeps only what a question about values uses.
Question value_question(const Graph& graph, const Domain& domain, const Question& given) {
  return checked_question(graph.inputs(), graph.outputs(),
                          {.domain = domain, .output = given.output, .margin = given.margin});
}

void require_finite_bounds(const Matrix& bounds, const char* remedy) {
  require(bounds.allFinite(), "no finite bound is proved on the outputs: {}", remedy);
}

OutputRanges ranges_of(const Survey& survey) {
  std::vector<Index> rising;
  std::vector<Index> falling;
  for (const Index output : survey.outputs()) {
    rising.push_back(2 * output);
    falling.push_back(2 * output + 1);
  }
  const auto points = [&](const std::vector<Index>& goals) {
    Matrix rows(std::ssize(goals), survey.best_point(0).size());
    for (Index row = 0; row < rows.rows(); ++row) {
      rows.row(row) = survey.best_point(goals[row]).transpose();
    }
    return rows;
  };
  OutputRanges ranges{survey.asked().question,
                      -survey.upper()(0, falling).transpose(),
                      survey.upper()(0, rising).transpose(),
                      -survey.lower()(0, falling).transpose(),
                      survey.lower()(0, rising).transpose(),
                      points(falling),
                      points(rising)};
  require_finite_bounds(0 * ranges.least + 0 * ranges.most, "choose a smaller `domain`");
  // An output that could not be evaluated is still no more than its upper bound.
  ranges.least_attained = ranges.least_attained.cwiseMin(ranges.most);
  ranges.most_attained = ranges.most_attained.cwiseMax(ranges.least);
  return ranges;
}

Sensitivity changes_of(const Survey& survey, NoisyStates around) {
  const Index rows = around.states.rows();
  const Index count = std::ssize(survey.outputs());
  const Index inputs = around.states.cols();
  Sensitivity changes{
      survey.asked().question, std::move(around), Matrix(rows, count), Matrix(rows, count), {},
      Matrix(count, inputs)};
  for (Index k = 0; k < count; ++k) {
    const Index up = 2 * survey.outputs()[k];
    changes.lower.col(k) = survey.lower().col(up).cwiseMax(survey.lower().col(up + 1)).cwiseMax(0);
    changes.upper.col(k) = survey.upper().col(up).cwiseMax(survey.upper().col(up + 1));
    const auto best = [&](Index goal) { return survey.lower()(survey.best_region(goal), goal); };
    const Index goal = best(up) >= best(up + 1) ? up : up + 1;
    changes.worst_rows.push_back(survey.best_region(goal));
    changes.worst_points.row(k) = survey.best_point(goal).transpose();
  }
  require_finite_bounds(changes.upper, "choose a smaller `noise`");
  return changes;
}

/// One call's survey of the changes around some states.
class ChangeSurvey {
 public:
  ChangeSurvey(const Graph& graph, const NoisyStates& around, const SensitivityOptions& options)
      : around_(around),
        options_(options),
        budget_(options.run.threads),
        monitor_(options.run),
        survey_({ValueKind::change, value_question(graph, {}, options.question), around}, graph,
                nullptr, monitor_) {}

  Survey& survey() { return survey_; }

  Status search() {
    const std::optional<double>& limit = options_.at_most;
    require(limit.value_or(0) >= 0, "at_most is {}, but must be 0 or more", limit.value_or(0));
    return survey_.search({options_.gap, options_.time_limit, options_.quick,
                           limit ? std::optional(Limits{-*limit, *limit}) : std::nullopt,
                           options_.certificate, options_.seed});
  }

  SensitivityResult result(Status status) {
    SensitivityResult result{changes_of(survey_, around_),
                             status,
                             {},
                             0,
                             options_.certificate ? survey_.certificate() : ""};
    if (options_.at_most) {
      result.verdict = at_most_verdict(result.changes, *options_.at_most);
      result.status = status_with(*result.verdict, status);
    }
    result.seconds = monitor_.seconds();
    return result;
  }

 private:
  const NoisyStates& around_;
  const SensitivityOptions& options_;
  ThreadBudget budget_;
  RunMonitor monitor_;
  Survey survey_;
};

}  // namespace

RangeResult range(const Graph& graph, const RangeOptions& options) {
  const ThreadBudget budget(options.run.threads);
  RunMonitor monitor(options.run);
  Survey survey(
      {ValueKind::range, value_question(graph, options.question.domain, options.question)}, graph,
      nullptr, monitor);
  const Status status = survey.search({options.gap, options.time_limit, options.quick,
                                       options.within, options.certificate, options.seed});
  RangeResult result{ranges_of(survey), status, {},
                     survey.nodes(),    0,      options.certificate ? survey.certificate() : ""};
  if (options.within) {
    result.verdict = within_verdict(result.ranges, *options.within);
    result.status = status_with(*result.verdict, status);
  }
  result.seconds = monitor.seconds();
  return result;
}

OutputRanges verify_range(const Graph& graph, std::string_view certificate, const RunControl& run) {
  const ThreadBudget budget(run.threads);
  RunMonitor monitor(run);
  return ranges_of(*Survey::verified(certificate, ValueKind::range, graph, nullptr, monitor));
}

Verdict within_verdict(const OutputRanges& ranges, Limits limits) {
  return joint_verdict(
      bounds_verdict(ranges.most_attained.maxCoeff(), ranges.most.maxCoeff(), limits.most),
      bounds_verdict(-ranges.least_attained.minCoeff(), -ranges.least.minCoeff(), -limits.least));
}

SensitivityResult sensitivity(const Graph& graph, const NoisyStates& around,
                              const SensitivityOptions& options) {
  ChangeSurvey call(graph, around, options);
  return call.result(call.search());
}

Sensitivity verify_sensitivity(const Graph& graph, std::string_view certificate,
                               const RunControl& run) {
  const ThreadBudget budget(run.threads);
  RunMonitor monitor(run);
  const auto survey = Survey::verified(certificate, ValueKind::change, graph, nullptr, monitor);
  return changes_of(*survey, survey->asked().around.value_or(NoisyStates()));
}

Verdict at_most_verdict(const Sensitivity& changes, double limit) {
  return bounds_verdict(changes.lower.maxCoeff(), changes.upper.maxCoeff(), limit);
}

std::string analysis::sensitivity_findings(const Graph& graph, const NoisyStates& around,
                                           const SensitivityOptions& options) {
  ChangeSurvey call(graph, around, options);
  return call.survey().findings(call.search());
}

SensitivityResult analysis::joined_sensitivity(const Graph& graph, const NoisyStates& around,
                                               const SensitivityOptions& options,
                                               std::span<const std::string> runs) {
  ChangeSurvey call(graph, around, options);
  return call.result(call.survey().adopt(runs));
}

}  // namespace kinkbound
