#include "analysis/diff/largest.hpp"

#include "base/parallel.hpp"
#include "certify/values/pairing.hpp"
#include "model/same_node.hpp"

namespace kinkbound::analysis {
namespace {

constexpr Index kPairingSamples = 32;

Matrix pairing_samples(const Question& checked, const DiffOptions& options, Index inputs) {
  Random random(0);
  Matrix samples(kPairingSamples, inputs);
  const Domain& domain = checked.domain;
  for (Index row = 0; row < samples.rows(); ++row) {
    for (Index k = 0; k < inputs; ++k) {
      const double share = 2 * random.uniform() - 1;
      if (const std::optional<NoisyStates>& around = options.around) {
        samples(row, k) = around->states(row * around->states.rows() / samples.rows(), k) +
                          share * around->noise[k];
      } else if (domain.kind() == Domain::Kind::box) {
        samples(row, k) = std::lerp(domain.lower()[k], domain.upper()[k], (share + 1) / 2);
      } else {
        samples(row, k) = domain.center()[k] + share * domain.radius() / std::sqrt(inputs);
      }
    }
  }
  return samples;
}

Index greatest_goal(const Survey& survey) {
  return std::ranges::max(survey.goals(), {}, [&](Index goal) {
    return survey.lower()(survey.best_region(goal), goal);
  });
}

void report_largest(const Survey& survey, const Graph& first, const Graph& second, Status status,
                    DiffResult& result) {
  const Vector lower = survey.lower()(Eigen::all, survey.goals()).rowwise().maxCoeff().cwiseMax(0);
  const Vector upper = survey.upper()(Eigen::all, survey.goals()).rowwise().maxCoeff();
  result.largest = {lower.maxCoeff(), upper.maxCoeff(), status};
  if (survey.asked().around) {
    result.rows_lower = lower;
    result.rows_upper = upper;
  }
  if (lower.maxCoeff() > 0) {
    const Vector x = survey.best_point(greatest_goal(survey));
    const LinearOperator chosen = proof::gaps_step(
        proof::chosen_gaps(survey.asked().question, first.outputs()), first.outputs());
    const auto outputs = [&](const Graph& graph) {
      const Matrix all = evaluate(graph, x.transpose()).transpose();
      Matrix values(chosen.rows(), 1);
      chosen.apply<double>(values, all, false);
      return Vector(values);
    };
    result.verdict = DiffVerdict::different;
    result.point = {x, outputs(first), outputs(second), outputs(first) - outputs(second)};
    result.point_row = survey.best_region(greatest_goal(survey));
  }
}

}  // namespace

bool have_same_steps(const Graph& first, const Graph& second) {
  return std::ranges::equal(first.nodes(), second.nodes(), is_same_node);
}

LargestDifference::LargestDifference(const Graph& first, const Graph& second,
                                     const Question& checked, const DiffOptions& options,
                                     RunMonitor& monitor)
    : first_(first),
      second_(second),
      options_(options),
      survey_({ValueKind::difference, checked, options.around,
               pair_units(first, second, pairing_samples(checked, options, first.inputs()))},
              first, &second, monitor) {}

void LargestDifference::search(const std::optional<Vector>& known, double deadline,
                               DiffResult& result) {
  const std::optional<double>& limit = options_.at_most;
  const Status status = survey_.search(
      {options_.gap, deadline, false, limit ? std::optional(Limits{-*limit, *limit}) : std::nullopt,
       options_.certificate, options_.seed, known});
  report_largest(survey_, first_, second_, status, result);
  if (std::optional<DiffBounds>& largest = result.largest;
      largest && status == Status::closed && largest->upper > (1 + options_.gap) * largest->lower) {
    largest->status = Status::stalled;  // rounding is all that is left
  }
  result.certificate = options_.certificate ? survey_.certificate() : "";
}

Vector LargestDifference::best_point() const { return survey_.best_point(greatest_goal(survey_)); }

}  // namespace kinkbound::analysis

namespace kinkbound {

DiffResult verify_diff(const Graph& first, const Graph& second, std::string_view certificate,
                       const RunControl& run) {
  const ThreadBudget budget(run.threads);
  RunMonitor monitor(run);
  const auto survey = analysis::Survey::verified(certificate, analysis::ValueKind::difference,
                                                 first, &second, monitor);
  DiffResult result;
  analysis::report_largest(*survey, first, second, Status::closed, result);
  result.lipschitz = {0, HUGE_VAL, Status::stalled};
  result.question = survey->asked().question;
  result.around = survey->asked().around;
  result.seconds = monitor.seconds();
  return result;
}

}  // namespace kinkbound
