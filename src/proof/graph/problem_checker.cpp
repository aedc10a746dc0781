#include "proof/graph/problem_checker.hpp"

#include "base/interrupt.hpp"
#include "kinkbound/error.hpp"
#include "model/question.hpp"
#include "proof/witness/witness_slope.hpp"

namespace kinkbound::proof {

ProblemChecker::ProblemChecker(const Graph& graph, const Question& question, bool keep_claims)
    : Checker(checked_question(graph.inputs(), graph.outputs(), question), keep_claims),
      graph_(graph),
      problem_(graph, this->question()) {
  problem_.stop = [this] { return stopped(); };
  plant(1, 0);
}

double ProblemChecker::slope_between(const Witness& witness) const {
  // That takes seconds in a large or a very deep graph, and 0 is a lower bound too.
  const auto now = std::chrono::steady_clock::now();
  const auto overdue = now + (now - started_);
  try {
    const Interruptible scope(
        [&] { return stopped() || (late() && std::chrono::steady_clock::now() > overdue); });
    return witness_slope(graph_, question(), witness);
  } catch (const Interrupted&) {
    return 0;
  }
}

std::vector<size_t> ProblemChecker::best_trees(const std::vector<double>& /*bounds*/) const {
  return {0};
}

void ProblemChecker::describe(const std::vector<size_t>& /*trees*/,
                              CertificateHeader& header) const {
  header.method = method();
  // The ways differ only on smooth units.
  header.range_method = problem_.has_smooth_units ? problem_.range_method : RangeMethod::chords;
  header.fingerprint = fingerprint(graph_);
}

}  // namespace kinkbound::proof
