#include "support/enumeration.hpp"

#include <gtest/gtest.h>

#include <tuple>

#include "support/brackets.hpp"

namespace kinkbound::support {
namespace {

TEST(EnumerationOracle, CountsTheCellsOfKnownArrangements) {
  Random random(1);
  Network network = grid_network(random, 3, 6, 1);
  EXPECT_EQ(Enumeration(network, {}).cells(), 1 + 6 + 15 + 20);
  network.hidden_bias.setZero();
  EXPECT_EQ(Enumeration(network, {}).cells(), 2 * (1 + 5 + 10));
}

TEST(EnumerationOracle, LeavesOutCellsThatOnlyTouchTheDomain) {
  const Network network = make_network(Matrix{{3, 4}}, Vector::Constant(1, -5), Matrix::Ones(1, 1));
  const auto kinks = [&](const Domain& domain) {
    return Enumeration(network, make_question(domain.in_dimension(2))).kinks();
  };
  EXPECT_EQ(kinks(Domain::ball(1)), 0);
  EXPECT_EQ(kinks(Domain::ball(std::nextafter(1, 2))), 1);
  EXPECT_EQ(kinks(Domain::box(Vector{{0, 0}}, Vector{{1, 0.5}})), 0);
  EXPECT_EQ(kinks(Domain::box(Vector{{0, 0.75}}, Vector{{1, 0.75}})), 1);
}

TEST(EnumerationOracle, ComparesNormsExactly) {
  for (const auto& [norm, value] : {std::pair{Norm::l2, 6.0}, {Norm::linf, 7.0}, {Norm::l1, 7.0}}) {
    const Jacobian jacobian = {{2, 2}, {2, 5}};
    EXPECT_EQ(compare_norm(jacobian, norm, std::nextafter(value, 0)), 1);
    EXPECT_EQ(compare_norm(jacobian, norm, value), 0);
    EXPECT_EQ(compare_norm(jacobian, norm, std::nextafter(value, 9)), -1);
  }
  EXPECT_EQ(compare_norm({{3, -4}}, Norm::linf, 7), 0);
  EXPECT_EQ(compare_norm({{3, -4}}, Norm::l1, 4), 0);
}

testing::AssertionResult holds_the_truth(const Enumeration& truth, Norm norm,
                                         const CertifyResult& result) {
  if (truth.compare(norm, result.bracket.upper()) > 0) {
    return testing::AssertionFailure() << "UNSOUND upper end: " << bracket_text(result);
  }
  if (result.bracket.lower() < 0 || truth.compare(norm, result.bracket.lower()) < 0) {
    return testing::AssertionFailure() << "UNSOUND lower end: " << bracket_text(result);
  }
  return testing::AssertionResult(result.kinks == truth.kinks())
         << result.kinks.value_or(-1) << " kinks, not " << truth.kinks();
}

testing::AssertionResult closes_on_the_truth(const Enumeration& truth, Norm norm,
                                             const CertifyResult& result) {
  const testing::AssertionResult sound = holds_the_truth(truth, norm, result);
  // Linear parts may cancel to a constant of 0, where rounding allows no relative gap.
  const bool vanishes = result.bracket.upper() < 1e-12 && truth.compare(norm, 0) == 0;
  return !sound || vanishes ? sound : is_closed(result);
}

class AgainstEnumeration : public testing::TestWithParam<std::tuple<Family, Domain::Kind>> {};

TEST_P(AgainstEnumeration, TheBracketClosesOnTheTrueConstant) {
  const auto [family, kind] = GetParam();
  for (int seed = 0; seed < case_count(100); ++seed) {
    Random random(seed, 10 * static_cast<int>(family) + static_cast<int>(kind));
    const Network network = random_network(random, family);
    Question question = random_question(random, network, kind);
    const Enumeration truth(network, question);
    for (const Norm norm : kNorms) {
      question.norm = norm;
      CertifyOptions options = options_for(question);
      options.seed = seed;
      ASSERT_TRUE(closes_on_the_truth(truth, norm, certify(network, options)))
          << "seed " << seed << case_text(network, question);
    }
    question.norm = kNorms[seed % 3];
    CertifyOptions quick = options_for(question);
    quick.quick = true;
    ASSERT_TRUE(holds_the_truth(truth, question.norm, certify(network, quick)))
        << "quick, seed " << seed << case_text(network, question);
  }
}

std::string family_and_domain(const testing::TestParamInfo<AgainstEnumeration::ParamType>& info) {
  constexpr std::array kFamilies = {"generic",  "integer",    "unbiased", "repeated",
                                    "parallel", "concurrent", "mixed"};
  constexpr std::array kDomains = {"all", "ball", "box"};
  return fmt::format("{}_{}", kFamilies[static_cast<size_t>(std::get<0>(info.param))],
                     kDomains[static_cast<size_t>(std::get<1>(info.param))]);
}

INSTANTIATE_TEST_SUITE_P(
    Seeded, AgainstEnumeration,
    testing::Combine(testing::Values(Family::generic, Family::integer, Family::unbiased,
                                     Family::repeated, Family::parallel, Family::concurrent,
                                     Family::mixed),
                     testing::Values(Domain::Kind::all, Domain::Kind::ball, Domain::Kind::box)),
    family_and_domain);

// Rounding turns these ties into slivers and far-off cells that may hold no pair of doubles, so
// the gap may stay open. The upper end must still count them.
TEST(AgainstEnumerationNearTies, TheBracketHoldsTheTrueConstant) {
  constexpr std::array kKinds = {Domain::Kind::all, Domain::Kind::ball, Domain::Kind::box};
  constexpr std::array kTies = {Family::integer, Family::repeated, Family::parallel,
                                Family::concurrent};
  for (int seed = 0; seed < case_count(180); ++seed) {
    Random random(seed, 100);
    Network network = random_network(random, kTies[seed % 4]);
    for (Index unit = 0; unit < network.width(); ++unit) {
      const double factor = 1 + random.uniform();
      network.hidden_weight.row(unit) *= factor;
      network.hidden_bias[unit] *= factor;
    }
    Question question = random_question(random, network, kKinds[seed % 3]);
    question.norm = kNorms[random.below(3)];
    CertifyOptions options = options_for(question);
    options.time_limit = 0.02;
    ASSERT_TRUE(
        holds_the_truth(Enumeration(network, question), question.norm, certify(network, options)))
        << "seed " << seed << case_text(network, question);
  }
}

}  // namespace
}  // namespace kinkbound::support
