// Judging a bracket on a small graph by its exact constant.
#pragma once

#include "support/brackets.hpp"
#include "support/graph_enumeration.hpp"
#include "support/graphs.hpp"

namespace kinkbound::support {

constexpr double kDeepGap = 1e-4;

inline testing::AssertionResult holds_the_truth(const GraphEnumeration& truth,
                                                const CertifyResult& result) {
  if (truth.compare(result.bracket.upper()) > 0) {
    return testing::AssertionFailure() << "UNSOUND upper end: " << bracket_text(result);
  }
  if (result.bracket.lower() < 0 || truth.compare(result.bracket.lower()) < 0) {
    return testing::AssertionFailure() << "UNSOUND lower end: " << bracket_text(result);
  }
  return testing::AssertionSuccess();
}

inline testing::AssertionResult closes_on_the_truth(const GraphEnumeration& truth,
                                                    const CertifyResult& result) {
  const testing::AssertionResult sound = holds_the_truth(truth, result);
  // Paths may cancel to a constant of 0, where rounding allows no relative gap.
  const bool vanishes = result.bracket.upper() < 1e-9 && truth.compare(0) == 0;
  return !sound || vanishes ? sound : is_closed(result, kDeepGap);
}

inline testing::AssertionResult verifies(const Graph& graph, const CertifyResult& result) {
  try {
    const Bracket checked = verify(graph, result.certificate, options_for({}).run).bracket;
    return testing::AssertionResult(checked.upper() == result.bracket.upper() &&
                                    checked.lower() == result.bracket.lower());
  } catch (const std::exception& error) {
    return testing::AssertionFailure() << error.what();
  }
}

inline void add_random_measures(Random& random, const Graph& graph, Question& question) {
  const auto scales = [&](Index count) -> Vector {
    return Vector::NullaryExpr(count * random.below(2),
                               [&] { return std::exp2(8 * random.uniform() - 4); });
  };
  question.input_scale = scales(graph.inputs());
  question.output_scale = scales(question.margin ? 0 : graph.outputs());
  const Domain& domain = question.domain;
  const bool all_vary = random.below(2) == 0;
  for (Index k = 0; k < graph.inputs() && !all_vary; ++k) {
    const bool fixed = domain.kind() == Domain::Kind::box && domain.lower()[k] == domain.upper()[k];
    if (!fixed && random.below(3) > 0) {
      question.inputs.push_back(k);
    }
  }
}

}  // namespace kinkbound::support
