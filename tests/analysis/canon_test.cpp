#include "kinkbound/canon.hpp"

#include <gtest/gtest.h>

#include "kinkbound/certify.hpp"
#include "kinkbound/error.hpp"
#include "support/exact_value.hpp"
#include "support/networks.hpp"

namespace kinkbound {
namespace {
namespace canon_test {

using support::make_network;
using Fates = std::vector<UnitFate>;
using Units = std::vector<Index>;
using enum UnitFate;

CanonResult canon_on(const Network& network, const Domain& domain = {}, double tolerance = 0) {
  CanonOptions options;
  options.domain = domain;
  options.tolerance = tolerance;
  return canon(network, options);
}

/// Often on the boundary. The sphere's stand-in is the ball, on which canon's bounds hold too.
Vector point_in(Random& random, const Domain& domain, Index inputs) {
  Vector x(inputs);
  random.fill_normal(x);
  if (domain.kind() == Domain::Kind::all) {
    return x * (random.below(2) == 0 ? 2 : 1000);
  }
  const Domain written = domain.in_dimension(inputs);
  if (domain.kind() == Domain::Kind::box) {
    return (x + written.lower()).cwiseMax(written.lower()).cwiseMin(written.upper());
  }
  return written.center() + x * (0.999999 * written.radius() / std::max(1.0, x.norm()));
}

/// Checks the bound in exact arithmetic, and returns the largest change that it saw.
double sampled_change(const Network& network, const Domain& domain, const CanonResult& result,
                      int points = 12) {
  Random random(7);
  double largest = 0;
  for (int point = 0; point < points; ++point) {
    const Vector x = point_in(random, domain, network.inputs());
    const auto before = support::exact_value(network, x);
    const auto after = support::exact_value(result.network, x);
    mpq_class squared;
    for (size_t i = 0; i < before.size(); ++i) {
      squared += (before[i] - after[i]) * (before[i] - after[i]);
    }
    const mpq_class bound = mpq_class(result.change) + result.change_per_norm * x.norm();
    EXPECT_TRUE(squared <= bound * bound) << std::sqrt(squared.get_d()) << " > " << bound.get_d();
    largest = std::max(largest, std::sqrt(squared.get_d()));
  }
  return largest;
}

Domain domain_for(Random& random, int seed, Index inputs) {
  constexpr std::array kKinds = {Domain::Kind::all, Domain::Kind::ball, Domain::Kind::box};
  return seed % 4 == 3 && inputs > 1 ? Domain::sphere()
                                     : support::random_domain(random, kKinds[seed % 3], inputs);
}

TEST(Canon, TellsEachUnitsFate) {
  const Network network =
      make_network(Matrix{{3, 4}, {3, 0}, {1, 0}, {0, 1}, {0, 2}, {1, 1}, {1, -1}, {0, 0}, {2, 1}},
                   Vector{{-1, 0, 0, 0.5, 1, -5, 5, 2, 0}}, Matrix{{2, 1, 1, 2, -1, 7, 3, 4, 0}});
  const CanonResult result = canon_on(network, Domain::box(-1, 1));
  EXPECT_EQ(result.fates,
            (Fates{kept, merged, merged, cancelled, cancelled, dead, affine, dead, dead}));
  ASSERT_EQ(result.kinks.size(), 2);
  EXPECT_DOUBLE_EQ(result.kinks[0].threshold, 0.2);
  EXPECT_DOUBLE_EQ(result.kinks[0].strength, 10);
  EXPECT_EQ(result.kinks[1].strength, 4);
  EXPECT_EQ(result.kinks[1].units, (Units{1, 2}));
  EXPECT_TRUE(result.exact());  // with the row (1, 0): the weight 4/3 would round
  EXPECT_TRUE(result.network.skip == (Matrix{{3, -3}}));
  EXPECT_EQ(result.network.output_bias[0], 23);
}

TEST(Canon, GainsASkipTermOnlyWhereItMust) {
  const auto skip_of = [](const Matrix& hidden, const Vector& bias, const Matrix& output,
                          const char* activation = "relu") {
    const Network network = make_network(hidden, bias, output, activation);
    const CanonResult result = canon_on(network);
    EXPECT_EQ(sampled_change(network, {}, result), 0);
    return result.network.skip.size() > 0;
  };
  EXPECT_FALSE(skip_of(Matrix{{1}, {-1}, {1}}, Vector{{0, 0, 0}}, Matrix{{1, 2, -1}}));
  // x - relu(x - 1) is 1 - relu(1 - x).
  EXPECT_FALSE(skip_of(Matrix{{1}, {-1}, {1}}, Vector{{0, 0, -1}}, Matrix{{1, -1, -1}}));
  EXPECT_FALSE(skip_of(Matrix{{-2}}, Vector{{1}}, Matrix{{1}, {3}}, "hardtanh"));
  EXPECT_FALSE(skip_of(Matrix{{1}}, Vector{{1}}, Matrix{{1}}, "pwl:2:1,0:2"));
  EXPECT_TRUE(skip_of(Matrix{{1}, {-1}}, Vector{{0, 0}}, Matrix{{1, 1}}));
}

TEST(Canon, LeavesAGenericReluNetworkAlone) {
  Random random(1);
  for (const Index inputs : {1, 5}) {
    Network network = support::grid_network(random, inputs, 40, 3);
    random.fill_normal(network.hidden_weight);
    const CanonResult result = canon_on(network);
    EXPECT_TRUE(result.exact());
    EXPECT_EQ(result.fates, Fates(40, kept));
    EXPECT_EQ(result.network.skip.size(), 0);
    EXPECT_TRUE(result.network.hidden_weight == network.hidden_weight);
    EXPECT_TRUE(result.network.output_weight == network.output_weight);
  }
}

TEST(Canon, FixedInputsCanMakeKinksEqual) {
  Network network = make_network(Matrix{{1, 1}, {1, 3}}, Vector{{-2, -6}}, Matrix{{1, 1}});
  network.skip = Matrix{{0, 5}};
  const CanonResult result = canon_on(network, Domain::box(Vector{{-1, 2}}, Vector{{1, 2}}));
  ASSERT_EQ(result.kinks.size(), 1);
  EXPECT_EQ(result.kinks[0].threshold, 0);
  EXPECT_EQ(result.kinks[0].strength, 2);
  EXPECT_EQ(result.network.skip.size(), 0);
  EXPECT_EQ(result.network.output_bias[0], 10);
}

TEST(Canon, AKinkThatOnlyTouchesTheSphereIsNone) {
  const Network network = make_network(Matrix{{3, 4}, {3, 4}}, Vector{{-5, 5}}, Matrix{{1, 1}});
  const CanonResult result = canon_on(network, Domain::sphere());
  EXPECT_EQ(result.fates, (Fates{dead, affine}));
  EXPECT_EQ(result.network.width(), 0);
  EXPECT_EQ(sampled_change(network, Domain::sphere(), result), 0);
}

TEST(Canon, ValuesAgreeWithExactRationals) {
  int exact = 0;
  const int cases = support::case_count(700);
  for (int seed = 0; seed < cases; ++seed) {
    Random random(seed);
    const Network network = support::random_network(random, static_cast<support::Family>(seed % 7));
    const Domain domain = domain_for(random, seed, network.inputs());
    SCOPED_TRACE(support::case_text(network, support::make_question(domain)));
    const CanonResult result = canon_on(network, domain);
    sampled_change(network, domain, result);
    EXPECT_LT(result.change + result.change_per_norm, 1e-11);
    if (result.exact()) {
      ++exact;
      EXPECT_EQ(canon_on(result.network, domain).fates, Fates(result.kinks.size(), kept));
    }
  }
  EXPECT_GT(exact, cases / 2);
  EXPECT_LT(exact, cases);
}

TEST(Canon, BoundsTheRoundingOfALargeSkipTerm) {
  Random random(2);
  Network network = support::grid_network(random, 160, 160, 160, "leaky_relu:0.1");
  const CanonResult result = canon_on(network);
  EXPECT_GT(sampled_change(network, {}, result, 1), 0);
  EXPECT_LT(result.change_per_norm, 1e-9);
}

TEST(Canon, TheToleranceBoundIsTightOnShiftedKinks) {
  constexpr double kShift = 1e-3;
  const Network network = make_network(Matrix{{1}, {1}}, Vector{{0, -kShift}}, Matrix{{5, 2}});
  const Domain box = Domain::box(-1, 1);
  EXPECT_EQ(canon_on(network, box, 1.999 * kShift).network.width(), 2);
  const CanonResult result = canon_on(network, box, 2.001 * kShift);
  EXPECT_EQ(result.fates, (Fates{merged, merged}));
  EXPECT_EQ(result.exact_kinks, 2);
  EXPECT_NEAR(sampled_change(network, box, result), 2 * kShift, 1e-12);
  EXPECT_NEAR(result.change, 2 * kShift, 1e-12);
}

TEST(Canon, TheToleranceHoldsAndFindsPlantedCopies) {
  for (int seed = 0; seed < support::case_count(120); ++seed) {
    Random random(seed);
    Network network = support::grid_network(random, 3, 12, 1 + seed % 2);
    random.fill_normal(network.hidden_weight);
    for (Index unit = 4; unit < 12; ++unit) {
      const double factor = (random.below(2) == 0 ? 1 : -1) * (0.5 + random.uniform());
      network.hidden_weight.row(unit) =
          factor * network.hidden_weight.row(unit % 4) + 1e-7 * support::grid_matrix(random, 1, 3);
      network.hidden_bias[unit] = factor * network.hidden_bias[unit % 4];
    }
    const Domain domain = domain_for(random, seed, 3);
    SCOPED_TRACE(support::case_text(network, support::make_question(domain)));
    for (const double tolerance : {5e-7, 1e-4, 3.0}) {
      const CanonResult result = canon_on(network, domain, tolerance);
      sampled_change(network, domain, result, 6);
      EXPECT_LE(std::max(result.change, result.change_per_norm), tolerance);
      EXPECT_LE(result.network.width(), tolerance < 1e-4 ? 12 : 4);
    }
  }
}

/// Lemmas 3.1, 3.2, 3.5 and 3.6, for a network shifted to fit a label at one point.
void expect_lemmas(Network network, const Domain& domain) {
  const Index inputs = network.inputs();
  const bool sphere = domain.kind() == Domain::Kind::sphere;
  network.output_bias[0] += 2 - evaluate(network, Matrix::Identity(1, inputs))(0);
  CertifyOptions options;
  options.question.domain = domain;
  options.quick = true;
  const CertifyResult certified = certify(network, options);
  const double lipschitz = certified.bracket.upper() * (1 + 1e-12) + 1e-12;
  const CanonResult result = canon_on(network, domain);
  EXPECT_EQ(result.exact_kinks, certified.kinks);

  Matrix slope = result.network.skip.size() > 0 ? result.network.skip : Matrix::Zero(1, inputs);
  double constant = result.network.output_bias[0];
  for (Index j = 0; j < result.network.width(); ++j) {
    const auto& [threshold, strength, units] = result.kinks[j];
    EXPECT_LT(std::abs(threshold), domain.radius());
    EXPECT_LE(strength * (sphere ? std::sqrt(1 - threshold * threshold) : 1), 2 * lipschitz);
    if (sphere && threshold < 0) {  // the lemma's form has no negative threshold there
      slope += result.network.output_weight(0, j) * result.network.hidden_weight.row(j);
      constant += result.network.output_weight(0, j) * result.network.hidden_bias[j];
    }
  }
  const double value_bound = 2 + 4 * lipschitz;
  Random random(3);
  for (int point = 0; point < 10; ++point) {
    const Vector x = point_in(random, domain, inputs).normalized() * domain.radius();
    EXPECT_LE(std::abs(evaluate(result.network, x.transpose())(0)), value_bound);
  }
  const double kinks = 2 * lipschitz * static_cast<double>(result.kinks.size());
  EXPECT_LE(slope.norm(),
            sphere ? static_cast<double>(inputs) * (value_bound + kinks) : lipschitz + kinks);
  EXPECT_LE(std::abs(constant), value_bound + kinks + (sphere ? slope.norm() : kinks));
}

TEST(Canon, ObeysRigidityAndTheBoundsOnTheAffinePart) {
  for (int seed = 0; seed < support::case_count(40); ++seed) {
    Random random(seed);
    Network network = support::grid_network(random, 3 + seed % 2, 1 + seed % 7, 1,
                                            seed % 3 == 0 ? "abs" : "relu");
    support::tie_units(random, network, true);
    SCOPED_TRACE(support::case_text(network, {}));
    expect_lemmas(network, Domain::ball(2));
    expect_lemmas(network, Domain::sphere());
  }
}

TEST(Canon, RefusesAndStops) {
  const Network network = make_network(Matrix{{1}, {1}}, Vector{{0, 0}}, Matrix{{1e308, 1e308}});
  EXPECT_THROW(canon_on(network), InputError);
  EXPECT_THROW(canon_on(make_network(Matrix{{1}}, Vector{{0}}, Matrix{{1}}), {}, -1), InputError);
  EXPECT_THROW(canon_on(make_network(Matrix{{1}}, Vector{{0}}, Matrix{{1}}, "tanh")), InputError);
  CanonOptions options;
  options.run.stop = [] { return true; };
  EXPECT_THROW(canon(network, options), Interrupted);
}

}  // namespace canon_test
}  // namespace
}  // namespace kinkbound
