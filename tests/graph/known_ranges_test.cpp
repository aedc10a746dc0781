#include "proof/graph/known_ranges.hpp"

#include <gtest/gtest.h>

#include "model/question.hpp"

namespace kinkbound::proof {
namespace {

/// `last` times act(`first` x + 1), on the box from -`reach` to `reach`.
GraphProblem one_unit_problem(double first, const char* name, double last, double reach) {
  const Network network{Matrix{{first}}, Vector::Ones(1), Matrix{{last}},
                        Vector::Zero(1), Matrix(),        {Activation::named(name)}};
  Question question;
  question.domain = Domain::box(-reach, reach);
  return {Graph(network), checked_question(1, 1, question)};
}

TEST(KnownRanges, ServeOnlyTheSameUnitsOnTheSameDomain) {
  const KnownRanges known(one_unit_problem(2, "relu", 1, 1));
  const std::optional<Ranges> shared = known.ranges_for(one_unit_problem(2, "relu", -7, 1));
  ASSERT_TRUE(shared.has_value());
  const Interval range = shared.value_or(Ranges()).units.at(0).range;
  EXPECT_NEAR(range.low, -1, 1e-9);
  EXPECT_NEAR(range.high, 3, 1e-9);
  EXPECT_FALSE(known.ranges_for(one_unit_problem(3, "relu", 1, 1)).has_value());
  EXPECT_FALSE(known.ranges_for(one_unit_problem(2, "tanh", 1, 1)).has_value());
  EXPECT_FALSE(known.ranges_for(one_unit_problem(2, "relu", 1, 2)).has_value());
}

}  // namespace
}  // namespace kinkbound::proof
